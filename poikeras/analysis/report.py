"""`report.html`: a run's scores and its model card, in one file that holds no post."""

from typing import Any

import numpy as np

from poikeras.analysis import charts
from poikeras.analysis.pages import render
from poikeras.catalog import FUSIONS
from poikeras.config.posts import used_encoders
from poikeras.scoring.held_out import how_scored, shown_reports
from poikeras.scoring.metrics import by_subset, updated

MATRIX_CLASSES = 20  # With more, the page lists the commonest confusions in place of the matrix.
LISTED_CONFUSIONS = 20


def render_report(config: dict[str, Any], metrics: dict[str, Any], template: str = "") -> str:
    """Another task gives a `template` of its own, which extends this one."""
    reports: dict[str, Any] = {name: updated(one) for name, one in shown_reports(metrics).items()}
    split = next(reversed(reports), "dev")
    training, calibration = metrics.get("training"), metrics.get("calibration")
    classes, fusion = config["classes"], config["settings"]["fusion"]
    several_labels = "micro_f1" in reports.get(split, {})
    confusion = reports[split]["confusion"] if reports and not several_labels else [[0]]
    outcome = "Has the label" if several_labels else "Right"
    return render(
        "report.html",
        source=template,
        config=config,
        settings=config["settings"],
        reads=FUSIONS[fusion].columns,
        encoders=used_encoders(fusion),
        metrics=metrics | reports,
        split=split,
        splits=list(reports),
        how_scored=how_scored(metrics),
        fitted_on="out-of-fold scores" if "folds" in metrics else "dev",
        by_subset=by_subset,
        knows_groups="intervals" in shown_reports(metrics).get(split, {}),
        several_labels=several_labels,
        few_classes=len(classes) <= MATRIX_CLASSES,
        confusions=_commonest_confusions(np.array(confusion), classes),
        curves=charts.learning_curves(training) if training and _has_dev(training) else [],
        reliability=charts.reliability_plot(calibration, outcome) if calibration else "",
    )


def _has_dev(training: dict[str, Any]) -> bool:
    return "dev_loss" in training["epochs"][0]


def _commonest_confusions(confusion: np.ndarray, classes: list[str]) -> list[dict[str, Any]]:
    """`share` is of the true class's posts."""
    cells = np.argwhere(confusion)
    mistakes = cells[cells[:, 0] != cells[:, 1]]
    order = np.argsort(-confusion[tuple(mistakes.T)], kind="stable")
    return [
        {
            "truth": classes[truth],
            "predicted": classes[predicted],
            "posts": confusion[truth, predicted],
            "share": confusion[truth, predicted] / confusion[truth].sum(),
        }
        for truth, predicted in mistakes[order[:LISTED_CONFUSIONS]]
    ]
