"""Classify social-media posts from their text and photos."""

import os
import platform
from typing import TYPE_CHECKING, Any

from poikeras.catalog import register_fusion, register_input
from poikeras.errors import PoikerasError

if TYPE_CHECKING:
    from poikeras.posts.classifier import PostClassifier, load

__version__ = "0.1.0"
__all__ = ["PoikerasError", "PostClassifier", "load", "register_fusion", "register_input"]

# TensorFlow reads this once, as it loads. Left alone, it keeps oneDNN off on many x86 processors,
# which halves the encoders' speed.
if platform.machine().lower() in ("x86_64", "amd64"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# Left alone, TensorFlow takes all of every GPU's memory as soon as it first uses one.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` is quick and `poikeras.layers` needs only Keras.
    if name in __all__:
        from poikeras.quiet import start_tensorflow

        start_tensorflow()
        from poikeras.posts import classifier

        return getattr(classifier, name)
    raise AttributeError(f"module 'poikeras' has no attribute {name!r}")
