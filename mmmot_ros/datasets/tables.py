"""Read text tables as people save them: any common separator, line end, case and empty rows."""

import csv
import functools
import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmmot_ros.errors import InputError

_PLAIN_SIGNS = str.maketrans(",\N{MINUS SIGN}", ".-")


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table, which knows where it came from."""

    path: Path
    line: int
    cells: list[str]

    def error(self, cause: str) -> InputError:
        """Return an error that names this line."""
        return InputError(f"{self.path}, line {self.line}: {cause}")

    def expect(self, *counts: int) -> None:
        """Refuse a row with another number of cells."""
        if len(self.cells) not in counts:
            raise self.error(
                f"expected {' or '.join(map(str, counts))} values, found {len(self.cells)}"
            )

    def number(self, column: int) -> float:
        """Return a cell as a finite number. A comma that separates no cells is a decimal mark."""
        try:
            value = float(self.cells[column].translate(_PLAIN_SIGNS))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"value {column + 1}, {self.cells[column]!r}, is not a finite number")
        return value

    def numbers(self, start: int = 0, stop: int | None = None) -> list[float]:
        """Return a run of cells as finite numbers."""
        try:
            if math.isfinite(sum(plain := list(map(float, self.cells[start:stop])))):
                return plain
        except ValueError:
            pass
        return [self.number(column) for column in range(len(self.cells))[start:stop]]

    def name(self, column: int) -> str:
        """Return a cell as a class in lower case, without the marks of typing or exporting."""
        if not (name := _plain_name(self.cells[column])):
            raise self.error("the class is empty")
        return name

    def whole(self, column: int, lowest: int = 0, highest: int = 10**7) -> int:
        """Return a cell as a whole number within limits."""
        value = self.number(column)
        if value != int(value) or not lowest <= value <= highest:
            cell = self.cells[column]
            raise self.error(
                f"value {column + 1}, {cell!r}, is not a whole number in {lowest}..{highest}"
            )
        return int(value)


@functools.lru_cache
def _plain_name(cell: str) -> str:
    return (
        "".join(filter(str.isprintable, unicodedata.normalize("NFKC", cell))).rstrip(". ").lower()
    )


def read_text(path: Path) -> str:
    """Return a file's text, with plain line ends."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_rows(path: Path) -> Iterator[Row]:
    """Yield the rows that hold anything, apart from comments and a spreadsheet's title."""
    lines = read_text(path).split("\n")
    filled = [
        (n, line) for n, line in enumerate(lines, 1) if line.strip(' \t,;|"')[:1] not in ("", "#")
    ]
    # By majority, so that a title or one damaged line does not decide.
    votes = [_separator(line) for _, line in filled[:: 1 + len(filled) // 20]]
    separator = max(reversed(votes), key=votes.count, default=None)
    above = {number for number, _ in filled[:-1][:2]}
    for number, line in filled:
        try:
            cells = _cells(line, separator) if separator else line.split()
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}") from error
        if not (number in above and separator and _is_title(line, cells, separator)):
            yield Row(path, number, cells)


def _is_title(line: str, cells: list[str], separator: str) -> bool:
    """A spreadsheet names its separator or fills a title's row up, unlike a stray message."""
    return len(cells) == 1 and (cells[0].lower() == "sep=" or line.count(separator) > 2)


def _cells(line: str, separator: str) -> list[str]:
    cells = list(
        map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
    )
    while cells and not cells[-1]:
        cells.pop()
    return cells


def data_rows(path: Path) -> Iterator[Row]:
    """Yield the rows of a table of numbers, without the title and header that it may have."""
    begun = False
    for n, row in enumerate(read_rows(path)):
        numeric = any(cell.lstrip("+-.")[:1].isdecimal() for cell in row.cells[-4:])
        if begun := begun or n > 1 or (numeric and len(row.cells) > 3):
            yield row


def _separator(line: str) -> str | None:
    """Return what separates a line's cells; None for white space."""
    for separator in ";|\t":
        if line.strip().count(separator) > 1:
            return separator
    return "," if line.count(",") >= len(line.split()) - 1 and "," in line else None


def read_columns(path: Path, names: Sequence[str]) -> Iterator[Row]:
    """Yield the rows under a header, with the named columns in the order given."""
    rows = read_rows(path)
    seen: list[str] = []
    for header in rows:  # a title may stand above it
        cells = [cell.lower() for cell in header.cells]
        seen = max(seen, cells, key=lambda row: len(set(row) & set(names)))
        if set(names) <= set(cells):
            break
    else:
        raise InputError(
            f"{path} has no column {', '.join(name for name in names if name not in seen)}"
        )
    columns = [cells.index(name) for name in names]
    for row in rows:
        if not max(columns) < len(row.cells) <= len(cells):
            row.expect(len(cells))
        yield Row(path, row.line, [row.cells[column] for column in columns])


def as_text(name: str) -> str:
    """Return a cell that stays text. A spreadsheet would run "=1+1" as a formula."""
    text = "".join(filter(str.isprintable, name)).strip()
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
