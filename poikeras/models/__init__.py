"""The Keras models. Importing this registers every layer that a `model.keras` file needs."""

from poikeras.models.author_model import AuthorModel
from poikeras.models.post_model import PostModel

__all__ = ["AuthorModel", "PostModel"]
