"""Loading TensorFlow without its start-up messages, and Keras on top of it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import RLock

from poikeras.errors import PoikerasError

OTHER_BACKENDS = ("jax", "torch", "openvino")
_HIDING = RLock()  # Otherwise a thread could take the hidden stream for the real one.


def start_tensorflow(*, keras: bool = True) -> None:
    """An export needs neither Keras nor JAX, which TensorFlow imports if it can."""
    try:
        _import_tensorflow(hide_keras=not keras)
        backend = import_module("keras").backend.backend() if keras else "tensorflow"
    except ModuleNotFoundError as error:
        if error.name not in OTHER_BACKENDS:
            raise
        backend = error.name
    if backend != "tensorflow":
        raise PoikerasError(
            f"Keras is set to its {backend} backend, by KERAS_BACKEND or ~/.keras/keras.json. "
            "poikeras.layers works on any backend, but training and loading a run need "
            "TensorFlow's. Start Python again with KERAS_BACKEND=tensorflow."
        )


def _import_tensorflow(*, hide_keras: bool) -> None:
    if "tensorflow" in sys.modules:
        return
    hidden = {"keras", "jax"} - set(sys.modules) if hide_keras else set()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        with _silenced():
            import tensorflow  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]


@contextmanager
def _silenced() -> Iterator[None]:
    """Unless the user has set `TF_CPP_MIN_LOG_LEVEL`."""
    if "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        yield
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    with hiding_standard_error():  # Some lines are written by C++ before it reads that setting.
        yield
    sys.modules["tensorflow"].get_logger().setLevel("ERROR")


@contextmanager
def hiding_standard_error() -> Iterator[None]:
    """Also from code that is not Python."""
    with _HIDING, Path(os.devnull).open("wb") as nowhere:
        screen = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(screen, 2)
            os.close(screen)
