"""Scores a fusion on test posts with one modality hidden, beside a model of the other."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import poikeras
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from poikeras.data.splits import split_posts
from poikeras.experiments.results import markdown_table

# The modality that is hidden, and the fusion that reads only the other.
ALONE = {"text": "image", "image": "text"}


def with_test_hidden(rows: pd.DataFrame, hidden: str) -> pd.DataFrame:
    """Keeps the test posts that have both modalities, and blanks one."""
    test = rows[(rows["split"] == "test") & (rows["text"] != "") & (rows["image"] != "")]
    return pd.concat([rows[rows["split"] != "test"], test.assign(**{hidden: ""})])


def measure(table: pd.DataFrame, fusion: str, preset: str, seed: int) -> list[float]:
    classifier = poikeras.PostClassifier(fusion=fusion, preset=preset, seed=seed, verbose=False)
    metrics = classifier.fit(table).metrics_
    error = metrics["calibration"]["after"]["error"]
    return [metrics["test"]["accuracy"], metrics["test"]["macro_f1"], error]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    rows = split_posts(read_posts(given.data, Layout(), labelled=True), seed=0).posts.rows
    lines = [["Hidden, system", "Accuracy", "Macro F1", "Calibration error"]]
    for hidden, alone in ALONE.items():
        table = with_test_hidden(rows, hidden)
        for fusion in ("gated_xatt", alone):
            runs = [measure(table, fusion, given.preset, seed) for seed in range(given.seeds)]
            means, spreads = 100 * np.mean(runs, axis=0), 100 * np.std(runs, axis=0, ddof=1)
            cells = [
                f"{mean:.1f} ({spread:.1f})" for mean, spread in zip(means, spreads, strict=True)
            ]
            lines.append([f"{hidden}, {fusion}", *cells])
    print(markdown_table(lines))


if __name__ == "__main__":
    main()
