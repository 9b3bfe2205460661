"""The protocol: choose on 70% of the authors against the other 30%, then refit on all of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pan2018.features import AuthorFeatures, Stage
from pan2018.linear import STRENGTHS, Design, Linear, fit_path
from pan2018.members import Members
from pan2018.neural import Network, fit_network
from pan2018.presets import SEQUENCE_FUSIONS
from poikeras.data.sides import choose_sides
from poikeras.errors import PoikerasError

HELD_OUT = {"dev": 0.3}
IMAGE_WEIGHTS = (0.03, 0.2, 1.0)  # The photos' variance in `concat`, where the text's is 1.
UNTESTED_STRENGTH = 1.0  # The C of a system for which no dev author has the content.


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
        self, features: AuthorFeatures, members: Members, seed: int, deadline: float = math.inf
    ) -> None:
        self.features, self.seed, self.deadline = features, seed, deadline
        self.members, authors = members, features.authors
        rows = authors.splits["train"]
        names = np.array(authors.classes, object)[authors.labels[rows]]
        try:
            side = choose_sides(names, authors.rows["group"][rows].tolist(), HELD_OUT, seed)
        except PoikerasError as error:
            raise PoikerasError(
                f"{features.language}: {error} Authors of one account, and authors who copy each "
                "other, are one group."
            ) from None
        self.trial = Stage(features, *(np.flatnonzero(side == name) for name in ("train", "dev")))
        self.final = Stage(features, rows, members.tested)
        self.truth = {
            "dev": features.labels[self.trial.held_out],
            "test": features.labels[self.final.held_out],
        }

    def best(self, systems: Sequence[System]) -> System:
        """The most accurate on validation, or, with none to choose from, the classes' shares."""
        return max(systems or [self.prior], key=lambda system: self.accuracy(system.dev, "dev"))

    def accuracy(self, scores: np.ndarray, split: str) -> float:
        return float(np.mean(scores.argmax(axis=1) == self.truth[split]))

    @cached_property
    def prior(self) -> System:
        def fit(stage: Stage) -> Refit:
            linear = Linear.prior(self.features.labels[stage.rows])
            return Refit(linear.scores(np.zeros((len(stage.held_out), 1))), linear)

        return System("majority", fit(self.trial).scores, {}, partial(fit, self.final))

    def text(self, name: str) -> System:
        present = self._counted(self.features.authors.has_text)
        _, system = self._linear(name, lambda stage: stage.text(name).design, present, present)
        return self._falling_back(system, present, self.prior)

    def image(self, encoder: str) -> System:
        present = self._counted(self.features.photos(encoder).present)
        _, system = self._linear(encoder, lambda stage: stage.image(encoder), present, present)
        return self._falling_back(system, present, self.prior)

    def combined(self, fusion: str, text: System, image: System) -> System:
        """As `Profile` does, it leaves an author with one modality to that modality's system."""
        has_text = self._counted(self.features.authors.has_text)
        has_photo = self._counted(self.features.photos(image.name).present)
        fused = self._fused(fusion, text, image, has_text & has_photo)
        return self._falling_back(self._falling_back(fused, has_photo, text), has_text, image)

    def _counted(self, present: np.ndarray) -> np.ndarray:
        """Marks the authors who count as having a modality. In the paper, all do."""
        return present | self.features.config.is_paper

    def _falling_back(self, system: System, present: np.ndarray, other: System) -> System:
        """`system`, with the answers of `other` for the authors who are not `present`."""

        def merged(stage: Stage, scores: np.ndarray, others: np.ndarray) -> np.ndarray:
            return np.where(present[stage.held_out, None], scores, others)

        def refit() -> Refit:
            scores = merged(self.final, system.refit.scores, other.refit.scores)
            return replace(system.refit, scores=scores)

        return System(system.name, merged(self.trial, system.dev, other.dev), system.chosen, refit)

    def _fused(self, fusion: str, text: System, image: System, complete: np.ndarray) -> System:
        of_the_paper = {"concat": self._concat, "voting": self._voting}
        return of_the_paper.get(fusion, partial(self._network, fusion))(text, image, complete)

    def _voting(self, text: System, image: System, complete: np.ndarray) -> System:
        def refit() -> Refit:
            return Refit((text.refit.scores + image.refit.scores) / 2)

        return System("voting", (text.dev + image.dev) / 2, {}, refit)

    def _concat(self, text: System, image: System, complete: np.ndarray) -> System:
        def join(weight: float | None, stage: Stage) -> Design:
            words, photos = stage.text(text.name).design, stage.image(image.name)
            if weight is None:
                return Design.join([words, photos]).standardized()
            return Design.join([words, photos.with_variance(weight)])

        weights = [None] if self.features.config.is_paper else IMAGE_WEIGHTS
        everyone = np.ones_like(complete)
        tried = [
            self._linear("concat", partial(join, weight), everyone, complete, image_weight=weight)
            for weight in weights
        ]
        return min(tried, key=lambda pair: pair[0])[1]

    def _linear(
        self,
        name: str,
        design_of: Callable[[Stage], Design],
        fitted: np.ndarray,
        judged: np.ndarray,
        **chosen: Any,
    ) -> tuple[float, System]:
        """Learns from the authors that `fitted` marks. C rises until the loss of the validation
        authors that `judged` marks does. Returns that loss too."""
        labels = self.features.labels

        def fitted_design(stage: Stage) -> Design:
            rows = stage.rows[fitted[stage.rows]]
            has_every_class = len(set(labels[rows])) == len(self.features.classes)
            return replace(design_of(stage), rows=rows if has_every_class else stage.rows)

        design, judges = fitted_design(self.trial), np.flatnonzero(judged[self.trial.held_out])
        strengths = STRENGTHS if len(judges) else [UNTESTED_STRENGTH]
        held_out, least = design.matrix[self.trial.held_out], math.inf
        for candidate, linear in zip(strengths, fit_path(design, labels, strengths), strict=True):
            scores = linear.scores(held_out)
            loss = -np.log(scores[judges, self.truth["dev"][judges]] + 1e-12).sum()
            if loss >= least:
                break
            least, strength, dev = loss, candidate, scores

        def refit() -> Refit:
            design = fitted_design(self.final)
            (linear,) = fit_path(design, labels, [strength])
            return Refit(linear.scores(design.matrix[self.final.held_out]), linear)

        return least, System(name, dev, chosen | {"C": strength}, refit)

    def _network(self, fusion: str, text: System, image: System, complete: np.ndarray) -> System:
        config = self.features.config.change(fusion=fusion, seed=self.seed)

        def fit(stage: Stage, epochs: int | None, deadline: float) -> Network:
            design = stage.text(text.name).design if fusion not in SEQUENCE_FUSIONS else None
            photos = self.features.photos(image.name)
            return fit_network(
                stage, config, text=design, photos=photos, epochs=epochs, deadline=deadline
            )

        trial = fit(self.trial, None, self.deadline)

        def refit() -> Refit:
            network = fit(self.final, trial.epochs, math.inf)
            return Refit(network.scores, network=network)

        return System(fusion, trial.scores, {"epochs": trial.epochs}, refit)
