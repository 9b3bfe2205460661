"""The Keras models. Importing this registers every layer that a `model.keras` file needs."""

from poikeras.models.post_model import PostModel

__all__ = ["PostModel"]
