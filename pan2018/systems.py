"""The protocol: choose on 70% of the authors against the other 30%, then refit on all of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pan2018.features import Features, Stage
from pan2018.linear import STRENGTHS, Design, Linear, fit_path
from pan2018.neural import GMU_DROPOUT, Network, fit_network
from poikeras.data.sides import choose_sides
from poikeras.errors import PoikerasError

HELD_OUT = {"dev": 0.3}
IMAGE_WEIGHTS = (0.03, 0.2, 1.0)  # The photos' variance in `concat`, where the text's is 1.


@dataclass(frozen=True)
class Refit:
    scores: np.ndarray  # Of the test authors.
    linear: Linear | None = None
    network: Network | None = None


@dataclass
class System:
    """`dev` has the validation authors' scores, and `chosen` what was picked by them."""

    name: str
    dev: np.ndarray
    chosen: dict[str, Any]
    _refit: Callable[[], Refit]

    @cached_property
    def refit(self) -> Refit:
        return self._refit()


class Systems:
    """One language's systems, for one seed, which draws the split."""

    def __init__(
        self, features: Features, groups: Sequence[str], seed: int, deadline: float = math.inf
    ) -> None:
        self.features, self.seed, self.deadline = features, seed, deadline
        authors = features.authors
        try:
            side = choose_sides(authors.labels[: authors.training], groups, HELD_OUT, seed)
        except PoikerasError as error:
            raise PoikerasError(f"{features.language}: {error}") from None
        self.trial = Stage(features, *(np.flatnonzero(side == name) for name in ("train", "dev")))
        self.final = Stage(features, *np.split(np.arange(len(authors)), [authors.training]))
        self.truth = {
            "dev": features.labels[self.trial.held_out],
            "test": features.labels[self.final.held_out],
        }

    def best(self, systems: Sequence[System]) -> System:
        """The most accurate on validation, or, with none to choose from, the classes' shares."""
        return max(systems or [self.prior()], key=lambda system: self.accuracy(system.dev, "dev"))

    def accuracy(self, scores: np.ndarray, split: str) -> float:
        return float(np.mean(scores.argmax(axis=1) == self.truth[split]))

    def prior(self) -> System:
        def fit(stage: Stage) -> Refit:
            linear = Linear.prior(self.features.labels[stage.rows])
            return Refit(linear.scores(np.zeros((len(stage.held_out), 1))), linear)

        return System("majority", fit(self.trial).scores, {}, partial(fit, self.final))

    def text(self, name: str) -> System:
        return self._linear(name, lambda stage: stage.text(name).design)[1]

    def image(self, encoder: str) -> System:
        return self._linear(encoder, lambda stage: stage.image(encoder))[1]

    def combined(self, fusion: str, text: System, image: System) -> System:
        if fusion == "concat":
            return self._concat(text.name, image.name)
        if fusion == "voting":
            return System(
                fusion,
                (text.dev + image.dev) / 2,
                {},
                lambda: Refit((text.refit.scores + image.refit.scores) / 2),
            )
        return self._network(fusion, text.name, image.name)

    def _concat(self, text: str, image: str) -> System:
        def join(weight: float | None, stage: Stage) -> Design:
            words, photos = stage.text(text).design, stage.image(image)
            if weight is None:
                return Design.join([words, photos]).standardized()
            return Design.join([words, photos.with_variance(weight)])

        weights = [None] if self.features.recipe.is_paper else IMAGE_WEIGHTS
        tried = [self._linear("concat", partial(join, w), image_weight=w) for w in weights]
        return min(tried, key=lambda pair: pair[0])[1]

    def _linear(
        self, name: str, design_of: Callable[[Stage], Design], **chosen: Any
    ) -> tuple[float, System]:
        """C rises until the validation loss does. Returns that loss too."""
        labels, design = self.features.labels, design_of(self.trial)
        held_out, least = design.matrix[self.trial.held_out], math.inf
        for candidate, linear in zip(STRENGTHS, fit_path(design, labels, STRENGTHS), strict=True):
            scores = linear.scores(held_out)
            loss = -np.log(scores[np.arange(len(scores)), self.truth["dev"]] + 1e-12).mean()
            if loss >= least:
                break
            least, strength, dev = loss, candidate, scores

        def refit() -> Refit:
            design = design_of(self.final)
            (linear,) = fit_path(design, labels, [strength])
            return Refit(linear.scores(design.matrix[self.final.held_out]), linear)

        return least, System(name, dev, chosen | {"C": strength}, refit)

    def _network(self, fusion: str, text: str, image: str) -> System:
        recipe = self.features.recipe
        settings = replace(recipe.head_settings(fusion), seed=self.seed, select_by="loss")
        if fusion == "gmu" and recipe.choices.dropout is None:
            settings = replace(settings, dropout=GMU_DROPOUT)

        def fit(stage: Stage, epochs: int | None, deadline: float) -> Network:
            design = stage.text(text).design if fusion == "gmu" else None
            photos = self.features.photos(image)
            return fit_network(
                stage, settings, text=design, photos=photos, epochs=epochs, deadline=deadline
            )

        trial = fit(self.trial, None, self.deadline)

        def refit() -> Refit:
            network = fit(self.final, trial.epochs, math.inf)
            return Refit(network.scores, network=network)

        return System(fusion, trial.scores, {"epochs": trial.epochs}, refit)
