"""`AuthorProfiler`: train, predict, evaluate, save and export, from Python."""

import os
from collections.abc import Collection
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score

from pan2018.corpus import Author, find_authors
from pan2018.task import TASK
from poikeras.deploy import bulk
from poikeras.errors import PoikerasError
from poikeras.files import StrPath, local_path
from poikeras.runs.estimator import Estimator


class AuthorProfiler(Estimator):
    """Classifies authors from their tweets and photos, with three answers for each language.

    It is for research on populations: a prediction is no statement of a person's identity.

    It is a scikit-learn classifier. `X` is the folder of a corpus, or a list of authors such as
    `read_authors` gives, which cross-validation can cut up.

    Example:
        profiler = AuthorProfiler(fusion="concat").fit("pan18/train")
        profiler.predict("pan18/test")
    """

    task = TASK

    def fit(
        self,
        X: Any = None,
        y: Any = None,
        *,
        test_data: StrPath | None = None,
        groups: Any = None,
        languages: Collection[str] = (),
        out: StrPath | None = None,
        overwrite: bool = False,
    ) -> Self:
        """Trains a model.

        Args:
            X: The authors, or a records folder. Without it: the demo corpus.
            y: The labels of a list of authors, if not their own.
            test_data: A labelled corpus to test on, if `X` is a corpus.
            groups: A file of `ID:::ACCOUNT` lines, or for a list of authors each one's account.
            languages: Those to train, if not all.
            out: A run folder to write.
            overwrite: Whether a run in `out` may be replaced.
        """
        options = {"test_data": test_data, "languages": list(languages), "groups": None}
        if isinstance(groups, str | os.PathLike):
            options["groups"], groups = groups, None
        if y is None and X is not None and isinstance(authors := self._examples(X), list):
            y = [author.label for author in authors]
        return self._fit(X, y, groups, out, overwrite, **options)

    def predict(self, X: Any, *, languages: Collection[str] = ()) -> Any:
        """The labels of a list of authors, or for a corpus a DataFrame as in `predictions.csv`.

        `languages` narrows a corpus to some of them.
        """
        if isinstance(self._examples(X), list):
            return super().predict(X)
        with self._speaking_python():
            return bulk.predictions(self._run().backend, self._queries(X, languages=languages))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy on all the authors of `X`, whose labels are `y`, or else their own.

        `sample_weight` has a weight for each.
        """
        authors = self._examples(X)
        authors = authors if isinstance(authors, list) else read_authors(authors)
        truth = [author.label for author in authors] if y is None else y
        return accuracy_score(truth, self.predict(authors), sample_weight=sample_weight)

    def evaluate(
        self, corpus: StrPath, *, languages: Collection[str] = (), groups: StrPath | None = None
    ) -> dict[str, Any]:
        """The scores of the authors that are new to the model. The others' are under `train`.

        Args:
            corpus: With its truth files.
            languages: Those to score, if not all.
            groups: A file of `ID:::ACCOUNT` lines. An account's authors count as one group.
        """
        run = self._run_to_evaluate()
        with self._speaking_python():
            return TASK.evaluate(run, corpus, self._reading(languages=languages, groups=groups))

    def _examples(self, X: Any) -> list[Author] | str:
        if isinstance(X, str | os.PathLike):
            return os.fspath(X)
        authors = np.asarray(X, dtype=object).tolist()
        if not (
            authors
            and isinstance(authors, list)
            and all(isinstance(one, Author) for one in authors)
        ):
            raise PoikerasError("X must be a corpus's folder, or a list from pan2018.read_authors.")
        return authors


def read_authors(corpus: StrPath, *, languages: Collection[str] = ()) -> list[Author]:
    """The labelled authors of a corpus, in these `languages` or in all. Each has its `label`."""
    return find_authors(local_path(corpus), labelled=True, languages=languages)


load = AuthorProfiler.load
