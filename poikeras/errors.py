"""The one exception that stands for a problem the user can fix."""

from collections.abc import Collection, Iterable
from itertools import islice


class PoikerasError(ValueError):
    """Bad data, settings or surroundings. The command line prints it without a traceback."""


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quotes the first few values, for a message."""
    shown = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def require_choice(kind: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise PoikerasError(f"Unknown {kind} {value!r}. Choose from: {', '.join(choices)}.")
