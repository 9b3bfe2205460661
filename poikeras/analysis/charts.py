"""The report's plots, as SVG pictures."""

import io
from typing import Any

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from poikeras.analysis.pages import data_url

BLUE, GREY = "#2b66c2", "#8a94a3"


def learning_curves(training: dict[str, Any]) -> list[str]:
    """Plots of the loss and of macro F1, from the `epochs` and `best_epoch` of `training`."""
    epochs = range(1, len(training["epochs"]) + 1)
    pictures = []
    for title, factor, lines in (
        ("Loss", 1, [("loss", "train", GREY), ("dev_loss", "dev", BLUE)]),
        ("Macro F1", 100, [("dev_macro_f1", "dev", BLUE)]),
    ):
        figure, axes = _axes("Epoch", title)
        for key, label, colour in lines:
            values = [factor * row[key] for row in training["epochs"]]
            axes.plot(epochs, values, ".-", color=colour, label=label)
        axes.axvline(training["best_epoch"], color="0.3", ls=":", label="kept")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        pictures.append(_svg(figure, axes))
    return pictures


def reliability_plot(calibration: dict[str, Any], outcome: str = "Right") -> str:
    """How often the `outcome` holds, by its probability. A dot's area shows its number of posts."""
    figure, axes = _axes("Stated probability, %", f"{outcome}, %")
    axes.plot([0, 100], [0, 100], color="0.3", ls=":", lw=1)
    for stage, colour in (("before", GREY), ("after", BLUE)):
        if stage in calibration:
            bins = pd.DataFrame(calibration[stage]["bins"])
            stated, right = 100 * bins["confidence"], 100 * bins["accuracy"]
            label = f"{stage} scaling" if "before" in calibration else "this model"
            axes.plot(stated, right, color=colour, label=label)
            axes.scatter(stated, right, 4 + 200 * bins["posts"] / bins["posts"].sum(), colour)
    return _svg(figure, axes)


def _axes(x_label: str, y_label: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(4, 2.9))
    axes = figure.add_axes((0.2, 0.16, 0.76, 0.81), xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _svg(figure: Figure, axes: Any) -> str:
    axes.legend(frameon=False)
    with rc_context({"svg.hashsalt": ""}):  # The same scores give the same bytes.
        figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return data_url("svg+xml", file.getvalue())
