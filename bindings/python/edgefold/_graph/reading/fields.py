"""The fields of one line, and the id that a field spells."""

import csv
import re
from decimal import Decimal

SPACES = " "  # As a delimiter, any run of white space.
MISSING = ("nan", "na", "n/a", "#n/a", "null", "none")

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
# 1.000 and 1,000 are a thousand in some countries and one in others.
MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]000")
THREE_DECIMALS = re.compile(r"\d+[.,]000")


class NotANumberError(ValueError):
    """An id is not a count from 0, but could be a name."""


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        line = " ".join(line.split())
    try:
        return tidy(
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        )
    except csv.Error:  # A field is longer than the csv module allows.
        return [line]


def tidy(fields: list[str]) -> list[str]:
    """Removes padding, a trailing comment, and trailing empty fields."""
    fields = [field.partition(" #")[0].strip().strip("'\ufeff") for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def tidy_names(fields: list[str]) -> list[str]:
    """As `tidy`, but a name keeps its apostrophes and any #."""
    fields = [field.strip().lstrip("\ufeff") for field in fields]
    fields = [x[1:-1] if x[:1] == x[-1:] == "'" else x for x in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def parse_id(field: str, three_decimals: bool = False) -> int:
    """With `three_decimals`, every id of the file is known to be written as 1.000 is."""
    if field.isascii() and field.isdigit() and len(field) < 19:
        return int(field)
    shown = repr(field if len(field) < 40 else field[:40] + "...")
    if not field:
        raise ValueError("a node id is missing")
    if not is_number(field) or len(field) > 400:
        raise NotANumberError(f"{shown} is not a node id; ids must be whole numbers")
    if MAYBE_THOUSANDS.fullmatch(field) and not three_decimals:
        raise ValueError(
            f"{shown} may be {field[:-4]} or {field[:-4]}000; write ids as plain digits"
        )
    value = Decimal(field.replace(",", "."))
    if value != value.to_integral_value():
        raise NotANumberError(f"the id {shown} is not a whole number")
    if value < 0:
        raise NotANumberError(f"the id {shown} is negative")
    _, digits, exponent = value.as_tuple()
    # printf's %g, and spreadsheets, drop the last digits of a long number.
    if len(digits) > 3 and int(exponent) > 0:
        raise ValueError(
            f"the id {shown} may have lost its last digits; write ids as plain digits"
        )
    return int(value)
