"""The Keras models. Importing this registers every layer that a `model.keras` file needs."""

from poikeras.evidence import any_photo, descriptions, joint, metadata  # noqa: F401
from poikeras.inputs import albums  # noqa: F401
from poikeras.inputs import metadata as _metadata  # noqa: F401
from poikeras.models.author_model import AuthorModel
from poikeras.models.post_model import PostModel

__all__ = ["AuthorModel", "PostModel"]
