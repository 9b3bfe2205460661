"""The interface of a kind of evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from poikeras.config.posts import PostConfig
from poikeras.layers.base import Features, Tensor
from poikeras.scoring.targets import Target
from poikeras.stored_layer import StoredLayer


@dataclass(frozen=True)
class Description:
    """Where the classes' descriptions lie among the unit vectors of one side."""

    directions: np.ndarray  # [classes, width], from the mean class to each.
    center: np.ndarray  # [width], the typical post.


class Labelled(Protocol):
    """The examples that evidence is fitted to."""

    labels: np.ndarray

    def has(self, side: str) -> np.ndarray:
        """Which examples have content on this side."""

    def pooled(self, side: str, positions: np.ndarray) -> np.ndarray:
        """Their vectors on a side whose encoder is frozen, [positions, width]."""

    def items(self, side: str, position: int) -> np.ndarray:
        """The vectors of one example's pieces on such a side, [pieces, width]."""

    def description(self, side: str) -> Description:
        """That of the classes, on one of the config's `described_sides`."""


class Evidence(StoredLayer):
    """Maps features to logits [batch, classes]. It is fitted once the fusion has trained."""

    title: str  # Its name under `mix` in `metrics.json`.
    needs_labels = True
    prior: tuple[float, float] | None = None  # Of its weight, if not that of the mixer's `Priors`.

    @classmethod
    def for_model(
        cls, config: PostConfig, pooled_widths: Mapping[str, int], class_count: int
    ) -> list[Self]:
        """The layers of this kind that a run has, which may be none."""
        raise NotImplementedError

    def fit(self, train: Labelled, dev: Labelled, target: Target) -> None:
        """`dev` may choose its settings, and may be empty."""
        raise NotImplementedError

    def call(self, features: Features) -> Tensor:
        raise NotImplementedError
