"""What reading a pickled graph and reading a pickled array have in common."""

import contextlib
import pickle
from collections.abc import Iterator


def check_version(kind: str, version: object, supported: int) -> None:
    if type(version) is not int or version != supported:
        is_later = type(version) is int and version > supported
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
