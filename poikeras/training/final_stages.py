"""What is fitted once the fusion has trained: the evidence, the temperature and the fallbacks.

A fusion leans on its stronger modality, and goes confidently wrong when that is taken away. So a
post without it falls back on a probe of the other, calibrated on held-out posts with it hidden.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from poikeras.evidence.base import Evidence
from poikeras.evidence.mixer import Mixer, Priors, Scored
from poikeras.models.fallbacks import has_content
from poikeras.models.post_model import PostModel
from poikeras.scoring.targets import TARGETS
from poikeras.training.encoding import PostBatches
from poikeras.training.steps import Scorer

PHOTO_ALONE = Priors(fusion=(0.0, 1.0), fusion_bounds=(0.0, 0.0), evidence=(4.0, 3.0))
TEXT_ALONE = Priors(fusion_bounds=(0.0, None))


@dataclass(frozen=True)
class HeldOut:
    """What the fusion and the evidence say of posts that they did not learn from."""

    whole: Scored
    without_photo: Scored  # The same posts, with their photos hidden if a fallback needs that.

    def select(self, rows: np.ndarray) -> HeldOut:
        return HeldOut(self.whole.select(rows), self.without_photo.select(rows))

    @classmethod
    def joined(cls, parts: Sequence[HeldOut]) -> HeldOut:
        whole = Scored.joined([part.whole for part in parts])
        return cls(whole, Scored.joined([part.without_photo for part in parts]))


class FinalStages:
    """Call `fit_evidence`, `hold_out` and `fit` in turn. With no post held out, each stage takes
    its prior."""

    def __init__(
        self, model: PostModel, score: Scorer, prior_weight: float, priors: Priors
    ) -> None:
        self.model, self.score, self.prior_weight, self.priors = model, score, prior_weight, priors
        self.target = TARGETS[model.head.target]
        mixers = [
            model.head.probes,
            *(model.fallbacks.mixers() if model.fallbacks else {}).values(),
        ]
        self._evidence: dict[str, list[Evidence]] = {}  # Layers of one title are twins.
        for layer in (layer for mixer in mixers if mixer for layer in mixer.probes):
            self._evidence.setdefault(layer.title, []).append(layer)

    def fit_evidence(self, train: PostBatches, dev: PostBatches) -> None:
        for first, *twins in self._evidence.values():
            first.fit(train, dev, self.target)
            for twin in twins:
                twin.set_weights(first.get_weights())

    def hold_out(self, posts: PostBatches) -> HeldOut:
        whole = self._scored(posts)
        if not (self.model.fallbacks and self.model.fallbacks.without_photo):
            return HeldOut(whole, whole)
        return HeldOut(whole, self._scored(PostBatches(posts.encoded, posts.rows, ["image"])))

    def fit(self, held_out: HeldOut, train_labels: np.ndarray) -> dict[str, Any]:
        """Returns what `metrics.json` should say."""
        head, fallbacks, metrics = self.model.head, self.model.fallbacks, {}
        train = self.target.indicators(train_labels, len(self.model.classes))
        scored = own = held_out.whole
        if fallbacks:  # The head is judged only by the posts that it will answer.
            own = scored.select(~np.asarray(fallbacks.replaces(scored.features)))
        if head.probes:
            head.probes.fit(own, train, self.prior_weight, self.priors)
            metrics["mix"] = head.probes.weights_by_title()
        head.temperature = self._temperature(own.apply(head.mixed))
        if fallbacks:
            even = np.full(train.shape[1], 1 / train.shape[1])
            fallbacks.frequencies.assign(train.mean(axis=0) if len(train) else even)
            self._fit_fallbacks(held_out, train)
        head.thresholds = self.target.thresholds(scored.labels, final_scores(self.model, scored))
        return metrics

    def _fit_fallbacks(self, held_out: HeldOut, train: np.ndarray) -> None:
        head, fallbacks, whole = self.model.head, self.model.fallbacks, held_out.whole
        assert fallbacks

        def fit(mixer: Mixer, scored: Scored, priors: Priors) -> None:
            mixer.fit(scored, train, self.prior_weight, priors)
            mixer.soften(self._temperature(scored.apply(mixer)))

        if mixer := fallbacks.without_text:
            photos = whole.select(whole.features["image"]["present"])
            fit(mixer, replace(photos, scores=np.ones_like(photos.scores)), PHOTO_ALONE)
        if mixer := fallbacks.without_photo:
            texts = held_out.without_photo.select(np.asarray(has_content(whole.features, "text")))
            fit(mixer, texts.apply(head.mixed).apply(head.tempered), TEXT_ALONE)

    def _temperature(self, scored: Scored) -> float:
        return self.target.temperature(scored.labels, scored.scores) if len(scored) else 1.0

    def _scored(self, posts: PostBatches) -> Scored:
        if not len(posts):  # Any post shows the shapes.
            return self._scored(PostBatches(posts.encoded, posts.encoded.rows[:1])).select(slice(0))
        outputs = self.score(posts)
        scored = Scored(posts.labels, outputs["scores"], outputs["features"])
        return scored.with_evidence([first for first, *_ in self._evidence.values()])


def final_scores(model: PostModel, scored: Scored, *, tempered: bool = True) -> np.ndarray:
    """From the fusion's own scores to those of the whole model."""
    scored = scored.apply(model.head.mixed)
    if tempered:
        scored = scored.apply(model.head.tempered)
    return (scored.apply(model.fallbacks) if model.fallbacks else scored).scores
