"""What reading a pickled graph and reading a pickled array have in common."""

import contextlib
import pickle
from collections.abc import Iterator


def check_version(kind: str, version: object, newest: int) -> None:
    if type(version) is not int or not 1 <= version <= newest:
        is_later = type(version) is int and version > newest
        supported = f"1 to {newest}" if newest > 1 else "1"
        raise pickle.UnpicklingError(
            f"this edgefold reads {kind}s of format version {supported}, but this one "
            f"has version {version!r}{'; upgrade edgefold' * is_later}"
        )


@contextlib.contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, BufferError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise pickle.UnpicklingError(f"this {kind} is damaged: {cause}") from None
