"""Fitting the probes in closed form, and weighing them against the trained fusion on dev."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize, special

from poikeras.models.probes import Probe, Probes
from poikeras.training.batches import Arrays, PostBatches

# A solve takes the cube of its posts. Blocks are solved apart and averaged, so time is linear.
BLOCK = 6000
RIDGES = (0.1, 0.3, 1.0, 3.0, 10.0)
QUADRATIC_SHARE = 0.35  # Of the kernel.
POSTS_A_PASS = 256


@dataclass(frozen=True)
class Priors:
    """The mean and spread of each weight's prior, which is what a small dev split falls back on."""

    fusion: tuple[float, float] = (0.5, 0.25)
    probe: tuple[float, float] = (2.5, 2.0)
    frequency: tuple[float, float] = (0.25, 0.5)
    fusion_bounds: tuple[float, float | None] = (0.1, None)


def fit_probes(
    probes: Probes, train: PostBatches, dev: PostBatches, scores: np.ndarray, prior_weight: float
) -> dict[str, float]:
    """`scores` are the fusion's own, on dev. Returns the weight of it and of each probe."""
    solve_probes(probes, train, dev)
    return weigh_probes(probes, train, dev, scores, prior_weight, Priors())


def solve_probes(
    probes: Probes, train: PostBatches, dev: PostBatches, *, solved: Probes | None = None
) -> None:
    """A probe that `solved` has already is copied from there."""
    done = dict(zip(solved.modalities, solved.probes, strict=True)) if solved else {}
    for name, probe in zip(probes.modalities, probes.probes, strict=True):
        if name in done and done[name].rank == probe.rank:
            probe.set_weights(done[name].get_weights())
        elif train.has(name).any():
            judges = np.flatnonzero(dev.has(name))[:BLOCK]
            _fit(probe, name, train, dev.vectors(name, judges), dev.labels[judges])


def pooled_features(probes: Probes, posts: PostBatches) -> Arrays:
    """What `probes` read of the posts."""
    features = {}
    for name in probes.modalities:
        features[f"{name}_vector"] = posts.vectors(name, np.arange(len(posts)))
        features[f"has_{name}"] = posts.has(name)
    return features


def in_passes(
    function: Callable[[np.ndarray, Arrays], Any], scores: np.ndarray, features: Arrays
) -> np.ndarray:
    """Applies a function of scores and features to a few posts at a time, in bounded memory."""
    spans = [slice(start, start + POSTS_A_PASS) for start in range(0, len(scores), POSTS_A_PASS)]
    return np.concatenate(
        [function(scores[span], {k: v[span] for k, v in features.items()}) for span in spans]
    )


def weigh_probes(
    probes: Probes,
    train: PostBatches,
    dev: PostBatches,
    scores: np.ndarray,
    prior_weight: float,
    priors: Priors,
) -> dict[str, float]:
    """Sets the weights of the fusion, of each probe and of the classes' frequencies."""
    classes, features = scores.shape[1], pooled_features(probes, dev)
    frequency, on_dev = (np.log(np.bincount(x.labels, minlength=classes) + 1) for x in (train, dev))
    frequency -= frequency.mean()
    terms = np.empty((len(dev), classes, len(probes.modalities) + 2))
    terms[..., -1] = frequency
    if len(dev):
        terms[..., :-1] = in_passes(probes.terms, scores, features)
    # The weights are fitted to dev's true odds. The model keeps only its share of the frequencies.
    *mix, shift = _weigh(terms, dev.labels, on_dev - prior_weight * frequency, priors)
    probes.mix.assign(np.array(mix))
    probes.offset.assign(shift * frequency)
    return {name: round(x, 3) for name, x in zip(["fusion", *probes.modalities], mix, strict=True)}


def _fit(
    probe: Probe, modality: str, train: PostBatches, dev_vectors: np.ndarray, dev_labels: np.ndarray
) -> None:
    """Ridge regression onto the centred labels, with the ridge that does best on dev."""
    posts = np.random.default_rng(0).permutation(np.flatnonzero(train.has(modality)))
    blocks = np.array_split(posts, math.ceil(len(posts) / BLOCK))
    classes = probe.linear.shape[1]
    shares = np.bincount(train.labels[posts], minlength=classes) / len(posts)
    targets = np.eye(classes, dtype="f4") - shares

    sample = probe.directions(train.vectors(modality, blocks[0])).numpy()
    center = sample.mean(axis=0)
    sample -= center
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    if variances.sum() < 1e-6:  # All posts look the same.
        return
    basis = axes[:, -probe.rank :] / np.sqrt(variances[-probe.rank :].sum())
    probe.center.assign(center)
    probe.basis.assign(basis)
    scale = (1 - QUADRATIC_SHARE) / variances.sum()

    linear = np.zeros((len(RIDGES), *probe.linear.shape), "f4")
    quadratic = np.zeros((len(RIDGES), *probe.quadratic.shape), "f4")
    for block in blocks:
        x = probe.directions(train.vectors(modality, block)).numpy()  # [posts, width]
        p = x @ basis  # [posts, rank]
        y = targets[train.labels[block]].astype("f4")
        kernel = scale * x @ x.T + QUADRATIC_SHARE * (p @ p.T) ** 2
        # Among near copies, an odd post's entry is so large that rounding would swallow the ridge.
        diagonal = kernel.diagonal() * (1 + 1e-5)
        for at, ridge in enumerate(RIDGES):
            np.fill_diagonal(kernel, diagonal + ridge)
            factor = linalg.cho_factor(kernel.T, lower=True, check_finite=False)
            duals = linalg.cho_solve(factor, y) / len(blocks)
            linear[at] += scale * x.T @ duals
            quadratic[at] += QUADRATIC_SHARE * np.dstack([(p.T * dual) @ p for dual in duals.T])

    def use(at: int) -> None:
        probe.linear.assign(linear[at])
        probe.quadratic.assign(quadratic[at])

    def dev_error(at: int) -> float:
        use(at)
        return np.square(probe(dev_vectors) - targets[dev_labels]).sum()

    use(min(range(len(RIDGES)), key=dev_error) if len(dev_labels) else len(RIDGES) // 2)


def _weigh(
    terms: np.ndarray, labels: np.ndarray, offset: np.ndarray, priors: Priors
) -> list[float]:
    """The likeliest weights of `terms` [posts, classes, terms]: fusion, probes and frequency."""
    probes = terms.shape[-1] - 2
    mean, spread = np.array([priors.fusion, *[priors.probe] * probes, priors.frequency]).T

    def loss(weights: np.ndarray) -> float:
        logs = special.log_softmax(terms @ weights + offset, axis=1)
        likelihood = logs[np.arange(len(logs)), labels].sum()
        return np.square((weights - mean) / spread).sum() / 2 - likelihood

    bounds = [priors.fusion_bounds, *[(0, None)] * probes, (None, None)]
    return optimize.minimize(loss, mean, bounds=bounds).x.tolist()
