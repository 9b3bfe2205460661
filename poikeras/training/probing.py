"""Fitting the probes in closed form, and weighing them against the trained fusion on dev."""

import math

import numpy as np
from scipy import linalg, optimize, special

from poikeras.models.probes import Probe, Probes
from poikeras.training.batches import PostBatches

# A solve takes the cube of its posts. Blocks are solved apart and averaged, so time is linear.
BLOCK = 6000
RIDGES = (0.1, 0.3, 1.0, 3.0, 10.0)
QUADRATIC_SHARE = 0.35  # Of the kernel.
# The mean and spread of each weight's prior, which is what a small dev split falls back on.
FUSION_WEIGHT, PROBE_WEIGHT, FREQUENCY_WEIGHT = (0.5, 0.25), (2.5, 2.0), (0.25, 0.5)
MIN_FUSION_WEIGHT = 0.1


def fit_probes(
    probes: Probes, train: PostBatches, dev: PostBatches, scores: np.ndarray, prior_weight: float
) -> dict[str, float]:
    """`scores` are the fusion's own, on dev. Returns the weight of it and of each probe."""
    features = {}
    for name, probe in zip(probes.modalities, probes.probes, strict=True):
        vectors = features[f"{name}_vector"] = dev.vectors(name, np.arange(len(dev)))
        present = features[f"has_{name}"] = dev.has(name)
        _fit(probe, name, train, vectors[present], dev.labels[present])
    classes = scores.shape[1]
    frequency, on_dev = (np.log(np.bincount(x.labels, minlength=classes) + 1) for x in (train, dev))
    frequency -= frequency.mean()
    terms = np.concatenate(
        [
            probes.terms(scores[rows], {name: x[rows] for name, x in features.items()})
            for rows in np.array_split(np.arange(len(dev)), math.ceil(len(dev) / 256))
        ]
    )
    terms = np.dstack([terms, np.broadcast_to(frequency, scores.shape)])
    # The weights are fitted to dev's true odds. The model keeps only its share of the frequencies.
    *mix, shift = _weigh(terms, dev.labels, on_dev - prior_weight * frequency)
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
    probe.center.assign(sample.mean(axis=0))
    sample -= sample.mean(axis=0)
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    if variances.sum() < 1e-6:  # All posts look the same.
        return
    basis = axes[:, -probe.rank :] / np.sqrt(variances[-probe.rank :].sum())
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

    def error(at: int) -> float:
        """Leaves the probe with that ridge's weights."""
        probe.linear.assign(linear[at])
        probe.quadratic.assign(quadratic[at])
        judged = slice(BLOCK)
        return np.square(probe(dev_vectors[judged]) - targets[dev_labels[judged]]).sum()

    error(min(range(len(RIDGES)), key=error) if len(dev_labels) else len(RIDGES) // 2)


def _weigh(terms: np.ndarray, labels: np.ndarray, offset: np.ndarray) -> list[float]:
    """The likeliest weights of `terms` [posts, classes, terms]: fusion, probes and frequency."""
    probes = terms.shape[-1] - 2
    mean, spread = np.array([FUSION_WEIGHT, *[PROBE_WEIGHT] * probes, FREQUENCY_WEIGHT]).T

    def loss(weights: np.ndarray) -> float:
        logs = special.log_softmax(terms @ weights + offset, axis=1)
        return np.square((weights - mean) / spread).sum() / 2 - logs[range(len(logs)), labels].sum()

    bounds = [(MIN_FUSION_WEIGHT, None), *[(0, None)] * probes, (None, None)]
    return optimize.minimize(loss, mean, bounds=bounds).x.tolist()
