"""Putting groups of examples on the sides of a split, so that more examples move few of them.

Each group's lot, a hash of its own content, decides its side. scikit-learn's splitters shuffle
the whole table, so one new row would move every other.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from poikeras.errors import PoikerasError

# Lots are random, so a class's held-out part is kept within these multiples of the share asked for.
# Tighter bounds would apply more often, and then move posts whenever rows are added.
LEAST_MULTIPLE = 0.3
MOST_MULTIPLE = 2.5


class TooSmall(PoikerasError):
    """The class `label` has too few groups to reach every split."""

    label: str


def draw_lots(names: Sequence[str], seed: int) -> np.ndarray:
    """A number from 0 to 1 for each name, which depends on nothing but that name and the seed."""
    digests = (hashlib.sha256(f"{seed} {name}".encode(errors="replace")) for name in names)
    return np.array([int.from_bytes(digest.digest()[:8]) / 2**64 for digest in digests])


def choose_sides(
    labels: np.ndarray, groups: Sequence[str], held_out: dict[str, float], seed: int
) -> np.ndarray:
    """The name of each example's split. A group stays whole, and every class reaches every split.

    Args:
        labels: Each example's class.
        groups: Each example's group, named after something that it keeps when examples are added.
        held_out: The share of each split but "train", which takes the rest.
        seed: Another seed gives another split.
    """
    group_numbers, lots = _group_lots(groups, seed)
    groups_by_class = pd.Series(group_numbers).groupby(np.asarray(labels))
    sides = np.full(len(lots), "", dtype=object)
    # A group may hold several classes, so the class with the fewest groups chooses first.
    for label in groups_by_class.nunique().sort_values(kind="stable").index:
        members, counts = _in_order_of_lots(groups_by_class.get_group(label).to_numpy(), lots)
        sides[members] = _sides_of_class(sides[members], lots[members], counts, held_out)
        if len(set(sides[members])) <= len(held_out):
            error = TooSmall(
                f"the class {label!r} is too small to split into train, "
                f"{', '.join(reversed(held_out))}. It has {counts.sum()} example(s) in "
                f"{len(counts)} group(s)."
            )
            error.label = label
            raise error
    return sides[group_numbers]


def choose_sides_of_sets(
    indicators: np.ndarray, groups: Sequence[str], held_out: dict[str, float], seed: int
) -> np.ndarray:
    """`choose_sides` for examples with several labels, where no label is too rare.

    Every label reaches train. It reaches each other split if it has a group that all of that
    group's labels can spare.

    Args:
        indicators: [examples, classes], true where the example has the label.
        groups: Each example's group, named after something that it keeps when examples are added.
        held_out: The share of each split but "train", which takes the rest.
        seed: Another seed gives another split.
    """
    group_numbers, lots = _group_lots(groups, seed)
    strata = np.column_stack([indicators, ~indicators.any(axis=1)]).astype(bool)
    by_stratum = [_in_order_of_lots(group_numbers[rows], lots) for rows in strata.T if rows.any()]
    by_stratum.sort(key=lambda stratum: len(stratum[0]))

    sides = np.full(len(lots), "", dtype=object)
    holds = np.zeros((len(lots), len(by_stratum)), bool)
    for stratum, (members, counts) in enumerate(by_stratum):
        sides[members] = _sides_of_class(sides[members], lots[members], counts, held_out)
        holds[members, stratum] = True
    # Rarer labels may have placed all of a label's groups before its own turn came.
    preference = np.lexsort([lots, np.bincount(group_numbers)])
    sides[preference] = _with_gaps_filled(sides[preference], holds[preference], list(held_out))
    return sides[group_numbers]


def _group_lots(groups: Sequence[str], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The number of each example's group, and the lot of each group."""
    group_numbers, group_names = pd.factorize(np.array(groups, dtype=object), sort=True)
    return group_numbers, draw_lots(group_names, seed)


def _in_order_of_lots(group_numbers: np.ndarray, lots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct groups of some examples, and how many of those examples each has."""
    members, counts = np.unique(group_numbers, return_counts=True)
    order = np.argsort(lots[members], kind="stable")
    return members[order], counts[order]


def _with_gaps_filled(sides: np.ndarray, holds: np.ndarray, held_out: list[str]) -> np.ndarray:
    """Moves a group to each split that lacks a label, trying the groups in their order.

    `holds` is [groups, labels]. A group is spare if its split has other groups with each of its
    labels. Only train may take one that is not.
    """
    sides = sides.copy()
    group_counts = {split: holds[sides == split].sum(axis=0) for split in ["train", *held_out]}
    for split, counts in group_counts.items():
        for label in np.flatnonzero(counts == 0):
            if counts[label]:  # It came with an earlier label.
                continue
            members = np.flatnonzero(holds[:, label])
            spare = (one for one in members if group_counts[sides[one]][holds[one]].min() > 1)
            group = next(spare, members[0] if split == "train" else None)
            if group is not None:
                group_counts[sides[group]] -= holds[group]
                counts += holds[group]
                sides[group] = split
    return sides


def _sides_of_class(
    sides: np.ndarray, lots: np.ndarray, counts: np.ndarray, held_out: dict[str, float]
) -> np.ndarray:
    """Fills in the blank `sides` of one class's groups, which come in the order of their lots."""
    splits, boundary = [*held_out, "train"], 0.0
    for position, (split, share) in enumerate(held_out.items()):
        boundary += share
        least = LEAST_MULTIPLE * share * counts.sum()
        most = min(MOST_MULTIPLE * share, 0.5) * counts.sum()
        free = np.flatnonzero(sides == "")
        # Each later split that has no group yet needs one of the free ones.
        spare = len(free) - len(set(splits[position + 1 :]) - set(sides))
        held = counts[sides == split].sum()
        for group in free:
            if spare <= 0 or (lots[group] >= boundary and held >= least):
                break
            if held + counts[group] <= most:
                sides[group] = split
                held += counts[group]
                spare -= 1
        if not held and spare > 0:  # Every group is too large.
            sides[free[counts[free].argmin()]] = split
    return np.where(sides == "", "train", sides)
