"""Which of a run's reports tell how it does on posts that it was not trained on."""

from typing import Any


def held_out_reports(metrics: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By name, with the most trustworthy first. A run that had no labels has none.

    Dev also chose the model, so it comes last. Beside folds, which may hold its posts, it is left
    out, so that no post counts twice.
    """
    names = ("test", "cross_validation" if "cross_validation" in metrics else "dev")
    return {name: metrics[name] for name in names if name in metrics}
