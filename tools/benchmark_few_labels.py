"""Scores `default` against the number of labels, beside logistic regression on its features.

The table needs the columns `text`, `image`, `label` and `split`. Labels are drawn from its training
posts, the rest of which stay in the table without one. Each score is appended to `--out`, so that
a killed run goes on where it was.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from threadpoolctl import threadpool_limits

import poikeras
from poikeras import progress
from poikeras.posts.source import open_posts
from poikeras.training.rescoring import scores_and_vectors

STRENGTHS = (0.3, 1, 3, 10)
PHOTO_WEIGHTS = (0.5, 1)
BATCH = 50  # Of labels, between two fits.
COLUMNS = ["system", "labels", "draw", "score", "seconds"]


class Benchmark:
    """Each job yields a row of `COLUMNS`, less the draw, for each score."""

    def __init__(self, data: Path, classes: str, split: str, peer_python: str) -> None:
        self.peer_python = peer_python
        table = pd.read_csv(data, keep_default_na=False, dtype=str)
        table["image"] = [str(data.parent / name) if name else "" for name in table["image"]]
        self.table = table
        self.train = table[table["split"] == "train"].drop(columns="split")
        self.judged = table[table["split"] == split]
        self.described = poikeras.PostClassifier(classes=classes, verbose=False)
        self.plain = poikeras.PostClassifier(verbose=False)

    def drawn(self, per_class: int, draw: int) -> pd.Index:
        shuffled = self.train.sample(frac=1, random_state=draw)
        return shuffled.groupby("label").head(per_class).index

    def with_labels(self, rows: pd.Index) -> pd.DataFrame:
        return self.train.assign(label=self.train["label"].where(self.train.index.isin(rows), ""))

    def scored(
        self, classifier: poikeras.PostClassifier, table: pd.DataFrame | None
    ) -> list[float]:
        """Macro F1 over the classes that the judged posts have, and the seconds of the fit."""
        started = time.perf_counter()
        classifier.fit(table)
        seconds = time.perf_counter() - started
        scores = cached_outputs(classifier, self.judged)[0]
        return [macro_f1(self.judged["label"], classifier.classes_[scores.argmax(axis=1)]), seconds]

    def no_data(self, labels: int, draw: int) -> Iterator[list]:
        yield ["no data", 0, *self.scored(self.described, None)]

    def descriptions(self, labels: int, draw: int) -> Iterator[list]:
        table = self.with_labels(self.drawn(labels, draw)).sample(frac=1, random_state=draw)
        yield ["descriptions", labels, *self.scored(self.described.set_params(seed=draw), table)]

    def labels_alone(self, labels: int, draw: int) -> Iterator[list]:
        """The peer's settings are those that do best on all of dev, which favours it."""
        rows = self.drawn(labels, draw)
        table = self.with_labels(rows)
        yield ["labels alone", labels, *self.scored(self.plain.set_params(seed=draw), table)]
        parts = self.train.loc[rows], self.table[self.table["split"] == "dev"], self.judged
        model, _, judged = peer([cached_outputs(self.plain, part)[1] for part in parts], parts)
        score = macro_f1(self.judged["label"], model.predict(judged))
        yield ["logistic regression", labels, score, np.nan]

    def random(self, labels: int, draw: int) -> Iterator[list]:
        table = self.with_labels(self.train.sample(labels, random_state=draw).index)
        yield ["random", labels, *self.scored(self.described.set_params(seed=draw), table)]

    def review(self, labels: int, draw: int) -> Iterator[list]:
        """From no labels, it labels what `review` asks for."""
        rows, classifier = self.train.index[:0], self.described.set_params(seed=draw)
        classifier.fit(self.with_labels(rows))
        while len(rows) < labels:
            listed = classifier.review(self.with_labels(rows), count=BATCH)
            asked = listed["id"][listed["reason"] == "unlabelled"]
            rows = rows.union(self.train.index[self.train["id"].isin(asked)])
            yield ["review", len(rows), *self.scored(classifier, self.with_labels(rows))]

    def setfit(self, labels: int, draw: int) -> Iterator[list]:
        train, started = self.train.loc[self.drawn(labels, draw)], time.perf_counter()
        numbers, classes = pd.factorize(train["label"])
        request = {"texts": train["text"].tolist(), "labels": numbers.tolist(), "seed": draw}
        answers = self.ask_peer("setfit", judged=self.judged["text"].tolist(), **request)
        score = macro_f1(self.judged["label"], classes[answers])
        yield ["setfit", labels, score, time.perf_counter() - started]

    def flipped(self, labels: int, draw: int) -> Iterator[list]:
        """A tenth of the training labels become any other class. The score is how many of the first
        `labels` suspects are such. cleanlab gets the best of its three orders."""
        rng, (numbers, classes) = np.random.default_rng(draw), pd.factorize(self.train["label"])
        is_flipped = rng.permutation(len(numbers)) < len(numbers) // 10
        numbers = (numbers + is_flipped * rng.integers(1, len(classes), len(numbers))) % len(
            classes
        )
        table = self.train.assign(label=classes[numbers])
        # `review` cross-validates by itself, so the run's own training plays no part.
        classifier = poikeras.PostClassifier(folds=2, epochs=1, verbose=False).fit(table)
        suspects = table["id"].isin(classifier.review(table, count=labels)["id"])
        yield ["flipped, review", labels, is_flipped[suspects].sum(), np.nan]
        parts = table, self.table[self.table["split"] == "dev"], self.judged
        model, features, _ = peer([cached_outputs(classifier, part)[1] for part in parts], parts)
        scores = cross_val_predict(model, features, numbers, method="predict_proba")
        orders = self.ask_peer("cleanlab", labels=numbers.tolist(), scores=scores.tolist())
        found = max(is_flipped[order[:labels]].sum() for order in orders)
        yield ["flipped, cleanlab", labels, found, np.nan]

    def ask_peer(self, name: str, **request: Any) -> Any:
        script = Path(__file__).with_name("few_label_peers.py").resolve()
        with TemporaryDirectory() as folder:
            Path(folder, "request").write_text(json.dumps(request))
            command = [self.peer_python, str(script), name, "request", "answer"]
            subprocess.run(command, cwd=folder, check=True)
            return json.loads(Path(folder, "answer").read_text())


def cached_outputs(classifier: poikeras.PostClassifier, posts: pd.DataFrame) -> tuple:
    """The scores, and each side's vectors, without running an encoder on a post twice."""
    config = classifier.task.configure(folds=2, engine=classifier.run_.engine)
    posts = posts.drop(columns="split", errors="ignore")
    with progress.shown(False), open_posts(posts, config, ["concat"]) as data:
        return scores_and_vectors(classifier.model_, config, data, np.arange(len(posts)))


@threadpool_limits.wrap(limits=1)  # On such small problems, threads only get in the way.
def peer(sides: list[list], parts: tuple[pd.DataFrame, ...]) -> tuple:
    """Fitted to the first part and chosen on the second. It also returns the features of the first
    and of the last."""
    tried = []
    for weight in PHOTO_WEIGHTS:
        train, dev, judged = (_features(own, sides[0], (1, weight)) for own in sides)
        for strength in STRENGTHS:
            model = LogisticRegression(alpha=1 / strength, class_weight="balanced", max_iter=300)
            model.fit(train, parts[0]["label"])
            tried.append((macro_f1(parts[1]["label"], model.predict(dev)), model, train, judged))
    return max(tried, key=lambda one: one[0])[1:]


def _features(sides: list, of_train: list, weights: tuple[float, ...]) -> np.ndarray:
    """Centred, with variances that sum to 1. A missing photo stays at zero."""
    blocks = []
    for (vectors, present), (known, has), weight in zip(sides, of_train, weights, strict=False):
        scaled = (vectors - known[has].mean(axis=0)) / np.sqrt(known[has].var(axis=0).sum())
        blocks.append(weight * scaled * present[:, None])
    return np.hstack(blocks)


def macro_f1(truth: pd.Series, answers: np.ndarray) -> float:
    return 100 * f1_score(truth, answers, labels=truth.unique(), average="macro")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", help="Such as descriptions:10 or labels_alone:5.")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--classes", default="poi")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--peer-python", help="With setfit and cleanlab, for those two jobs.")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    benchmark = Benchmark(given.data, given.classes, given.split, given.peer_python)
    results = pd.read_csv(given.out).to_dict("records") if given.out.exists() else []
    for job in given.jobs:
        name, _, labels = job.partition(":")
        for draw in range(1 if name == "no_data" else given.draws):
            if any((row["job"], row["draw"]) == (job, draw) for row in results):
                continue
            for system, count, score, seconds in getattr(benchmark, name)(int(labels or 0), draw):
                row = dict(zip(COLUMNS, [system, count, draw, score, seconds], strict=True))
                results.append({"job": job} | row)
            pd.DataFrame(results).to_csv(given.out, index=False)
    by_system = pd.DataFrame(results).groupby(["system", "labels"])
    print(by_system.agg({"score": ["mean", "std"], "seconds": "median"}).round(1).to_string())


if __name__ == "__main__":
    main()
