"""Labels as scikit-learn gives them, and a model's answers in the same form."""

import os
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from poikeras.data.labels import ANSWER_SEPARATOR, join_labels
from poikeras.errors import PoikerasError
from poikeras.runs.task import WithLabels

COLLECTIONS = list | tuple | set | frozenset | np.ndarray


def with_labels(examples: Any, y: Any, groups: Any) -> WithLabels:
    if y is None or examples is None or isinstance(examples, str | os.PathLike):
        raise PoikerasError("y and groups go with examples in memory, and groups need y.")
    try:
        check_consistent_length(examples, y, groups)
        form, lists, classes = _read(y)
    except (ValueError, TypeError) as error:
        raise PoikerasError(f"y must have one class for each example in X. {error}") from error
    names = {one: str(int(one) if isinstance(one, float) else one) for one in classes}
    if form == "one":
        rows = [names[label] for (label,) in lists]
    else:
        if any(ANSWER_SEPARATOR in name for name in names.values()):
            raise PoikerasError(f"With several labels, none may hold a {ANSWER_SEPARATOR}.")
        rows = [join_labels(names[label] for label in some) for some in lists]
    labels = {name: label for label, name in names.items()}
    return WithLabels(examples, rows, labels, None if groups is None else list(groups), form)


def _read(y: Any) -> tuple[str, list[Any], list[Any]]:
    """The form of `y`, each example's labels, and the classes."""
    array = np.asarray(y, dtype=object)
    if array.ndim == 2 and array.shape[1] > 1 and set(array.flat) <= {0, 1}:
        classes = list(y.columns if isinstance(y, pd.DataFrame) else range(array.shape[1]))
        return "matrix", [[classes[n] for n in np.flatnonzero(row)] for row in array], classes
    is_one_column = array.ndim == 2 and array.shape[1] == 1 and not isinstance(y, list)
    if not is_one_column and any(isinstance(row, COLLECTIONS) for row in array):
        lists = [list(row) if isinstance(row, COLLECTIONS) else [row] for row in array]
        return "lists", lists, _classes(pd.Series([label for some in lists for label in some]))
    labels = pd.Series(column_or_1d(y, warn=True))
    return "one", [[label] for label in labels.tolist()], _classes(labels)


def _classes(labels: pd.Series) -> list[Any]:
    labels = labels.infer_objects()
    if (blank := labels.isna() | (labels == "")).any():
        raise ValueError(f"Input y contains NaN or a blank, at position {blank.argmax()}.")
    check_classification_targets(labels.to_numpy())
    return np.unique(labels.to_numpy()).tolist()


def classes_of(config: dict[str, Any]) -> np.ndarray:
    """The labels of the run with this `config.json`, as they were given."""
    labels = config.get("labels", config["classes"])  # Version 1 kept only strings.
    has_strings = any(isinstance(label, str) for label in labels)
    return np.array(labels, dtype=object if has_strings else None)


def given_labels(answers: np.ndarray, config: dict[str, Any]) -> np.ndarray:
    """From the `label`s that the run with this `config.json` gave."""
    classes = classes_of(config)
    numbers = {name: number for number, name in enumerate(config["classes"])}
    if not config.get("schema", {}).get("several_labels"):
        return classes[[numbers[answer.decode()] for answer in answers]]
    matrix = np.zeros((len(answers), len(classes)), int)
    for row, answer in zip(matrix, answers, strict=True):
        row[[numbers[name] for name in answer.decode().split(ANSWER_SEPARATOR) if name]] = 1
    if config.get("label_form") == "matrix":
        return matrix
    return pd.Series([classes[row == 1].tolist() for row in matrix], dtype=object).to_numpy()
