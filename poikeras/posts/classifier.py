"""`PostClassifier`: train, predict, evaluate, save and export, from Python."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from poikeras.analysis import shares
from poikeras.analysis.acceptance import accepted_predictions
from poikeras.analysis.explanation import Explanation
from poikeras.config.posts import PostConfig
from poikeras.data.schema import by_role
from poikeras.deploy import bulk
from poikeras.errors import PoikerasError
from poikeras.files import StrPath
from poikeras.posts.evaluation import evaluate_posts
from poikeras.posts.task import TASK
from poikeras.runs.estimator import Estimator


class PostClassifier(Estimator):
    """Classifies posts from their text and photos. It is a scikit-learn classifier.

    `X` is a DataFrame, a list or Series of texts, or the path of a table. In a DataFrame, a photo
    is a path, a file's bytes or a Pillow image. An option left as `None` takes the preset's value.

    Example:
        clf = PostClassifier(fusion="gated_xatt", preset="fast").fit("posts.csv")
        clf.predict(pd.DataFrame({"text": ["lunch by the lake"], "image": ["lake.jpg"]}))
    """

    task = TASK

    def fit(
        self,
        X: Any = None,
        y: Any = None,
        *,
        groups: Any = None,
        labels: Any = None,
        out: StrPath | None = None,
        overwrite: bool = False,
    ) -> Self:
        """Trains a model.

        Args:
            X: The posts, or a records folder. Without it: the demo set, or with `classes` none.
            y: Their labels: one each, or several as lists or as a matrix of 0 and 1. With it, no
                test split is held out. Without it, the labels and any splits are columns of `X`.
            groups: With `y`, a value for each post. Those with one value are not parted.
            labels: A file or DataFrame from `review`, or a list of them, to go over those of `X`.
            out: A run folder to write. A killed run resumes when it is repeated.
            overwrite: Whether a run in `out` may be replaced.
        """
        needs_y = self.classes is None and labels is None
        if y is None and needs_y and not isinstance(X, pd.DataFrame | str | os.PathLike | None):
            raise PoikerasError("A list of texts needs y, their labels.")
        return self._fit(X, y, groups, out, overwrite, labels=_listed(labels))

    def accept(self, X: Any, *, max_error: float) -> pd.DataFrame:
        """Predictions for the posts in `X`, with the columns `confidence` and `accepted`.

        Args:
            X: The posts.
            max_error: The largest share of the accepted answers that may be wrong, such as 0.1.
        """
        with self._speaking_python():
            return accepted_predictions(self._run(), self._queries(X), max_error)

    def review(self, X: Any, *, labels: Any = None, count: int = 50) -> pd.DataFrame:
        """The labels most likely to be wrong, and then the posts most worth labelling.

        Fill in its column `label`, and give it to `fit` as `labels`.

        Args:
            X: The posts, with or without a column of labels.
            labels: Earlier such tables, as `fit` takes them.
            count: The most posts to list of each kind.
        """
        with self._speaking_python():
            posts, config = self._examples(X), self._reading()
            return TASK.review(
                self._run(), posts, config, labels=_listed(labels) or [], count=count
            )

    def embed(self, X: Any) -> np.ndarray:
        """The fused vectors of the posts in `X`, as the classifier sees them, [rows, width]."""
        return self._ask(X, "embedding")

    def evaluate(self, X: Any, *, mistakes: StrPath | None = None) -> dict[str, Any]:
        """Scores of the labelled rows that the run has not seen, as in `metrics_["test"]`.

        Those of the rows that it was trained on are apart, under `train`, and those that it was
        chosen on under `dev`. With no unseen row, the scores are dev's, and with none of those
        either, there are only `train` and a count of 0 `posts`.

        Args:
            X: Posts with a column of labels.
            mistakes: A private HTML page to write, which shows the worst of them.
        """
        run, page = self._run_to_evaluate(), Path(mistakes) if mistakes else None
        with self._speaking_python():
            found = evaluate_posts(run, self._examples(X), self._reading(), mistakes=page)
        reports = {name: found.report(found.seen_in == name) for name in sorted(set(found.seen_in))}
        return (reports.pop("", None) or reports.get("dev", {"posts": 0})) | reports

    def shares(self, X: Any, *, by: str | None = None) -> pd.DataFrame:
        """Each class's share of the rows, corrected for the model's mistakes, with its interval.

        Args:
            X: The posts.
            by: A column, for each value of which the shares are given.
        """
        with self._speaking_python():
            chunks = self._queries(X, keep=(by,) if by else ())
            counter = shares.ShareCounter(len(self.classes_), is_grouped=bool(by))
            for queries in chunks:
                counter.check(queries)
            counter.add(bulk.predictions(self.run_.backend, chunks))
            return TASK.shares(counter.counts, self.run_)

    def explain(
        self,
        text: str | list[str],
        image: Any = None,
        *,
        objects: StrPath | None = None,
        **cells: Any,
    ) -> Explanation:
        """Why one post gets its class. The result draws itself in a notebook, and has `save`.

        Args:
            text: The post's text, or for a model of several a list of them.
            image: Its photo, or a list of them.
            objects: A TSV file of detected objects that has the photo's.
            **cells: Its value in each metadata column, and in that of any other input.
        """
        with self._speaking_python():
            config = self._reading(objects=objects or self.objects)
            return TASK.explain(self._run(), {"text": text, "image": image} | cells, config)

    def _reading(self, **options: Any) -> PostConfig:
        return TASK.configure(**{"encoding": self.encoding, "objects": self.objects} | options)

    def _examples(self, X: Any) -> pd.DataFrame | StrPath:
        if isinstance(X, pd.DataFrame | str | os.PathLike):
            return X
        wanted = "X must be a DataFrame, a list or Series of texts, or the path of a table."
        texts = list(X) if isinstance(X, list | tuple) else np.asarray(X, dtype=object).tolist()
        if not isinstance(texts, list):
            raise PoikerasError(f"{wanted} Got {type(X).__name__}.")
        for position, text in enumerate(texts):
            if not isinstance(text, str) and pd.isna(text) is not True:
                raise PoikerasError(f"{wanted} X[{position}] is of type {type(text).__name__}.")
        own_names = self.columns if isinstance(self.columns, dict) else {}
        return pd.DataFrame({by_role(own_names).get("text", "text"): texts}, dtype=object)


def _listed(labels: Any) -> list[Any] | None:
    return labels if labels is None or isinstance(labels, list) else [labels]


load = PostClassifier.load
