"""Which of a run's reports tell how it does on posts that it was not trained on."""

from typing import Any


def held_out_reports(metrics: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By name, with the most trustworthy first. A run that had no labels has none.

    Dev also chose the model, so it comes last. Beside folds, which may hold its posts, it is left
    out, so that no post counts twice.
    """
    names = ("test", "cross_validation" if "cross_validation" in metrics else "dev")
    return {name: metrics[name] for name in names if name in metrics}


def shown_reports(metrics: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """All of them, by their titles, with the most trustworthy last."""
    names = ("dev", "cross_validation", "test")
    return {name.replace("_", "-"): metrics[name] for name in names if name in metrics}


def how_scored(metrics: dict[str, Any]) -> str:
    """A sentence for a run that was not scored on a plain dev and test split."""
    if "cross_validation" in metrics:
        caveat = " Posts that `review` asks for are hard ones, so the score may run low."
        return (
            f"Cross-validation scored each training post by a model of the other "
            f"{metrics['folds'] - 1} fold(s). The final model learnt from all of them."
        ) + (caveat if metrics.get("has_reviewed_labels") else "")
    if not shown_reports(metrics):
        return (
            "There were too few labels to hold any out, so this run has no scores, and its "
            "probabilities are not calibrated."
        )
    return ""
