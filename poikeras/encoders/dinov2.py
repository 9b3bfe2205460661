"""DINOv2 at a smaller size than the 518 px that it comes set for."""

import math

import keras_hub
import numpy as np


def resized(
    backbone: keras_hub.models.DINOV2Backbone, size: int
) -> keras_hub.models.DINOV2Backbone:
    """A copy whose position embeddings are native to `size`, resampled as the reference does.

    keras-hub's own resampling uses another cubic kernel, which moves the output by 7%.

    Args:
        backbone: The pretrained model.
        size: The side of the copy's pictures, in pixels.
    """
    shape = (size, size, 3)
    config = backbone.get_config() | {"image_shape": shape, "position_embedding_shape": shape}
    smaller = keras_hub.models.DINOV2Backbone.from_config(config)
    native = backbone.embeddings.position_embeddings.numpy()[0]  # [1 + side * side, width]
    matrix = _bicubic_matrix(math.isqrt(len(native) - 1), size // backbone.patch_size)
    positions = np.vstack([native[:1], np.kron(matrix, matrix) @ native[1:]])[None]
    for target, source in zip(smaller.weights, backbone.weights, strict=True):
        target.assign(positions if target.name.endswith("position_embeddings") else source)
    return smaller


def keep_tuned_positions(backbone: keras_hub.models.DINOV2Backbone) -> None:
    """To be called before a resized backbone is saved.

    keras-hub trains one copy of the position embeddings and loads another. It brings that one up
    to date only if the sum of the values has fallen.

    Args:
        backbone: The model that is about to be saved.
    """
    embeddings = backbone.embeddings
    embeddings.position_embeddings.assign(embeddings.interpolated_position_embeddings)


def _bicubic_matrix(old: int, new: int, a: float = -0.75) -> np.ndarray:
    """The [new, old] matrix of PyTorch's bicubic resampling along one axis."""
    centers = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centers)[:, None] + np.arange(-1, 3)  # [new, 4]
    x = np.abs(taps - centers[:, None])
    # Keys's cubic convolution kernel, within one cell of the centre and beyond it.
    weights = np.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4))
    return np.einsum("nt,nto->no", weights, np.eye(old)[taps.clip(0, old - 1).astype(int)])
