"""A text file's lines, numbered, with a look at the first ones."""

import codecs
import io
import re
from typing import Self

COMMENT_MARKS = ("#", "%", "//")

# What a spreadsheet puts in place of a value: #N/A, #DIV/0!, or #### in a narrow column.
_FAILED_CELL = re.compile(r'#(N/A|[A-Z/0]+[!?]|##+"?[,;\t]"?\d)')
# A first field such as "#python", with another field after it.
_QUOTED_NAME = re.compile(r'\s*"[#%/]+\w[^"]*"[,;|\s]+[^,;|\s]')

_HEAD_ROWS = 100
_LONGEST_LINE = 1 << 20
_CHUNK_CHARACTERS = 1 << 18
_LONGEST_HEAD = 1 << 26
# UTF-32 comes first, as its mark starts with UTF-16's.
_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def is_comment(line: str, has_names: bool = False) -> bool:
    if has_names and _QUOTED_NAME.match(line):
        return False
    # A spreadsheet quotes a comment that holds its delimiter.
    text = line.lstrip().lstrip('"')
    return text.startswith(COMMENT_MARKS) and not _FAILED_CELL.match(text)


def is_blank(line: str) -> bool:
    """A spreadsheet's empty row still has its delimiters."""
    return not line.strip(' \t,;|"\xa0\x1a\ufeff')


class Lines:
    """Hands out a file's lines, without their ends, singly or in chunks."""

    def __init__(self, file: io.BufferedReader) -> None:
        start = file.peek(4)
        marked = (name for mark, name in _ENCODINGS.items() if start.startswith(mark))
        # Ids are ASCII, so a title or a label in some other encoding does no harm.
        self._text = io.TextIOWrapper(file, next(marked, "utf-8-sig"), "replace")
        self.number = 0  # The number of the last line handed out.
        self.head: list[str] = []  # The first lines, until they are handed out.
        rows = size = 0
        while rows < _HEAD_ROWS and size < _LONGEST_HEAD:
            if (line := self._read_line(len(self.head) + 1)) is None:
                break
            if "\0" in line:
                raise ValueError(
                    f"line {len(self.head) + 1}: this is not text; expected an edge list "
                    "or Matrix Market (in UTF-8, or with a byte order mark) or SciPy's "
                    ".npz, gzipped or not"
                )
            self.head.append(line)
            rows += not (is_comment(line) or is_blank(line))
            size += len(line) + 64
        self.head_is_all = line is None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._text.close()

    def skip(self, count: int) -> None:
        """Passes over lines of the head."""
        del self.head[:count]
        self.number += count

    def next_line(self) -> str | None:
        """Call this only after all of `head` has been handed out."""
        self.number += 1
        return self._read_line(self.number)

    def next_chunk(self) -> list[str]:
        """The next lines, or an empty list at the end of the file."""
        chunk, self.head = self.head, []
        if not chunk and (text := self._text.read(_CHUNK_CHARACTERS)):
            chunk = text.split("\n")
            rest = self._read_line(self.number + len(chunk))
            chunk[-1] += rest or ""
            if rest is None and not chunk[-1]:
                chunk.pop()
        self.number += len(chunk)
        return chunk

    def _read_line(self, number: int) -> str | None:
        line = self._text.readline(_LONGEST_LINE)
        if len(line) == _LONGEST_LINE:
            raise ValueError(
                f"line {number}: it has over {_LONGEST_LINE:,} characters; expected "
                "one edge on each line"
            )
        return line.removesuffix("\n") if line else None
