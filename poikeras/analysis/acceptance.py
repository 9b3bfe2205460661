"""Accepting the answers that keep to an error rate, and marking the rest for a person."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.deploy import bulk
from poikeras.deploy.backend import Backend
from poikeras.errors import PoikerasError
from poikeras.scoring.error_bound import SAME_SCORE, ErrorCounts, confidence_of, fewest_posts_for
from poikeras.scoring.held_out import held_out_reports

COLUMNS = ("confidence", "accepted")
SOURCES = {"test": "test", "cross_validation": "cross-validated", "dev": "dev"}
NEARLY_INDEPENDENT = 0.95  # The least part of their number that an older run's posts must be worth.


def accepted_predictions(
    run: Any, chunks: Sequence[bulk.Queries], max_error: float
) -> pd.DataFrame:
    """The table that `predict --max-error` writes, from a `Run` and the queries to put to it."""
    acceptance = Acceptance(run, max_error)
    progress.say(acceptance.describe_threshold())
    table = acceptance.mark(bulk.predictions(run.backend, chunks))
    progress.say(acceptance.describe_marked())
    return table


def require_error_rate(max_error: float) -> None:
    if isinstance(max_error, Real) and 0 < float(max_error) < 1:
        return
    message = "The rate for --max-error must be a number above 0 and below 1."
    if isinstance(max_error, Real) and 1 <= max_error < 100:
        message += f" For {max_error:g}%, give {max_error / 100:g}."
    raise PoikerasError(message)


class Acceptance:
    """Marks a run's predictions, and counts those that it has marked.

    Args:
        run: A `Run`. Its model is not loaded until something is marked.
        max_error: The highest share of the accepted answers that may be wrong.

    Attributes:
        threshold: The least confidence that is accepted. It is infinite if none is.
    """

    def __init__(self, run: Any, max_error: float) -> None:
        require_error_rate(max_error)
        self.run, self.max_error = run, max_error
        self.split, self.counts = _held_out_counts(run.metrics)
        self._place = self.counts.lowest_safe(max_error)
        self.threshold = np.inf if self._place is None else self.counts.thresholds[self._place]
        self._marked: Counter[str] = Counter()
        self._blank_scores: np.ndarray | None = None

    def mark(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Adds `COLUMNS` after the scores. A copied column of such a name becomes `input_NAME`."""
        names = [f"p_{name}" for name in self.run.config["classes"]]
        scores = predictions[names].to_numpy()
        confidence = confidence_of(scores, self.run.config.get("thresholds") or ())
        is_sure = confidence >= self.threshold
        # The held-out posts say nothing of an answer that was given without its photo.
        lacks_photo = np.asarray(predictions.get(bulk.PROBLEM, "") != "")
        is_accepted = is_sure & ~lacks_photo & ~self._is_empty(scores)
        sure, accepted = int(is_sure.sum()), int(is_accepted.sum())
        self._marked.update(posts=len(scores), sure=sure, accepted=accepted)

        table = predictions.rename(columns={name: _free(name, predictions) for name in COLUMNS})
        place = list(table).index(names[-1]) + 1
        table.insert(place, "confidence", confidence.astype(np.float32))
        table.insert(place + 1, "accepted", is_accepted)
        return table

    def describe_threshold(self) -> str:
        """What is guaranteed, or else why nothing is, and what would help."""
        rate = _percent(self.max_error)
        source = f"{self.counts.total:,} {SOURCES[self.split]} answers"
        if self._place is None:
            lines = [f"Nothing is accepted: the run's {source} can't show a rate of {rate}."]
            lines.append(self._advice())
            if lowest := self.counts.lowest_rate(above=self.max_error):
                lines.append(f"The lowest rate that they can show is {lowest:g}.")
            return "\n".join(lines)
        posts, errors = self.counts.posts[self._place], self.counts.errors[self._place]
        lines = [
            f"An answer is accepted if its confidence is at least {self.threshold:g}.",
            f"Of the run's {source}, {posts:,} reach that, and {errors:,} of those are wrong.",
            f"With 95% confidence, at most {rate} of accepted answers are wrong, "
            "if new data is like the held-out data.",
        ]
        if self.split == "dev":
            lines.append("Dev also chose the model, so the true rate may be higher.")
        return "\n".join(lines)

    def describe_marked(self) -> str:
        posts, accepted = self._marked["posts"], self._marked["accepted"]
        message = f"Accepted {accepted:,} of {posts:,} ({accepted / max(posts, 1):.0%})."
        if accepted < posts:
            message += f" That leaves {posts - accepted:,} for a person."
        if held_back := self._marked["sure"] - accepted:
            message += f" Of those, {held_back:,} are sure enough, but are empty or lost a photo."
        return message

    def _advice(self) -> str:
        counts, fewest = self.counts, fewest_posts_for(self.max_error)
        if more := counts.more_posts_needed(self.max_error):
            return f"About {more:,} more held-out labels would, if their answers go like these."
        if counts.total < fewest:
            return f"It takes at least {fewest - counts.total:,} more held-out labels to tell."
        surest = np.searchsorted(counts.posts, fewest)
        return (
            "More held-out labels are unlikely to help, since even the surest answers are wrong "
            f"too often: {counts.errors[surest]:,} of {counts.posts[surest]:,}. "
            "It takes a better model, or more labels to train on."
        )

    def _is_empty(self, scores: np.ndarray) -> np.ndarray:
        """A post that scores as a blank one does has nothing that this model reads."""
        if self._blank_scores is None:
            self._blank_scores = _scores_of_blank(self.run.backend)
        return np.abs(scores - self._blank_scores).max(axis=1) < SAME_SCORE


def _scores_of_blank(backend: Backend) -> np.ndarray:
    return backend(**{name: [b""] for name in backend.inputs})["scores"][0]


def _free(name: str, table: pd.DataFrame) -> str:
    while name in table:
        name = f"input_{name}"
    return name


def _percent(rate: float) -> str:
    return f"{100 * rate:g}%"


def _held_out_counts(metrics: dict[str, Any]) -> tuple[str, ErrorCounts]:
    """Those of the most trustworthy report, with its name."""
    reports = held_out_reports(metrics)
    if not reports:
        raise PoikerasError(
            "The threshold for --max-error comes from held-out scores, and this run has none. "
            "Label some posts, and fit again."
        )
    split, report = next(iter(reports.items()))
    if "errors_by_confidence" in report:
        return split, ErrorCounts.from_json(report["errors_by_confidence"])
    return split, _counts_of_older_run(report, metrics.get("calibration", {}))


def _counts_of_older_run(report: dict[str, Any], calibration: dict[str, Any]) -> ErrorCounts:
    """From its bins of confidence, whose edges were fixed. They don't tell a post's group."""
    bins = calibration.get("after", {}).get("bins", [])[::-1]
    posts = np.cumsum([one["posts"] for one in bins])
    if not bins or posts[-1] != report["posts"] or "micro_f1" in report:
        raise _too_old("how often its whole answers were wrong at each confidence")
    worth = sum(report.get("independent_posts", [])) / report["posts"]
    if worth < NEARLY_INDEPENDENT:
        raise _too_old("which of its held-out posts come in groups")
    edges = [min(int(10 * one["confidence"]), 9) / 10 for one in bins]
    errors = np.cumsum([round(one["posts"] * (1 - one["accuracy"])) for one in bins])
    return ErrorCounts(np.array(edges), posts, errors, posts * worth, groups=posts[-1] * worth)


def _too_old(lacking: str) -> PoikerasError:
    return PoikerasError(
        f"This run is too old for --max-error: it did not record {lacking}. Fit it again."
    )
