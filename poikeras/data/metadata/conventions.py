"""Finding the decimal mark, or the order of day and month, that a whole column fits."""

from dataclasses import dataclass

from poikeras.data.metadata.cells import Cell, Cells
from poikeras.data.metadata.columns import CONVENTIONS
from poikeras.data.metadata.dates import date_readings
from poikeras.data.metadata.numbers import number_readings

READERS = {"number": number_readings, "date": date_readings}


@dataclass(frozen=True)
class Readings:
    """What each distinct cell of a column of numbers or dates means, under each convention."""

    cells: Cells
    kind: str
    meanings: dict[Cell, dict[str, str]]

    def proven(self) -> str:
        """The only convention that some cell fits, or nothing. Cells that disagree are refused."""
        witnesses: dict[str, Cell] = {}
        for cell, meanings in self.meanings.items():
            if len(meanings) == 1:
                witnesses.setdefault(next(iter(meanings)), cell)
        if len(witnesses) > 1:
            (first, earlier), (second, later) = witnesses.items()
            raise self.cells.error(
                later,
                f"is written {CONVENTIONS[second]}, but {self.cells.shown(earlier)} in row "
                f"{self.cells.first_rows[earlier]} {CONVENTIONS[first]}. Write them one way.",
            )
        return next(iter(witnesses), "")

    def require_readable(self, remedy: str) -> None:
        for cell, meanings in self.meanings.items():
            if not meanings:
                raise self.cells.error(cell, f"can't be read as a {self.kind}. {remedy}")

    def require_unambiguous(self, remedy: str) -> None:
        for cell, meanings in self.meanings.items():
            if len(set(meanings.values())) > 1:
                choices = " or ".join(f"{meanings[one]} {CONVENTIONS[one]}" for one in meanings)
                problem = f"is {choices}, and no other cell settles which. {remedy}"
                raise self.cells.error(cell, problem)


def readings_of(cells: Cells, kind: str) -> Readings:
    return Readings(cells, kind, {cell: READERS[kind](cell) for cell in cells.first_rows})
