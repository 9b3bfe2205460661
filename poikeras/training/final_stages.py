"""What is fitted once the fusion has trained: the evidence, the temperature and the fallbacks.

A fusion leans on its stronger modality, and goes confidently wrong when that is taken away. So a
post without it falls back on a probe of the other, calibrated on the dev posts with it hidden.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from poikeras.evidence.mixer import Mixer, Priors, Scored
from poikeras.inputs.base import simple_config
from poikeras.models.post_model import PostModel
from poikeras.scoring.targets import TARGETS
from poikeras.training.encoding import PostBatches
from poikeras.training.steps import Scorer

PHOTO_ALONE = Priors(fusion=(0.0, 1.0), fusion_bounds=(0.0, 0.0), evidence=(4.0, 3.0))
TEXT_ALONE = Priors(fusion_bounds=(0.0, None))


class FinalStages:
    """`dev` may be empty. Each stage then takes its prior."""

    def __init__(
        self, model: PostModel, score: Scorer, train: PostBatches, prior_weight: float
    ) -> None:
        self.model, self.score, self.train, self.prior_weight = model, score, train, prior_weight
        self.target = TARGETS[model.head.target]
        self.indicators = self.target.indicators(train.labels, len(model.classes))
        self._fitted: dict[str, Any] = {}  # Each evidence's weights, by its config.

    def fit(self, dev: PostBatches) -> dict[str, Any]:
        """Returns what `metrics.json` should say."""
        head, fallbacks, metrics = self.model.head, self.model.fallbacks, {}
        scored = self._scored(dev)
        own = np.ones(len(dev), bool)  # The head is judged only by the posts that it will answer.
        if fallbacks:
            own = ~np.asarray(fallbacks.replaces(scored.features))
        if head.probes:
            metrics["mix"] = self._fit_mixer(
                head.probes, dev.select(own), scored.select(own), Priors()
            )
        head.temperature = self._temperature(scored.select(own).apply(head.mixed))
        if fallbacks:
            fallbacks.frequencies.assign(self.indicators.mean(axis=0))
            self._fit_fallbacks(dev, scored)
        head.thresholds = self.target.thresholds(dev.labels, final_scores(self.model, scored))
        return metrics

    def _fit_fallbacks(self, dev: PostBatches, scored: Scored) -> None:
        head, fallbacks = self.model.head, self.model.fallbacks
        assert fallbacks
        if mixer := fallbacks.without_text:
            photos = scored.select(dev.has("image"))
            photos = replace(photos, scores=np.ones_like(photos.scores))
            self._fit_mixer(mixer, dev, photos, PHOTO_ALONE)
            mixer.soften(self._temperature(photos.apply(mixer)))
        if mixer := fallbacks.without_photo:
            texts = self._scored(dev.select(dev.has_any("text"), hidden=["image"]))
            texts = texts.apply(head.mixed).apply(head.tempered)
            self._fit_mixer(mixer, dev, texts, TEXT_ALONE)
            mixer.soften(self._temperature(texts.apply(mixer)))

    def _fit_mixer(
        self, mixer: Mixer, dev: PostBatches, scored: Scored, priors: Priors
    ) -> dict[str, float]:
        for evidence in mixer.probes:
            key = repr([type(evidence), simple_config(evidence)])
            if key not in self._fitted:
                evidence.fit(self.train, dev, self.target)
                self._fitted[key] = evidence.get_weights()
            evidence.set_weights(self._fitted[key])
        return mixer.fit(scored, self.indicators, self.prior_weight, priors)

    def _temperature(self, scored: Scored) -> float:
        return self.target.temperature(scored.labels, scored.scores) if len(scored) else 1.0

    def _scored(self, posts: PostBatches) -> Scored:
        if not len(posts):  # A training post shows the shapes.
            return self._scored(self.train.select(np.arange(1))).select(slice(0))
        outputs = self.score(posts)
        return Scored(posts.labels, outputs["scores"], outputs["features"])


def final_scores(model: PostModel, scored: Scored, *, tempered: bool = True) -> np.ndarray:
    """From the fusion's own scores to those of the whole model."""
    scored = scored.apply(model.head.mixed)
    if tempered:
        scored = scored.apply(model.head.tempered)
    return (scored.apply(model.fallbacks) if model.fallbacks else scored).scores
