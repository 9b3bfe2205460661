"""What follows the fusion, and is fitted once that has trained: probes, temperature and fallbacks.

A fusion leans on its stronger modality, and goes confidently wrong when that is taken away. So a
post without it falls back on a probe of the other, calibrated on the dev posts with it hidden.
"""

from dataclasses import dataclass

import numpy as np

from poikeras.layers.base import GatedFusion
from poikeras.models.post_model import PostModel
from poikeras.models.probes import Probes
from poikeras.scoring.calibration import fit_temperature, tempered
from poikeras.training import probing
from poikeras.training.batches import Arrays, PostBatches
from poikeras.training.presets import Settings
from poikeras.training.steps import Scorer

PHOTO_ALONE = probing.Priors(fusion=(0.0, 1.0), fusion_bounds=(0.0, 0.0), probe=(4.0, 3.0))
TEXT_ALONE = probing.Priors(fusion_bounds=(0.0, None))


@dataclass(frozen=True)
class Answers:
    scores: np.ndarray  # As the finished model gives them.
    unscaled: np.ndarray  # The same, but for the temperature.
    text_share: np.ndarray | None


def fit_final_stages(
    model: PostModel, settings: Settings, score: Scorer, train: PostBatches, dev: PostBatches
) -> tuple[float, dict[str, float] | None]:
    """Returns the temperature, which the head is yet to be given, and the weights of its probes."""
    temperature, mix = 1.0, None
    own = dev  # The head is judged only by the posts that it will answer.
    if model.fallbacks:
        own = dev.select(~np.asarray(model.fallbacks.replaces(_present(model, dev))))
    if probes := model.head.probes:
        alone = _head_scores(model, score, own)
        mix = probing.fit_probes(probes, train, own, alone, settings.prior_weight)
    if len(own) and settings.fusion != "majority":
        temperature = fit_temperature(own.labels, _head_scores(model, score, own))
    if model.fallbacks:
        _fit_fallbacks(model, score, train, dev, settings.prior_weight, temperature)
    return temperature, mix


def answer(model: PostModel, score: Scorer, posts: PostBatches, temperature: float) -> Answers:
    is_gated = isinstance(model.head.fuser, GatedFusion)
    outputs = score(posts, "scores", "text_share") if is_gated else score(posts, "scores")
    scaled, unscaled = tempered(outputs["scores"], temperature), outputs["scores"]
    if model.fallbacks:
        features = _present(model, posts)
        for probes in filter(None, (model.fallbacks.without_text, model.fallbacks.without_photo)):
            features |= probing.pooled_features(probes, posts)
        scaled = probing.in_passes(model.fallbacks.call, scaled, features)
        unscaled = probing.in_passes(model.fallbacks.call, unscaled, features)
    return Answers(scaled, unscaled, outputs.get("text_share"))


def _fit_fallbacks(
    model: PostModel,
    score: Scorer,
    train: PostBatches,
    dev: PostBatches,
    prior_weight: float,
    temperature: float,
) -> None:
    assert model.fallbacks
    counts = np.bincount(train.labels, minlength=len(model.classes))
    model.fallbacks.frequencies.assign(counts / counts.sum())

    def fit(probes: Probes, posts: PostBatches, scores: np.ndarray, priors: probing.Priors) -> None:
        probing.solve_probes(probes, train, dev, solved=model.head.probes)
        probing.weigh_probes(probes, train, posts, scores, prior_weight, priors)
        if len(posts):
            mixed = probing.in_passes(probes.call, scores, probing.pooled_features(probes, posts))
            probes.soften(fit_temperature(posts.labels, mixed))

    if probes := model.fallbacks.without_text:
        posts = dev.select(dev.has(model.visual_input))
        fit(probes, posts, np.ones((len(posts), len(counts)), np.float32), PHOTO_ALONE)
    if probes := model.fallbacks.without_photo:
        posts = dev.select(dev.has("text")).without_photos()
        scores = tempered(_head_scores(model, score, posts), temperature)
        fit(probes, posts, scores, TEXT_ALONE)


def _head_scores(model: PostModel, score: Scorer, posts: PostBatches) -> np.ndarray:
    if not len(posts):
        return np.zeros((0, len(model.classes)), np.float32)
    return score(posts, "scores")["scores"]


def _present(model: PostModel, posts: PostBatches) -> Arrays:
    """Which posts have each modality that the model reads."""
    present = {"has_text": posts.has("text")} if model.tokenizer else {}
    if model.decoder or model.object_decoder:
        present["has_image"] = posts.has(model.visual_input)
    return present
