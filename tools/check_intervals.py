"""Measures how often the 95% intervals hold the truth, on simulated posts.

    python tools/check_intervals.py [--draws 400] [--only scores|shares] [--cases]

It prints the mean and the least coverage in each family of cases, or each case with --cases.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from poikeras.analysis.shares import discounted_confusion
from poikeras.analysis.unmixing import Mixing
from poikeras.scoring.intervals import headline, independent_posts_by_class

# A family, a name, and a function of the number of draws and a seed.
Case = tuple[str, str, Callable[[int, int], dict[str, float]]]

FREQUENCIES = {
    "2 even": np.full(2, 1 / 2),
    "8 even": np.full(8, 1 / 8),
    "2, one rare": np.array([0.95, 0.05]),
    "5, three rare": np.array([0.6, 0.3, 0.05, 0.03, 0.02]),
    "100 even": np.full(100, 1 / 100),
    "300, long tail": 1 / np.arange(1, 301) / np.sum(1 / np.arange(1, 301)),
}
MODELS = ("weak", "fair", "good", "near-perfect", "neglects rare", "favours rare")
GROUP_SIZES = {
    "5 of 40": np.full(5, 40),
    "12 of 10": np.full(12, 10),
    "50 of 20": np.full(50, 20),
    "200 of 2": np.full(200, 2),
    "60, uneven": 120 // np.arange(1, 61),
    "1 of 100, 200 of 1": np.array([100] + [1] * 200),
}


def answer_rates(model: str, frequencies: np.ndarray) -> np.ndarray:
    """The chance of each answer, with a row for each true class."""
    classes = len(frequencies)
    knows = {"useless": 0, "weak": 0.15, "fair": 0.6, "good": 0.9, "near-perfect": 0.99}.get(
        model, 0.7
    )
    knowledge = np.full(classes, knows)
    if model == "neglects rare":
        knowledge = 0.9 * np.sqrt(frequencies / frequencies.max())
    guesses = np.full(classes, 1 / classes) if model == "favours rare" else frequencies
    if model == "never the last":
        knowledge[-1] = 0
        guesses = np.append(frequencies[:-1] / frequencies[:-1].sum(), 0)
    return np.diag(knowledge) + np.outer(1 - knowledge, guesses)


@dataclass(frozen=True)
class Population:
    frequencies: np.ndarray
    rates: np.ndarray
    sizes: np.ndarray  # Of the groups in a sample.
    correlation: float = 0  # Between the outcomes of two posts in a group.
    one_class_a_group: bool = True

    def sample(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The true class, the predicted class and the group of each post."""
        groups = np.repeat(np.arange(len(self.sizes)), self.sizes)
        owners = groups if self.one_class_a_group else np.arange(len(groups))
        truth = rng.choice(len(self.frequencies), len(groups), p=self.frequencies)[owners]
        # A post's luck is its own or its group's. Low luck gives the right answer.
        shared = rng.random(len(groups)) < np.sqrt(self.correlation)
        luck = np.where(shared, rng.random(len(self.sizes))[groups], rng.random(len(groups)))
        answers = (truth[:, None] + np.arange(len(self.rates))) % len(self.rates)
        thresholds = self.rates[truth[:, None], answers].cumsum(axis=1)
        predicted = answers[np.arange(len(truth)), (luck[:, None] < thresholds).argmax(axis=1)]
        return truth, predicted, groups

    def true_scores(self, present: np.ndarray) -> dict[tuple[str, str], float]:
        """Macro F1 is over the `present` classes, as the score that is reported is."""
        joint = self.frequencies[:, None] * self.rates
        f1 = (2 * joint.diagonal() / (joint.sum(axis=0) + joint.sum(axis=1)))[present].mean()
        commonest = self.frequencies[present].max()
        return {
            ("model", "accuracy"): joint.trace(),
            ("model", "macro_f1"): f1,
            ("gain", "accuracy"): joint.trace() - commonest,
            ("gain", "macro_f1"): f1 - 2 * commonest / (1 + commonest) / len(present),
        }


def score_coverage(population: Population, draws: int, seed: int = 0) -> dict[str, float]:
    """Each score's coverage, and the mean width of the model's two intervals."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(draws):
        truth, predicted, groups = population.sample(rng)
        found, row = headline(truth, predicted, groups), {}
        for (system, score), value in population.true_scores(np.unique(truth)).items():
            _, low, high = found[system][score]
            row[f"{system} {score}"] = float(low <= value <= high)
            if system == "model":
                row[f"width {score}"] = high - low
        rows.append(row)
    return pd.DataFrame(rows).mean().to_dict()


def score_cases() -> Iterator[Case]:
    for (classes, frequencies), model in product(FREQUENCIES.items(), MODELS):
        if "even" in classes and "rare" in model:
            continue
        rates = answer_rates(model, frequencies)
        kind = "Many" if len(frequencies) >= 100 else "Rare" if "rare" in classes else "Even"
        for posts in (10, 30, 100, 1000):
            measure = partial(score_coverage, Population(frequencies, rates, np.ones(posts, int)))
            yield f"{kind} classes", f"{classes}; {model}; {posts} posts", measure
    for classes, model, (groups, sizes), (correlation, one_class) in product(
        ("2 even", "8 even", "5, three rare"),
        ("fair", "near-perfect"),
        GROUP_SIZES.items(),
        ((0.05, False), (0.3, True), (1, True), (1, False)),
    ):
        rates = answer_rates(model, FREQUENCIES[classes])
        population = Population(FREQUENCIES[classes], rates, sizes, correlation, one_class)
        case = f"{classes}; {model}; correlation {correlation}; one class a group: {one_class}"
        yield f"Groups: {groups}", case, partial(score_coverage, population)


def share_coverage(
    held_out: Population, shares: np.ndarray, corpus: int, draws: int, seed: int = 0
) -> dict[str, float]:
    """The coverage of the first and of the last class's share, and the intervals' mean width."""
    rng, classes, rows = np.random.default_rng(seed), len(shares), []
    for _ in range(draws):
        truth, predicted, groups = held_out.sample(rng)
        confusion = np.zeros((classes, classes))
        np.add.at(confusion, (truth, predicted), 1)
        worth = independent_posts_by_class(truth, predicted, groups, classes)
        confusion = discounted_confusion({"confusion": confusion, "independent_posts": worth})
        _, low, high = Mixing(confusion).true_shares(
            rng.multinomial(corpus, shares @ held_out.rates)
        )
        covered = (low <= shares) & (shares <= high)
        rows.append({"first": covered[0], "last": covered[-1], "width": np.mean(high - low)})
    return pd.DataFrame(rows).mean().to_dict()


def uneven_shares(classes: int, last: float) -> np.ndarray:
    """The first class has most of what the last one leaves."""
    others = np.arange(classes - 1, 0, -1.0) ** 2
    return np.append(others / others.sum() * (1 - last), last)


def share_cases() -> Iterator[Case]:
    models = ("useless", "weak", "fair", "near-perfect", "never the last")
    for model, classes, last in product(models, (2, 5, 20), (0, 0.03, 0.9)):
        frequencies, shares = np.full(classes, 1 / classes), uneven_shares(classes, last)
        rates, name = answer_rates(model, frequencies), f"{classes} classes, the last {last:.0%}"
        for each, corpus in product((10, 200), (10, 10_000)):
            held_out = Population(frequencies, rates, np.ones(each * classes, int))
            measure = partial(share_coverage, held_out, shares, corpus)
            yield f"Model: {model}", f"{name}; {each} held out a class; corpus {corpus}", measure
        if model in ("fair", "near-perfect"):
            for correlation in (0.3, 1):
                held_out = Population(frequencies, rates, np.full(15 * classes, 10), correlation)
                measure = partial(share_coverage, held_out, shares, 10_000)
                yield "Held out in groups", f"{name}; {model}; correlation {correlation}", measure


def main() -> None:
    kinds = {"scores": score_cases, "shares": share_cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--only", choices=kinds)
    parser.add_argument("--cases", action="store_true")
    options = parser.parse_args()
    for kind in [options.only] if options.only else kinds:
        table = pd.DataFrame(
            {"family": family, "case": case} | measure(options.draws, seed)
            for seed, (family, case, measure) in enumerate(kinds[kind]())
        )
        if options.cases:
            print(table.round(3).to_string(index=False))
        coverage = 100 * table.set_index("family").filter(regex="^(?!width|case)")
        print(f"Coverage of {kind}, in percent, over {len(table)} cases")
        print(coverage.groupby("family", sort=False).agg(["mean", "min"]).round().to_string())


if __name__ == "__main__":
    main()
