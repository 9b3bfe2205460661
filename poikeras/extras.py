"""Packages that serve one purpose, and that a plain install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from poikeras.errors import PoikerasError


@contextmanager
def needs_package(purpose: str, command: str) -> Iterator[None]:
    """Turns a missing package, in the imports of its block, into the command that installs it.

    Args:
        purpose: What the user asked for. It begins the message.
        command: It installs the package, from a clone.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        raise PoikerasError(
            f"{purpose} needs the package {error.name}, which a plain install leaves out. "
            f"In your clone of poikeras, run: {command}"
        ) from error
