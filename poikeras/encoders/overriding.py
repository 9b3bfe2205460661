"""Giving one layer another method for a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def overriding(layer: object, name: str, method: Callable[..., Any]) -> Iterator[None]:
    """It goes past `setattr`, with which Keras would take the method for a part of the layer.

    Args:
        layer: The one instance that changes.
        name: The method's.
        method: It gets no `self`.
    """
    own = vars(layer)
    before = {name: own[name]} if name in own else {}
    own[name] = method
    try:
        yield
    finally:
        del own[name]
        own.update(before)
