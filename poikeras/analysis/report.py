"""`report.html`: a run's scores and its model card, in one file that holds no post."""

from typing import Any

import numpy as np

from poikeras.analysis import charts
from poikeras.analysis.pages import render
from poikeras.catalog import FUSIONS
from poikeras.metrics import against_majority, by_subset


def render_report(config: dict[str, Any], metrics: dict[str, Any], template: str = "") -> str:
    """Another task gives a `template` of its own, which extends this one."""
    split = "test" if "test" in metrics else "dev"
    training, calibration = metrics.get("training"), metrics.get("calibration")
    return render(
        "report.html",
        source=template,
        config=config,
        settings=config["settings"],
        uses=FUSIONS[config["settings"]["fusion"]],
        metrics=metrics,
        split=split,
        by_subset=by_subset,
        headline=metrics[split].get("against_majority")  # A version 1 run lacks it.
        or against_majority(np.array(metrics[split]["confusion"])),
        curves=charts.learning_curves(training) if training else [],
        reliability=charts.reliability_plot(calibration) if calibration else "",
    )
