"""95% intervals of accuracy and F1, for posts that may come in groups.

Each score is made of success rates. A rate gets a binomial interval, at the number of independent
trials that its grouped trials are worth. Sums and differences of rates combine those intervals'
margins (the method of variance estimates recovery). Resampling would not do: it can't draw a
mistake that it hasn't seen. `tools/check_intervals.py` measures the coverage.

Throughout, `truth` and `predicted` have each post's true and predicted class, as a number, and
`groups` has a value for each post that is the same for posts which are not independent. Where
posts have sets of labels, `truth` and `predicted` are bool [posts, labels].
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

TAIL = 0.025
# Each end of a rate's interval is a beta quantile, with one more trial of which this part goes
# against that end. 1 is Clopper and Pearson's interval, which is too wide, and 0.5 is Jeffreys'.
PRIOR_WEIGHT = 0.75
DIGITS = 6  # Rounding hides the order in which the groups were summed.


@dataclass(frozen=True)
class Estimate:
    """A score. `low` and `high` allow for chance, and `too_low_by` and `too_high_by` for bias."""

    value: float
    low: float
    high: float
    influence: np.ndarray  # How far each group moves the value.
    too_low_by: float = 0
    too_high_by: float = 0

    def as_list(self, least: float) -> list[float]:
        """The value and its interval, within the scores that are possible."""
        ends = [self.low - self.too_high_by, self.high + self.too_low_by]
        low, high = np.clip(ends, least, 1).round(DIGITS)
        return [float(self.value), float(min(low, self.value)), float(max(high, self.value))]


class Rates:
    """The success rate of each kind of trial. Kinds are numbered from 0, with no gap.

    So are groups, unless some have no trial. Then `group_count` says how many there are.
    """

    def __init__(
        self, successes: np.ndarray, kinds: np.ndarray, groups: np.ndarray, group_count: int = 0
    ) -> None:
        self.group_count = group_count
        self.trials = np.bincount(kinds)
        self.values = np.bincount(kinds, successes) / self.trials

        # A cell holds the trials of one kind in one group.
        cells, cell_of_trial = np.unique(groups * len(self.trials) + kinds, return_inverse=True)
        self.cell_groups, self.cell_kinds = np.divmod(cells, len(self.trials))
        self.cell_trials = np.bincount(cell_of_trial)
        self.cell_successes = np.bincount(cell_of_trial, successes)
        self.cell_surplus = self.cell_successes - self.cell_trials * self.values[self.cell_kinds]
        self.independent_trials = self.trials / self._design_effects(groups)

    def influence(self, weights: np.ndarray) -> np.ndarray:
        """How far each cell moves a weighted sum of the rates."""
        return self.cell_surplus * (weights / self.trials)[self.cell_kinds]

    def sum_by_group(self, by_cell: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell_groups, by_cell, minlength=self.group_count)

    def _design_effects(self, groups: np.ndarray) -> np.ndarray:
        """The factor by which the groups raise each rate's variance.

        It lies between 1 and the size of a typical trial's group, which it reaches when a group's
        trials all end alike. Each of two measures starts from there, with the weight of one unit
        of variance, so it takes mixed outcomes to bring them down.
        """
        worst = self._sum_by_kind(self.cell_trials**2) / self.trials
        variance = self.values * (1 - self.values)

        # One measure is the variation between groups. A large group hides part of its surplus,
        # since it pulls the rate towards its own.
        others = np.maximum(1 - self.cell_trials / self.trials[self.cell_kinds], 1e-9)
        between = self._sum_by_kind((self.cell_surplus / others) ** 2)
        # A few groups can agree by chance, so half a group whose trials end alike is added.
        between += variance * worst**2 / 2
        by_between = (between + worst) / (self.trials * variance + 1)

        # The other is the lack of variation within groups, which the small ones show too.
        cell_rates = self.cell_successes / self.cell_trials
        within = self._sum_by_kind(self.cell_successes * (1 - cell_rates))
        correlation = 1 - within / (self._sum_by_kind(self.cell_trials - 1) * variance + 1)
        by_within = 1 + (worst - 1) * np.maximum(correlation, 0)
        measured = np.maximum(by_between, by_within)

        # Few groups measure a variance poorly, as in Student's t.
        sizes = np.bincount(groups)
        freedom = max(sizes.sum() ** 2 / (sizes**2).sum() - 1, 0.5)
        allowance = (special.stdtrit(freedom, TAIL) / special.ndtri(TAIL)) ** 2
        return np.minimum(measured * allowance, worst)

    def _sum_by_kind(self, by_cell: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell_kinds, by_cell)


def model_intervals(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> dict[str, list[float]]:
    """The low and the high end of the interval, for `macro_f1` and for `accuracy`."""
    model, _ = _model_scores(truth, predicted, _numbered(groups))
    return {name: estimate.as_list(least=0)[1:] for name, estimate in model.items()}


def headline(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> dict[str, dict[str, list[float]]]:
    """The scores of the model, of always giving the commonest class, and their difference.

    Each is a value and the ends of its interval.
    """
    groups = _numbered(groups)
    model, independent_posts = _model_scores(truth, predicted, groups)
    return _compared(model, _majority_scores(truth, groups), independent_posts)


def label_set_intervals(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> dict[str, list[float]]:
    """The ends of the interval, for `macro_f1`, `micro_f1` and `accuracy`, the exact matches."""
    model, _ = _label_set_scores(truth, predicted, _numbered(groups))
    return {name: estimate.as_list(least=0)[1:] for name, estimate in model.items()}


def label_set_headline(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> dict[str, dict[str, list[float]]]:
    """`headline` for sets of labels. For each score, `majority` is the best fixed answer."""
    groups = _numbered(groups)
    model, independent_posts = _label_set_scores(truth, predicted, groups)
    return _compared(model, _fixed_answer_scores(truth, groups), independent_posts)


def _compared(
    model: dict[str, Estimate], majority: dict[str, Estimate], independent_posts: float
) -> dict[str, dict[str, list[float]]]:
    gain = {name: _difference(model[name], majority[name], independent_posts) for name in model}
    systems = [("model", model, 0), ("majority", majority, 0), ("gain", gain, -1)]
    return {
        system: {name: estimate.as_list(least) for name, estimate in scores.items()}
        for system, scores, least in systems
    }


def independent_posts_by_class(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, classes: int
) -> list[float]:
    """How many independent posts would tell as much about the recall of each of the `classes`."""
    recalls = Rates(truth == predicted, _numbered(truth), _numbered(groups))
    posts = np.zeros(classes)
    posts[np.unique(truth)] = recalls.independent_trials
    return posts.round(DIGITS).tolist()


def binomial_interval(
    rate: np.ndarray | float, trials: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The interval's two ends, for a success `rate` in `trials`, which need not be whole."""
    successes, failures = rate * trials, (1 - rate) * trials
    low = special.betaincinv(successes + 1 - PRIOR_WEIGHT, failures + PRIOR_WEIGHT, TAIL)
    high = special.betaincinv(successes + PRIOR_WEIGHT, failures + 1 - PRIOR_WEIGHT, 1 - TAIL)
    return np.minimum(low, rate), np.maximum(high, rate)


def _numbered(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _length(vector: np.ndarray) -> float:
    return float(np.linalg.norm(vector))


def _model_scores(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> tuple[dict[str, Estimate], float]:
    """The model's scores, and the number of independent posts behind its accuracy."""
    accuracy, independent_posts = _success_rate(truth == predicted, groups)
    macro_f1 = _macro_f1(truth, predicted, groups, independent_posts)
    return {"macro_f1": macro_f1, "accuracy": accuracy}, independent_posts


def _success_rate(successes: np.ndarray, groups: np.ndarray) -> tuple[Estimate, float]:
    """The share of the posts that succeed, and the number of independent posts they are worth."""
    rates = Rates(successes, np.zeros_like(groups), groups)
    value, posts = rates.values[0], rates.independent_trials[0]
    low, high = binomial_interval(value, posts)
    return Estimate(value, float(low), float(high), rates.influence(np.ones(1))), posts


def _f1(overlap: np.ndarray | float) -> np.ndarray:
    """F1 from the overlap: the share that is right, of the posts that have or are given a class."""
    return np.divide(2 * overlap, 1 + overlap)


def _macro_f1(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, independent_posts: float
) -> Estimate:
    # A post is a trial of its class. A mistake is also a failed trial of the class that it got.
    right = truth == predicted
    false_positives = ~right & np.isin(predicted, truth)
    overlaps = Rates(
        successes=np.concatenate([right, right[false_positives]]),
        kinds=_numbered(np.concatenate([truth, predicted[false_positives]])),
        groups=np.concatenate([groups, groups[false_positives]]),
    )
    return _mean_f1(overlaps, np.bincount(_numbered(truth)) == 1, independent_posts)


def _mean_f1(overlaps: Rates, has_one_post: np.ndarray, independent_posts: float) -> Estimate:
    f1 = _f1(overlaps.values)
    lows, highs = map(_f1, binomial_interval(overlaps.values, overlaps.independent_trials))

    # The classes' scores move together, since they share mistakes and groups.
    by_cell = overlaps.influence(2 / (1 + overlaps.values) ** 2 / len(f1))
    by_group = overlaps.sum_by_group(by_cell)
    widening = max(_length(by_group) / max(_length(by_cell), 1e-12), 1)
    low = f1.mean() - widening * _length(f1 - lows) / len(f1)
    high = f1.mean() + widening * _length(highs - f1) / len(f1)

    # With few mistakes that can't be measured, so the interval is never inside a binomial one.
    binomial_low, binomial_high = binomial_interval(f1.mean(), independent_posts)
    low, high = min(low, float(binomial_low)), max(high, float(binomial_high))
    biases = _f1_shortfall(overlaps), _f1_excess(overlaps, has_one_post)
    return Estimate(f1.mean(), low, high, by_group, *biases)


def _f1_excess(overlaps: Rates, has_one_post: np.ndarray) -> float:
    """A class with one post may be there by luck, which flatters its precision.

    This is what macro F1 would lose if such classes were half as common as they seem.
    """
    halved = overlaps.values / (2 - overlaps.values)
    return np.mean(has_one_post * (_f1(overlaps.values) - _f1(halved)))


def _f1_shortfall(overlaps: Rates) -> float:
    """F1 runs low in a class of few posts, and averaging over many such classes doesn't help.

    This is the second-order term of its Taylor series. A class's overlap is drawn towards the
    average by one trial, since one post can't show a variance.
    """
    trials = overlaps.independent_trials
    overlap = (overlaps.values * trials + overlaps.values.mean()) / (trials + 1)
    variance = overlap * (1 - overlap) / trials
    return np.mean(2 * variance / (1 + overlap) ** 3)


def _majority_scores(truth: np.ndarray, groups: np.ndarray) -> dict[str, Estimate]:
    """Both scores follow from the commonest class's share, since every other class scores 0."""
    classes, counts = np.unique(truth, return_counts=True)
    share, posts = _success_rate(truth == classes[counts.argmax()], groups)
    # The largest of several like shares runs high: they may all be equal.
    shares = counts / len(truth)
    level = shares[binomial_interval(shares, posts)[1] >= share.value].mean()

    def estimate(value: float, low: float, high: float, level: float) -> Estimate:
        return Estimate(value, low, high, share.influence, too_high_by=value - level)

    accuracy = np.array([share.value, share.low, share.high, level])
    return {"macro_f1": estimate(*_f1(accuracy) / len(classes)), "accuracy": estimate(*accuracy)}


def _label_set_scores(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> tuple[dict[str, Estimate], float]:
    """The scores, and the number of independent posts behind the exact matches."""
    accuracy, independent_posts = _success_rate((truth == predicted).all(axis=1), groups)
    return {
        "macro_f1": _label_set_macro_f1(truth, predicted, groups),
        "micro_f1": _micro_f1(truth, predicted, groups),
        "accuracy": accuracy,
    }, independent_posts


def _label_overlaps(
    truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, *, pooled: bool
) -> Rates:
    """A post is a trial of each label that it has or is given. `pooled` makes them one kind."""
    posts, labels = np.nonzero(truth | predicted)
    kinds = np.zeros_like(labels) if pooled else labels
    return Rates((truth & predicted)[posts, labels], kinds, groups[posts], groups.max() + 1)


def _without_trials(groups: np.ndarray) -> Estimate:
    return Estimate(0, 0, 1, np.zeros(groups.max() + 1))


def _micro_f1(truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> Estimate:
    if not (truth | predicted).any():
        return _without_trials(groups)
    overlap = _label_overlaps(truth, predicted, groups, pooled=True)
    low, high = map(_f1, binomial_interval(overlap.values, overlap.independent_trials))
    by_group = overlap.sum_by_group(overlap.influence(2 / (1 + overlap.values) ** 2))
    return Estimate(_f1(overlap.values)[0], low[0], high[0], by_group)


def _label_set_macro_f1(truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> Estimate:
    present = truth.any(axis=0)
    if not present.any():
        return _without_trials(groups)
    truth, predicted = truth[:, present], predicted[:, present]
    overlaps = _label_overlaps(truth, predicted, groups, pooled=False)
    trials = _label_overlaps(truth, predicted, groups, pooled=True).independent_trials[0]
    return _mean_f1(overlaps, truth.sum(axis=0) == 1, trials)


def _fixed_answer_scores(truth: np.ndarray, groups: np.ndarray) -> dict[str, Estimate]:
    """Macro F1 is best with every label, micro F1 with the commonest few, and exact matches with
    the commonest set."""
    counts = truth.sum(axis=0)
    ranked = np.sort(counts)[::-1]
    given = len(truth) * np.arange(1, len(counts) + 1)
    least_count = ranked[np.argmax(ranked.cumsum() / (given + counts.sum()))]
    commonest_few = np.broadcast_to(counts >= least_count, truth.shape)
    _, set_numbers = np.unique(np.packbits(truth, axis=1), axis=0, return_inverse=True)
    return {
        "macro_f1": _label_set_macro_f1(truth, np.ones_like(truth), groups),
        "micro_f1": _micro_f1(truth, commonest_few, groups),
        "accuracy": _majority_scores(set_numbers.ravel(), groups)["accuracy"],
    }


def _difference(first: Estimate, second: Estimate, independent_posts: float) -> Estimate:
    """Newcombe's interval for two scores of the same posts."""
    scale = _length(first.influence) * _length(second.influence)
    correlation = first.influence @ second.influence / max(scale, 1e-12)
    if correlation > 0:  # It narrows the interval, so a few posts must not prove it.
        correlation *= independent_posts / (independent_posts + 4)

    def margin(one: float, other: float) -> float:
        return np.sqrt(one**2 + other**2 - 2 * correlation * one * other)

    value = first.value - second.value
    low = value - margin(first.value - first.low, second.high - second.value)
    high = value + margin(first.high - first.value, second.value - second.low)
    return Estimate(
        value,
        low,
        high,
        first.influence - second.influence,
        too_low_by=first.too_low_by + second.too_high_by,
        too_high_by=first.too_high_by + second.too_low_by,
    )
