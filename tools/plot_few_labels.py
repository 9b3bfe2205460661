"""Draws score against labels, from the file that benchmark_few_labels.py wrote."""

import argparse

import pandas as pd
from matplotlib.figure import Figure

LINES = {
    "descriptions": ("poikeras, with --classes poi", "#1f5fbf", "o"),
    "labels alone": ("poikeras, labels alone", "#6aa5e8", "o"),
    "logistic regression": ("Logistic regression on its features", "#777777", "s"),
    "setfit": ("SetFit, text alone", "#e07b1a", "D"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results")
    parser.add_argument("picture")
    given = parser.parse_args()
    results = pd.read_csv(given.results)
    figure = Figure(figsize=(6.4, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for system, (title, colour, marker) in LINES.items():
        scores = results[results["system"] == system].groupby("labels")["score"]
        mean = scores.mean()
        if mean.empty:
            continue
        axes.errorbar(
            mean.index,
            mean,
            scores.std().fillna(0),
            label=title,
            color=colour,
            marker=marker,
            capsize=3,
        )
    axes.set_xscale("symlog", linthresh=5, linscale=0.4)
    ticks = sorted(set(results["labels"][results["system"].isin(LINES)]))
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.minorticks_off()
    axes.set(xlabel="Labels a class", ylabel="Test macro F1", xlim=(-1, 1.3 * ticks[-1]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(given.picture)


if __name__ == "__main__":
    main()
