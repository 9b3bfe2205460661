"""95% intervals of accuracy and macro F1, for posts that may come in groups.

Each score is made of success rates. A rate gets a binomial interval, at the number of independent
trials that its grouped trials are worth. Sums and differences of rates combine those intervals'
margins (the method of variance estimates recovery). Resampling would not do: it can't draw a
mistake that it hasn't seen. `tools/check_intervals.py` measures the coverage.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

TAIL = 0.025
# Each end of a rate's interval is a beta quantile, with one more trial of which this part goes
# against that end. 1 is Clopper and Pearson's interval, which is too wide, and 0.5 is Jeffreys'.
DOUBT = 0.75
DIGITS = 6  # Rounding hides the order in which the groups were summed.


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    influence: np.ndarray  # How far each group moves the value.

    def as_list(self) -> list[float]:
        low, high = round(float(self.low), DIGITS), round(float(self.high), DIGITS)
        return [float(self.value), min(low, float(self.value)), max(high, float(self.value))]


class Rates:
    """The success rate of each kind of trial. Kinds and groups are numbered from 0, with no gap."""

    def __init__(self, successes: np.ndarray, kinds: np.ndarray, groups: np.ndarray) -> None:
        self.trials = np.bincount(kinds)
        self.values = np.bincount(kinds, successes) / self.trials

        # A cell holds the trials of one kind in one group.
        cells, cell_of_trial = np.unique(groups * len(self.trials) + kinds, return_inverse=True)
        self.cell_groups, self.cell_kinds = np.divmod(cells, len(self.trials))
        self.cell_trials = np.bincount(cell_of_trial)
        expected = self.cell_trials * self.values[self.cell_kinds]
        self.cell_surplus = np.bincount(cell_of_trial, successes) - expected
        self.independent_trials = self.trials / self._design_effects(groups)

    def influence(self, weights: np.ndarray) -> np.ndarray:
        """How far each cell moves a weighted sum of the rates."""
        return self.cell_surplus * (weights / self.trials)[self.cell_kinds]

    def _design_effects(self, groups: np.ndarray) -> np.ndarray:
        """The factor by which the groups raise each rate's variance.

        It lies between 1 and the size of a typical trial's group, which it reaches when a group's
        trials all end alike. That is assumed until enough mixed outcomes show otherwise.
        """
        worst = np.bincount(self.cell_kinds, self.cell_trials**2) / self.trials
        # A large group pulls the rate towards its own, and so hides part of its surplus.
        others = 1 - self.cell_trials / self.trials[self.cell_kinds]
        grouped = np.bincount(self.cell_kinds, self.cell_surplus**2 / np.maximum(others, 1e-9) ** 2)
        independent = self.trials * self.values * (1 - self.values)
        measured = np.maximum((grouped + worst) / (independent + 1), 1)

        # Few groups measure a variance poorly, as in Student's t.
        sizes = np.bincount(groups)
        freedom = max(sizes.sum() ** 2 / (sizes**2).sum() - 1, 0.5)
        allowance = (special.stdtrit(freedom, TAIL) / special.ndtri(TAIL)) ** 2
        return np.where(self.trials > worst, np.minimum(measured * allowance, worst), worst)


def headline(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> dict[str, dict[str, list[float]]]:
    """The scores of the model, of always giving the commonest class, and their difference.

    Each is a value and the ends of its interval.
    """
    groups = _numbered(groups)
    accuracy, independent_posts = _share(truth == predicted, groups)
    model = {
        "macro_f1": _macro_f1(truth, predicted, groups, independent_posts),
        "accuracy": accuracy,
    }
    majority = _majority(truth, groups)
    gain = {name: _difference(model[name], majority[name], independent_posts) for name in model}
    return {
        system: {name: estimate.as_list() for name, estimate in scores.items()}
        for system, scores in (("model", model), ("majority", majority), ("gain", gain))
    }


def _numbered(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _binomial(
    rate: np.ndarray | float, trials: np.ndarray | float, tail: float = TAIL
) -> tuple[np.ndarray, np.ndarray]:
    successes, failures = rate * trials, (1 - rate) * trials
    low = special.betaincinv(successes + 1 - DOUBT, failures + DOUBT, tail)
    high = special.betaincinv(successes + DOUBT, failures + 1 - DOUBT, 1 - tail)
    return np.minimum(low, rate), np.maximum(high, rate)


def _share(successes: np.ndarray, groups: np.ndarray) -> tuple[Estimate, float]:
    """The share of the posts that succeed, and the number of independent posts they are worth."""
    rates = Rates(successes, np.zeros_like(groups), groups)
    value, posts = rates.values[0], rates.independent_trials[0]
    low, high = _binomial(value, posts)
    return Estimate(value, float(low), float(high), rates.influence(np.ones(1))), posts


def _f1(overlap: np.ndarray | float) -> np.ndarray:
    """F1 from the overlap: the share that is right, of the posts that have or are given a class."""
    return np.divide(2 * overlap, 1 + overlap)


def _macro_f1(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, independent_posts: float
) -> Estimate:
    # A post is a trial of its class. A mistake is also a failed trial of the class that it got.
    right = truth == predicted
    intruders = ~right & np.isin(predicted, truth)
    overlaps = Rates(
        successes=np.concatenate([right, right[intruders]]),
        kinds=_numbered(np.concatenate([truth, predicted[intruders]])),
        groups=np.concatenate([groups, groups[intruders]]),
    )
    f1 = _f1(overlaps.values)
    lows, highs = map(_f1, _binomial(overlaps.values, overlaps.independent_trials))

    # The classes' scores move together, since they share mistakes and groups.
    by_cell = overlaps.influence(2 / (1 + overlaps.values) ** 2 / len(f1))
    by_group = np.bincount(overlaps.cell_groups, by_cell)
    together = max(np.linalg.norm(by_group) / max(np.linalg.norm(by_cell), 1e-12), 1)
    low = f1.mean() - together * np.linalg.norm(f1 - lows) / len(f1)
    high = f1.mean() + together * np.linalg.norm(highs - f1) / len(f1)

    # With few mistakes that can't be measured, so the interval is never inside a binomial one.
    binomial_low, binomial_high = _binomial(f1.mean(), independent_posts)
    low, high = min(low, binomial_low), max(high, binomial_high)
    return Estimate(f1.mean(), max(low, 0), min(high, 1), by_group)


def _majority(truth: np.ndarray, groups: np.ndarray) -> dict[str, Estimate]:
    """Both scores follow from the commonest class's share, since every other class scores 0."""
    classes, counts = np.unique(truth, return_counts=True)
    share, posts = _share(truth == classes[counts.argmax()], groups)
    # The largest of several like shares is too large, so its lower end allows for each rival.
    rivals = np.sum(_binomial(counts / len(truth), posts)[1] >= share.low)
    low = float(_binomial(share.value, posts, TAIL / rivals)[0])
    accuracy = Estimate(share.value, low, share.high, share.influence)
    value, low, high = _f1(np.array([share.value, low, share.high])) / len(classes)
    return {"macro_f1": Estimate(value, low, high, share.influence), "accuracy": accuracy}


def _difference(first: Estimate, second: Estimate, independent_posts: float) -> Estimate:
    """Newcombe's interval for two scores of the same posts."""
    scale = np.linalg.norm(first.influence) * np.linalg.norm(second.influence)
    correlation = first.influence @ second.influence / max(scale, 1e-12)
    if correlation > 0:  # It narrows the interval, so a few posts must not prove it.
        correlation *= independent_posts / (independent_posts + 4)

    def margin(one: float, other: float) -> float:
        return np.sqrt(one**2 + other**2 - 2 * correlation * one * other)

    value = first.value - second.value
    low = value - margin(first.value - first.low, second.high - second.value)
    high = value + margin(first.high - first.value, second.value - second.low)
    return Estimate(value, max(low, -1), min(high, 1), first.influence - second.influence)
