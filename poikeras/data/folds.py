"""Dealing groups of examples into the folds of a cross-validation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from poikeras.data.sides import draw_lots


def choose_folds(
    indicators: np.ndarray, groups: Sequence[str], count: int, seed: int
) -> np.ndarray:
    """Each example's fold, from 0. A group stays whole, and each class is spread evenly.

    scikit-learn's splitters take no sets of labels, and refuse classes smaller than the folds.

    Args:
        indicators: [examples, classes], true where the example has the class.
        groups: Each example's group. With fewer groups than `count`, there are fewer folds.
        count: The number of folds.
        seed: Another seed gives other folds.
    """
    numbers, names = pd.factorize(np.array(groups, dtype=object), sort=True)
    strata = np.column_stack([indicators, ~indicators.any(axis=1)])
    held = np.zeros((len(names), strata.shape[1]), np.int32)  # [groups, classes]
    np.add.at(held, numbers, strata)
    sizes, totals = np.bincount(numbers), held.sum(axis=0)
    rarest = np.where(held > 0, totals, np.iinfo(int).max).argmin(axis=1)

    in_folds, fold_sizes = np.zeros((count, strata.shape[1]), int), np.zeros(count, int)
    folds = np.zeros(len(names), int)
    # Rare classes and large groups are the hardest to spread, so they go first.
    for group in np.lexsort([draw_lots(names, seed), -sizes, rarest, totals[rarest]]):
        folds[group] = fold = np.lexsort([fold_sizes, in_folds[:, rarest[group]]])[0]
        in_folds[fold] += held[group]
        fold_sizes[fold] += sizes[group]
    return folds[numbers]
