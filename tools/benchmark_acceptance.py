"""Measures `predict --max-error` on a run's held-out scores, for one label a post.

The posts are halved by group, many times. One half sets the threshold, and the other checks it.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from poikeras.experiments.results import markdown_table
from poikeras.scoring.error_bound import ErrorCounts, confidence_of


def held_out_posts(run: Path, table: Path, group_column: str) -> pd.DataFrame:
    """The `confidence`, `is_wrong` and `group` of each post that the run scored."""
    predictions = pd.read_csv(run / "predictions.csv", dtype={"id": str, "predicted": str})
    posts = pd.read_csv(table, dtype=str).set_index("id").loc[predictions["id"]]
    scores = predictions.filter(regex="^p_").to_numpy()
    return pd.DataFrame(
        {
            "confidence": confidence_of(scores),
            "is_wrong": predictions["predicted"].to_numpy() != posts["label"].to_numpy(),
            "group": pd.factorize(posts[group_column].fillna(posts.index.to_series()))[0],
        }
    )


def check_one_split(posts: pd.DataFrame, max_error: float, seed: int) -> dict[str, int]:
    groups = np.random.default_rng(seed).permutation(posts["group"].unique())
    sets_threshold = posts["group"].isin(groups[::2])
    calibration, check = posts[sets_threshold], posts[~sets_threshold]
    counts = ErrorCounts.count(*(calibration[name].to_numpy() for name in calibration))
    place = counts.lowest_safe(max_error)
    threshold = np.inf if place is None else counts.thresholds[place]
    accepted = check[check["confidence"] >= threshold]
    return {"posts": len(check), "accepted": len(accepted), "errors": accepted["is_wrong"].sum()}


def summary(posts: pd.DataFrame, max_error: float, splits: int) -> list[str]:
    found = pd.DataFrame([check_one_split(posts, max_error, seed) for seed in range(splits)])
    holds, accepts = found["errors"] <= max_error * found["accepted"], found["accepted"] > 0
    total = found.sum()
    return [
        f"{max_error:g}",
        f"{holds.sum()} of {splits}",
        f"{accepts.sum()} of {splits}",
        f"{total['accepted'] / total['posts']:.1%}",
        f"{total['errors'] / total['accepted']:.1%}" if accepts.any() else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="A run folder.")
    parser.add_argument("table", type=Path, help="Its CSV table, with id and label.")
    parser.add_argument("--group-column", default="place_id")
    parser.add_argument("--max-error", type=float, nargs="+", default=[0.1, 0.2, 0.3])
    parser.add_argument("--splits", type=int, default=100)
    given = parser.parse_args()
    posts = held_out_posts(given.run, given.table, given.group_column)
    print(f"{len(posts):,} posts in {posts['group'].nunique():,} groups.")
    titles = ["Rate", "Bound holds", "Accepts some", "Share accepted", "Error among accepted"]
    rows = [summary(posts, rate, given.splits) for rate in given.max_error]
    print(markdown_table([titles, *rows]))


if __name__ == "__main__":
    main()
