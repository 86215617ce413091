"""An error for a constructor that is called with another one's arguments."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., Any])


def takes(*required: str, otherwise: str) -> Callable[[_Method], _Method]:
    """Adds advice to Python's own error for a wrong count of `required` arguments."""

    def decorate(method: _Method) -> _Method:
        @functools.wraps(method)
        def checked(cls: type, /, *args: Any, **kwargs: Any) -> Any:
            given = len(args) + len([name for name in required if name in kwargs])
            if given != len(required):
                raise TypeError(
                    f"{method.__name__} takes {len(required)} arguments, "
                    f"({', '.join(required)}), but was given {given}; {otherwise}"
                )
            return method(cls, *args, **kwargs)

        return cast(_Method, checked)

    return decorate
