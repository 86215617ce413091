"""Functions that parse a flag's text, for argparse's `type=`."""

import argparse
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from . import _suite
from ._environment import is_installed

_T = TypeVar("_T")
_MOST_THREADS = 1024


def list_of(parse: Callable[[str], _T]) -> Callable[[str], tuple[_T, ...]]:
    return lambda text: tuple(dict.fromkeys(parse(x.strip()) for x in text.split(",")))


def names_from(
    known: Sequence[str], advice: str = ""
) -> Callable[[str], tuple[str, ...]]:
    def parse(name: str) -> str:
        if name not in known:
            raise argparse.ArgumentTypeError(
                f"expected some of {', '.join(known)}; got {name!r}{advice}"
            )
        return name

    return list_of(parse)


def positive_integer(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer; got {text!r}")
    return int(text)


def shape(text: str) -> _suite.Shape:
    if text.count("x") != 1:
        raise argparse.ArgumentTypeError(f"expected HEADSxWIDTH, as 8x8; got {text!r}")
    return _suite.Shape(*map(positive_integer, text.split("x")))


def writable_file(text: str) -> Path:
    path = Path(text)
    writable = os.access(path if path.exists() else path.parent, os.W_OK)
    if path.is_dir() or not path.parent.is_dir() or not writable:
        raise argparse.ArgumentTypeError(f"cannot write a file at {text!r}")
    return path


def picture_file(text: str) -> Path:
    if not text.lower().endswith((".svg", ".png")):
        raise argparse.ArgumentTypeError(
            f"expected a name ending in .svg or .png; got {text!r}"
        )
    if text.lower().endswith(".png") and not is_installed("matplotlib"):
        raise argparse.ArgumentTypeError(
            "a PNG needs matplotlib; try `pip install matplotlib`, or a name ending in .svg"
        )
    return writable_file(text)


def thread_count(text: str) -> int:
    if (count := positive_integer(text)) > _MOST_THREADS:
        raise argparse.ArgumentTypeError(
            f"expected at most {_MOST_THREADS}; got {count}"
        )
    return count


def device(text: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"expected cpu, cuda or cuda:N; got {text!r}")
    return "cuda:0" if text == "cuda" else text


def folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(
            f"{text!r} (from --data or $EDGEFOLD_DATA) is not a folder"
        )
    return Path(text)
