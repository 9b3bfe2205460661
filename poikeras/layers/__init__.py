"""Layers that fuse two modalities. They use `keras.ops` alone, and so run on any backend."""

from poikeras.layers.base import Fusion
from poikeras.layers.cross_attention import CrossAttention, GatedCrossAttention
from poikeras.layers.guided import GuidedAttention
from poikeras.layers.pooled import GMU, Concat, Gate, ModalityAttention, Voting

__all__ = [
    "GMU",
    "Concat",
    "CrossAttention",
    "Fusion",
    "Gate",
    "GatedCrossAttention",
    "GuidedAttention",
    "ModalityAttention",
    "Voting",
]
