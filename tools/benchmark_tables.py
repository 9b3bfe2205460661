"""Cross-validates `default` on a table of several texts, photos or labels, beside a peer.

The peer is what an expert would write on the same frozen encoders: the texts joined, the photos'
vectors averaged, the metadata scaled, and logistic regression. With several labels it has one for
each, with a tuned threshold. It chooses by an inner cross-validation, and then learns from all of a
fold's training rows.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import QuantileTransformer
from threadpoolctl import threadpool_limits

import poikeras
from poikeras import progress
from poikeras.config.posts import PostConfig
from poikeras.data.folds import choose_folds
from poikeras.data.groups import components
from poikeras.data.posts import whole_texts
from poikeras.evidence.mixer import Scored
from poikeras.posts.choices import suited_to_posts, with_schema
from poikeras.posts.folds import without_dev
from poikeras.posts.post_set import PostSet
from poikeras.posts.source import open_posts
from poikeras.scoring.targets import TARGETS
from poikeras.training.devices import Devices
from poikeras.training.encoding import Encoded, PostBatches, encode, load_inputs
from poikeras.training.final_stages import final_scores
from poikeras.training.head_fitting import fit_head

FOLDS = 5
STRENGTHS = (0.3, 1, 3, 10)
WEIGHTS = (0.5, 1)  # Of the photos and of the metadata, where the text's is 1.

Fold = tuple[np.ndarray, np.ndarray]


def encoded_posts(config: PostConfig, posts: PostSet) -> Encoded:
    inputs = load_inputs(config, posts, Devices())
    return encode(config, posts, inputs, np.arange(len(posts)))


def places(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """Rows with one value in any of these columns are one place."""
    firsts = [table.index.to_series().groupby(table[name]).transform("min") for name in columns]
    return components(len(table), [link for first in firsts for link in first.dropna().items()])


def folds(groups: np.ndarray, seed: int, most_rows: int | None) -> Iterator[Fold]:
    splitter, rng = GroupKFold(FOLDS, shuffle=True, random_state=seed), np.random.default_rng(seed)
    for train, test in splitter.split(groups, groups=groups):
        yield np.sort(rng.permutation(train)[:most_rows]), test


def ours(config: PostConfig, encoded: Encoded, groups: np.ndarray, fold: Fold) -> np.ndarray:
    """As `fit --folds 5` trains on a table of the fold's training rows."""
    train, test = fold
    labels = TARGETS[config.target].indicators(
        encoded.data.labels[train], len(encoded.data.classes)
    )
    inner = choose_folds(labels, groups[train].astype(str).tolist(), FOLDS, config.seed)
    config = without_dev(config, len(train), encoded.inputs)
    fitted = fit_head(config, encoded, train, folds=inner, devices=Devices())
    outputs = fitted.score(PostBatches(encoded, test))
    scored = Scored(encoded.data.labels[test], outputs["scores"], outputs["features"])
    scores, thresholds = final_scores(fitted.model, scored), list(fitted.model.head.thresholds)
    return scores >= thresholds if thresholds else scores.argmax(axis=1)


def peer_features(config: PostConfig, encoded: Encoded, numbers: pd.DataFrame) -> list[np.ndarray]:
    posts = encoded.data
    rows = posts.rows[["id", "label"]].assign(text=whole_texts(posts.rows))
    joined = replace(posts, rows=rows, _digests={})
    of_text = replace(config, fusion="text", more_texts=(), has_metadata=False, described_sides=())
    everyone = np.arange(len(posts))
    texts = PostBatches(encoded_posts(of_text, joined), everyone).pooled("text", everyone)  # type: ignore[arg-type]
    encoded.inputs["image"].adapt(config, posts, everyone)
    with_photo = PostBatches(encoded, everyone)
    seen = np.flatnonzero(with_photo.has("image"))
    photos = np.zeros((len(posts), encoded.inputs["image"].width or 0))
    photos[seen] = with_photo.pooled("image", seen)
    values = numbers.apply(pd.to_numeric, errors="coerce")
    return [texts, photos, values.fillna(values.median()).to_numpy()]


@threadpool_limits.wrap(limits=1)  # On such small problems, threads only get in the way.
def peer(blocks: list[np.ndarray], truth: np.ndarray, groups: np.ndarray, fold: Fold) -> np.ndarray:
    train, test = fold
    texts, photos, numbers = blocks
    numbers = QuantileTransformer(n_quantiles=100).fit(numbers[train]).transform(numbers)
    texts, photos, numbers = (_scaled(block, train) for block in (texts, photos, numbers))
    several, tried = truth.ndim == 2, []
    for strength, of_photos, of_numbers in product(STRENGTHS, WEIGHTS, WEIGHTS):
        x = np.hstack([texts, of_photos * photos, of_numbers * numbers]).astype("f4")
        model: Any = LogisticRegression(alpha=1 / strength, class_weight="balanced", max_iter=300)
        model = OneVsRestClassifier(model) if several else model
        inner = list(GroupKFold(3).split(train, groups=groups[train]))
        scores = cross_val_predict(model, x[train], truth[train], cv=inner, method="predict_proba")
        cuts = list(map(_best_cut, truth[train].T, scores.T, strict=True)) if several else None
        answers = scores >= cuts if cuts else scores.argmax(axis=1)
        tried.append((macro_f1(truth[train], answers), x, model, cuts))
    _, x, model, cuts = max(tried, key=lambda one: one[0])
    scores = model.fit(x[train], truth[train]).predict_proba(x[test])
    return scores >= cuts if cuts else scores.argmax(axis=1)


def _scaled(block: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Centred, with variances that sum to 1. A missing photo stays at zero."""
    is_there = np.count_nonzero(block, axis=1, keepdims=True) > 0
    seen = block[train][is_there[train, 0]]
    return (block - seen.mean(axis=0)) / np.sqrt(seen.var(axis=0).sum()) * is_there


def _best_cut(truth: np.ndarray, scores: np.ndarray) -> float:
    precision, recall, cuts = precision_recall_curve(truth, scores)
    return cuts[(precision * recall / (precision + recall + 1e-12))[:-1].argmax()]


def macro_f1(truth: np.ndarray, answers: np.ndarray) -> float:
    return 100 * f1_score(truth, answers, average="macro", zero_division=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--texts", nargs="+", required=True)
    parser.add_argument("--image", default="image")
    parser.add_argument("--label", default="label")
    parser.add_argument("--numbers", nargs="+", required=True)
    parser.add_argument("--places", nargs="+", required=True, help="Columns that tell a place.")
    parser.add_argument("--systems", nargs="+", default=["poikeras", "peer"])
    parser.add_argument("--first-photo", action="store_true", help="Leave the others out.")
    parser.add_argument("--train-rows", type=int, help="Learn from only so many in each fold.")
    parser.add_argument("--engine", default="litert")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    table = pd.read_csv(given.data)
    photos = table[given.image].fillna("").str.split("|").str[: 1 if given.first_photo else None]
    folder = Path(given.data).parent
    table[given.image] = [[str(folder / name) for name in some if name] for some in photos]
    groups = places(table, given.places)
    columns = {"text": given.texts, "image": given.image, "label": given.label}
    config = poikeras.PostClassifier.task.configure(
        columns=columns, features=given.numbers, folds=FOLDS, engine=given.engine
    )
    with open_posts(table, config, [config.fusion]) as posts:
        config = with_schema(suited_to_posts(config, posts), posts)
        if given.train_rows:  # The settings are those of a table of that size.
            config = with_schema(
                config, replace(posts, splits={"train": np.arange(given.train_rows)})
            )
        encoded, truth = encoded_posts(config, posts), posts.labels
        blocks = (
            peer_features(config, encoded, table[given.numbers]) if "peer" in given.systems else []
        )
        for system in given.systems:
            scores = []
            for seed in range(given.seeds):
                answers = np.zeros_like(truth)
                for fold in folds(groups, seed, given.train_rows):
                    with progress.shown(False):
                        answers[fold[1]] = (
                            peer(blocks, truth, groups, fold)
                            if system == "peer"
                            else ours(replace(config, seed=seed), encoded, groups, fold)
                        )
                scores.append(macro_f1(truth, answers))
                print(f"{system}, seed {seed}: {scores[-1]:.2f}", flush=True)
            print(f"{system}: macro F1 {np.mean(scores):.2f} ± {pd.Series(scores).std():.2f}")


if __name__ == "__main__":
    main()
