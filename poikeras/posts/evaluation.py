"""Scoring a run on labelled posts, with those that it has seen set apart."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from poikeras import progress
from poikeras.analysis import gallery
from poikeras.analysis.display import print_classes, print_scores
from poikeras.catalog import FUSIONS
from poikeras.config.posts import PostConfig
from poikeras.data.fingerprints import Fingerprints
from poikeras.data.labelling import label_texts
from poikeras.data.layout import SPLITS, Layout
from poikeras.data.posts import Posts, Table
from poikeras.data.recognition import Identities, read_labelled, recognise
from poikeras.data.schema import Schema
from poikeras.deploy.bulk import ask, class_numbers
from poikeras.errors import PoikerasError, require_choice
from poikeras.posts.queries import PostQueries
from poikeras.runs.folder import FINGERPRINTS
from poikeras.runs.run import Run
from poikeras.scoring.held_out import how_scored, shown_reports
from poikeras.scoring.targets import TARGETS, Target

SEEN_SPLITS = ("train", "dev")  # The model was fitted to the one, and chosen by the other.


@dataclass(frozen=True)
class Evaluation:
    """Labelled posts with their scores. Each array has a row for each post."""

    posts: Posts
    identities: Identities
    run: Run
    truth: np.ndarray
    scores: np.ndarray
    predicted: np.ndarray
    has_image: np.ndarray
    seen_in: np.ndarray  # One of `SEEN_SPLITS`, or "" for a post that the run has not seen.

    @property
    def target(self) -> Target:
        return TARGETS[self.run.config["settings"].get("target", PostConfig.target)]

    def report(self, keep: np.ndarray) -> dict[str, Any]:
        identities = self.identities.select(keep)
        return self.target.report(
            self.truth[keep],
            self.scores[keep],
            self.run.config["classes"],
            has_image=self.has_image[keep],
            thresholds=self.run.config.get("thresholds", []),
            has_text=identities.has_text(),
            groups=identities.groups(),
        )

    def write_mistakes(self, path: Path) -> None:
        """A private page of the most confident mistakes, among the posts not trained on."""
        keep = self.seen_in != "train"
        classes, scores = self.run.config["classes"], self.scores[keep]
        has_class = self.target.indicators(self.truth[keep], len(classes))
        # With several labels, it is that of the score which is furthest from the truth.
        wrongness = np.abs(scores - has_class) if self.truth.ndim == 2 else scores
        truth = label_texts(self.truth[keep], classes)
        page = gallery.mistakes(
            self.posts.select(keep), truth, self.predicted[keep], wrongness.max(axis=1)
        )
        gallery.write_private(path, page)


def evaluate_posts(
    run: Run,
    table: Table,
    config: PostConfig,
    split: str | None = None,
    mistakes: Path | None = None,
) -> Evaluation:
    """Of the labelled rows, or of those that the table gives this `split`."""
    if split:
        require_choice("split", split, SPLITS)
    if mistakes:
        gallery.check_destination(mistakes)
    schema = Schema.read(run.config.get("schema"))
    layout = Layout.of(config).for_model(schema, run.config.get("columns"))
    with TemporaryDirectory() as scratch:
        layout = layout.for_fusions([run.config["settings"]["fusion"]])
        posts = read_labelled(table, layout, Path(scratch))
        posts = posts.select(posts.rows["split"] == split) if split else posts
        labelled = posts.select(posts.rows["label"] != "")
        if not len(labelled):
            raise PoikerasError(
                f"{posts.source} has no labelled {split + ' ' if split else ''}posts."
            )
        if len(labelled) < len(posts):
            progress.say(f"Skipped {len(posts) - len(labelled):,} row(s) with a blank label.")
        found = _score(run, labelled)
        if mistakes:
            found.write_mistakes(mistakes)
            progress.say(f"The worst mistakes are in {mistakes}, which shows people's posts.")
    return found


def _score(run: Run, posts: Posts) -> Evaluation:
    known = Fingerprints.from_bytes(run.files.get(FINGERPRINTS))
    fusion = FUSIONS[run.config["settings"]["fusion"]]
    truth = _truth(posts, run.config["classes"])
    queries = PostQueries(run.backend, posts)
    (outputs,) = ask(run.backend, [queries], queries.outputs)
    from poikeras.records import dataset  # The backend has started TensorFlow in its own way.

    cells = posts.rows.get(fusion.visual_column, posts.rows["image"])
    has_image = np.array([bool(cell) for cell in cells])
    if queries.photo_count:
        has_image &= queries.reader.has_photo()
    batches = dataset.in_lists(queries.reader.read(range(len(posts))))
    photos = (key for some in batches for key in dataset.photo_keys(dataset.digests_of(some)))
    identities = Identities.of(posts.rows, photos, fusion.columns)
    splits = recognise(identities, queries.reader.read(range(len(posts))), known)
    seen_in = np.where(np.isin(splits, SEEN_SPLITS), splits, "")
    predicted = np.array([answer.decode() for answer in outputs["label"]], object)
    return Evaluation(
        posts, identities, run, truth, outputs["scores"], predicted, has_image, seen_in
    )


def _truth(posts: Posts, classes: list[str]) -> np.ndarray:
    lists = posts.label_lists()
    owners = np.repeat(np.arange(len(lists)), [len(names) for names in lists])
    names = [name for some in lists for name in some]
    numbers = class_numbers(names, classes, lambda at: posts.where(owners[at])).astype(int)
    if not posts.schema.several_labels:
        return numbers
    indicators = np.zeros((len(lists), len(classes)), bool)
    indicators[owners, numbers] = True
    return indicators


def reports_by_split(*arguments: Any) -> dict[str, dict[str, Any]]:
    """It takes the arguments of `evaluate_posts`.

    A post counts for the earlier of the table's split and the one that the run had it in.
    Posts with neither are `all` in a table without splits, and `other` in one with some.
    """
    found = evaluate_posts(*arguments)
    given = found.posts.rows["split"].to_numpy()
    reports, left = {}, np.ones(len(given), bool)
    for name in SPLITS:
        keep = left & ((given == name) | (found.seen_in == name))
        left &= ~keep
        if keep.any():
            reports[name] = found.report(keep)
    if left.any():
        reports["other" if any(given) else "all"] = found.report(left)
    return reports


def print_training(metrics: dict[str, Any]) -> None:
    if reports := shown_reports(metrics):
        print_scores(reports)
    if line := how_scored(metrics):
        print(line)


def print_evaluation(reports: dict[str, Any]) -> None:
    if len(reports) > 1 and "all" in reports:
        reports["unseen"] = reports.pop("all")
    print_scores(reports)
    last = list(reports)[-1]
    if len(reports) > 1:
        print(f"Each class, for {last}:")
    print_classes(reports[last])
    if "train" in reports:
        print("Scores on train don't tell how the run does on new posts.")
