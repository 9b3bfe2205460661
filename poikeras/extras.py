"""Packages that serve one purpose, and that a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from poikeras.errors import PoikerasError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a missing package, in the imports of its block, into the command that installs it.

    Args:
        extra: The key of `extras_require`, in setup.py, that has the package.
        purpose: What the user asked for. It begins the message.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        raise PoikerasError(
            f"{purpose} needs the package {error.name}, which a plain install leaves out. "
            f"In your clone of poikeras, run: pip install '.[{extra}]'"
        ) from error
