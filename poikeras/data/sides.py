"""Putting groups of examples on the sides of a split, so that more examples move few of them.

Each group draws a lot from its own content, and the lot decides its side. scikit-learn's splitters
shuffle the whole table, so one new row would move every other.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from poikeras.errors import PoikerasError

# Lots are chance, so a class's part of a held-out split is kept within these multiples of its due.
# Tighter bounds would apply more often, and then move posts whenever rows are added.
LEAST, MOST = 0.3, 2.5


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
    """Each example's split: one of `held_out`, which gives their shares, or else "train".

    `groups` names each example's group, after something that it keeps when examples are added.
    A group stays whole, and every class reaches every split.
    """
    group_numbers, group_names = pd.factorize(np.array(groups, dtype=object), sort=True)
    class_numbers, classes = pd.factorize(labels, sort=True)
    sizes = sparse.coo_array((np.ones(len(labels)), (group_numbers, class_numbers))).tocsc()
    lots = draw_lots(group_names, seed)
    sides = np.full(len(lots), "", dtype=object)
    # A group may hold several classes, so the class with the fewest groups chooses first.
    for number in np.argsort(np.diff(sizes.indptr), kind="stable"):
        span = slice(*sizes.indptr[number : number + 2])
        order = np.argsort(lots[sizes.indices[span]], kind="stable")
        members, counts = sizes.indices[span][order], sizes.data[span][order]
        sides[members] = _sides_of_class(sides[members], lots[members], counts, held_out)
        if len(set(sides[members])) <= len(held_out):
            error = TooSmall(
                f"the class {classes[number]!r} is too small to split into train, "
                f"{', '.join(reversed(held_out))}. It has {int(counts.sum())} example(s) in "
                f"{len(counts)} group(s)."
            )
            error.label = classes[number]
            raise error
    return sides[group_numbers]


def _sides_of_class(
    sides: np.ndarray, lots: np.ndarray, counts: np.ndarray, held_out: dict[str, float]
) -> np.ndarray:
    """Fills in the blank `sides` of one class's groups, which come in the order of their lots."""
    splits, boundary = [*held_out, "train"], 0.0
    for position, (split, share) in enumerate(held_out.items()):
        boundary += share
        least = LEAST * share * counts.sum()
        most = min(MOST * share, 0.5) * counts.sum()
        free = np.flatnonzero(sides == "")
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
