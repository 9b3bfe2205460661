"""What to look at next in a table: the labels that may be wrong, and the posts to label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.analysis.next_posts import joined_vectors, posts_to_label
from poikeras.analysis.suspects import suspect_labels
from poikeras.cache.features import FeatureCache
from poikeras.catalog import FUSIONS
from poikeras.config.options import COUNT, NotStored
from poikeras.config.posts import PostConfig
from poikeras.data.fingerprints import CANNOT_TELL, Fingerprints, fingerprint
from poikeras.data.label_files import SUSPECT, UNLABELLED, shown_suspects
from poikeras.data.labels import ANSWER_SEPARATOR, label_key
from poikeras.data.layout import Layout
from poikeras.data.posts import Posts, Table, read_keys, require_one_photo, table_frames
from poikeras.data.recognition import Identities, read_labelled, recognise
from poikeras.data.review_files import with_own_columns
from poikeras.data.schema import Schema
from poikeras.data.splits import indicators_of
from poikeras.errors import PoikerasError, listing
from poikeras.inputs.columns import column_named
from poikeras.models.post_model import PostModel
from poikeras.posts.evaluation import SEEN_SPLITS
from poikeras.posts.post_set import TableContent
from poikeras.posts.second_opinion import cross_validated_scores
from poikeras.records.dataset import NO_LABEL, Dataset, photo_keys
from poikeras.runs.folder import FINGERPRINTS
from poikeras.runs.run import Run, read_model
from poikeras.scoring.error_bound import confidence_of
from poikeras.training.rescoring import scores_and_vectors

DEFAULT_COUNT = 50
MOST_UNLABELLED = 20_000  # Are encoded. A few more labels gain nothing from a wider choice.
NO_CLASS = "[]"  # The label of a post that has none of several classes.


@dataclass(frozen=True)
class Reviewed:
    """Some posts of a table, with their labels and scores. Each array has a row for each post.

    Attributes:
        positions: In the table.
        classes: The run's, and then any that only the labels have.
        labels: [posts, classes], true where a post is labelled with a class.
        is_labelled: With several labels, a labelled post may have no class.
        scores: [posts, classes]. They are NaN where no model can judge the post.
        seen_in: The run's split that had the post or a copy of it, or else "".
    """

    positions: np.ndarray
    classes: list[str]
    labels: np.ndarray
    is_labelled: np.ndarray
    scores: np.ndarray
    seen_in: np.ndarray


def review_posts(
    run: Run, table: Table, config: PostConfig, *, labels: Any = (), count: int = DEFAULT_COUNT
) -> pd.DataFrame:
    """The suspect labels, and then the unlabelled posts most worth labelling.

    Args:
        run: A run on posts.
        table: Its posts may have labels or not.
        config: Says how to read the table, and where any encoders from a folder are.
        labels: A file of labels, a DataFrame or a list of them, to go over the table's own.
        count: The most posts to list of each kind.
    """
    COUNT("count", count)
    fusion = FUSIONS[run.config["settings"]["fusion"]]
    if not fusion.inputs:
        raise PoikerasError("This run reads no post, so it can't review any. Use another --fusion.")
    layout = _layout(run, config, labels if isinstance(labels, list | tuple) else [labels])
    model = read_model(run.folder) if run.folder else run.model
    with FeatureCache().scratch() as scratch, (scratch / "spool").open("w+b") as spool:
        posts = read_labelled(table, layout, scratch)
        keys = read_keys(table, layout)
        key_texts = np.array(keys.keys(), object)
        positions = _worth_scoring(posts, key_texts)
        data = _as_dataset(posts.select(positions), run, spool)
        found, sides = _score(run, model, data, posts.select(positions), positions)
    several, is_open = posts.schema.several_labels, ~found.is_labelled & (found.seen_in == "")
    is_open &= np.any([present for _, present in sides], axis=0)
    vectors = joined_vectors(sides)
    picks = posts_to_label(
        found.scores[is_open, : len(data.classes)],
        vectors[is_open],
        vectors[found.is_labelled | np.isin(found.seen_in, SEEN_SPLITS)],
        found.labels[:, : len(data.classes)].sum(axis=0),
        count,
        several=several,
        seed=config.seed,
    )
    found = _with_held_out_scores(found, partial(cross_validated_scores, run, model, table, layout))
    suspects = _suspects(found, shown_suspects(keys, layout), several=several)
    if len(suspects) > count:
        progress.say(f"{len(suspects):,} labels are suspect. A larger --count lists more of them.")
    rows = np.concatenate([suspects[:count], np.flatnonzero(is_open)[picks]])
    listed = _listing(found, rows, run.config.get("thresholds", []), several=several)
    listed.insert(0, "id", posts.rows["id"].to_numpy()[positions[rows]])
    listed["key"] = key_texts[positions[rows]]
    return with_own_columns(listed, table_frames(table, layout)[0], positions[rows])


def _layout(run: Run, config: PostConfig, labels: Sequence[Table]) -> Layout:
    schema = Schema.read(run.config.get("schema"))
    layout = Layout.of(config).for_model(schema, run.config.get("columns"))
    layout = layout.for_fusions([run.config["settings"]["fusion"]])
    return replace(
        layout,
        labels=labels or layout.labels,
        needs_labels=False,
        known_classes=run.config["classes"],
    )


def _worth_scoring(posts: Posts, keys: np.ndarray) -> np.ndarray:
    """The positions of the labelled posts, and of the unlabelled ones outside the test split."""
    is_labelled = (posts.rows["label"] != "").to_numpy()
    unlabelled = np.flatnonzero(~is_labelled & (posts.rows["split"] != "test"))
    if len(unlabelled) > MOST_UNLABELLED:
        progress.say(
            f"The posts to label are chosen from a sample of {MOST_UNLABELLED:,} "
            f"of the {len(unlabelled):,} unlabelled ones."
        )
        # Keys choose the sample, so the next review finds nearly all of it in the cache.
        draws = np.array([fingerprint(key) for key in keys[unlabelled]], np.uint64)
        unlabelled = unlabelled[np.argsort(draws)[:MOST_UNLABELLED]]
    positions = np.union1d(np.flatnonzero(is_labelled), unlabelled)
    if not len(positions):
        raise PoikerasError(f"{posts.source} has no labels, and no posts outside a test split.")
    return positions


def _as_dataset(posts: Posts, run: Run, spool: BinaryIO) -> Dataset:
    for name in FUSIONS[run.config["settings"]["fusion"]].columns:
        column_named(name).require_in(posts)
        if name == "image" and not posts.schema.several_photos:
            require_one_photo(posts, "This run was trained on one photo a post, and takes one.")
    rows = posts.rows[["id", "group"]].assign(label=NO_LABEL).reset_index(drop=True)
    content = TableContent(posts, spool)
    return Dataset(rows=rows, classes=run.config["classes"], splits={}, content=content)


def _score(
    run: Run, model: PostModel, data: Dataset, posts: Posts, positions: np.ndarray
) -> tuple[Reviewed, list[tuple[np.ndarray, np.ndarray]]]:
    """With the run's own model. It gives the vectors of each side too."""
    stored = {name: one for name, one in run.options().items() if not isinstance(one, NotStored)}
    rows = np.arange(len(data))
    config = PostConfig.create(**stored | {"engine": run.engine})
    scores, sides = scores_and_vectors(model, config, data, rows)
    classes, labels = _indicators(posts, data.classes)
    scores = np.pad(scores, [(0, 0), (0, len(classes) - len(data.classes))])
    scores[labels[:, len(data.classes) :].any(axis=1)] = np.nan
    is_labelled = (posts.rows["label"] != "").to_numpy()
    seen_in = _seen_in(run, data, posts)
    return Reviewed(positions, classes, labels, is_labelled, scores, seen_in), sides


def _indicators(posts: Posts, known: list[str]) -> tuple[list[str], np.ndarray]:
    """The `known` classes and any new ones, and which of them each post has."""
    spellings = {label_key(name): name for name in known}
    lists = [
        [spellings.setdefault(label_key(name), name) for name in names if name]
        for names in posts.label_lists()
    ]
    new = sorted(set(spellings.values()) - set(known))
    if new:
        progress.say(f"The run doesn't know the class(es) {listing(new)}. Fit again to add them.")
    return [*known, *new], indicators_of(lists, [*known, *new])


def _seen_in(run: Run, data: Dataset, posts: Posts) -> np.ndarray:
    if FINGERPRINTS not in run.files:
        progress.say(CANNOT_TELL)
    reads, rows = FUSIONS[run.config["settings"]["fusion"]].columns, np.arange(len(data))
    photos = photo_keys(data.digests("image", rows)) if "image" in reads else []
    identities = Identities.of(posts.rows, photos, reads)
    known = Fingerprints.from_bytes(run.files.get(FINGERPRINTS))
    return recognise(identities, data.values("image", rows), known)


def _with_held_out_scores(
    found: Reviewed, cross_validate: Callable[[Sequence[str]], np.ndarray]
) -> Reviewed:
    """The run has learnt the labels that it was trained on, so its scores can't judge those."""
    is_learnt = found.is_labelled & np.isin(found.seen_in, SEEN_SPLITS)
    scores = np.where(is_learnt[:, None], np.nan, found.scores)
    if is_learnt.any() and found.labels.any(axis=0).sum() > 1:
        scores[is_learnt] = cross_validate(found.classes)[found.positions[is_learnt]]
    return replace(found, scores=scores)


def _suspects(found: Reviewed, shown: np.ndarray, *, several: bool) -> np.ndarray:
    """Their rows in `found`, less those at the positions in the table that were `shown` before."""
    judged = np.flatnonzero(found.is_labelled & ~np.isnan(found.scores).any(axis=1))
    suspects = judged[suspect_labels(found.scores[judged], found.labels[judged], several=several)]
    return suspects[~np.isin(found.positions[suspects], shown)]


def _listing(
    found: Reviewed, rows: np.ndarray, thresholds: Sequence[float], *, several: bool
) -> pd.DataFrame:
    names, scores = np.array(found.classes, object), found.scores[rows]
    if several:
        thresholds = [*thresholds, *[0.5] * (len(names) - len(thresholds))]
    answers = scores >= thresholds if several else scores.argmax(axis=1, keepdims=True)
    is_labelled = found.is_labelled[rows]
    labels = [ANSWER_SEPARATOR.join(names[own]) or NO_CLASS for own in found.labels[rows]]
    columns = {
        "reason": np.where(is_labelled, SUSPECT, UNLABELLED),
        "label": np.where(is_labelled, labels, ""),
        "predicted": [ANSWER_SEPARATOR.join(names[own]) or NO_CLASS for own in answers],
    }
    confidence = confidence_of(scores, thresholds).round(3)
    return pd.DataFrame(columns, dtype=object).assign(confidence=confidence)
