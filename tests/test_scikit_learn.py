"""The estimators keep scikit-learn's contract."""

import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import InputTags, estimator_checks

import pan2018
import poikeras
from pan2018.demo import write_demo
from poikeras import PoikerasError
from poikeras.posts.classifier import PostClassifier

# These need no data.
PARAMETER_CHECKS = """
    check_do_not_raise_errors_in_init_or_set_params check_estimator_cloneable check_estimator_repr
    check_estimator_tags_renamed check_get_params_invariance check_mixin_order check_set_params
    check_no_attributes_set_in_init check_parameters_default_constructible check_valid_tag_types
""".split()  # noqa: SIM905
# These make matrices of numbers, which `NumbersAsWords` spells out. docs/python.md names the rest.
LABEL_CHECKS = """
    check_classifier_data_not_an_array check_classifiers_classes check_classifiers_one_label
    check_classifiers_regression_target check_dict_unchanged check_dont_overwrite_parameters
    check_estimators_fit_returns_self check_estimators_overwrite_params check_estimators_unfitted
    check_fit_check_is_fitted check_fit_score_takes_y check_readonly_memmap_input
    check_supervised_y_2d check_supervised_y_no_nan
""".split()  # noqa: SIM905
# Likewise. They compare scores, and so need a model whose scores depend on the post.
SCORE_CHECKS = """
    check_estimators_pickle check_fit_idempotent check_methods_sample_order_invariance
    check_methods_subset_invariance check_pipeline_consistency
""".split()  # noqa: SIM905


class NumbersAsWords(PostClassifier):
    """Reads the row [0.6, 2.0] as the text "o t"."""

    def _examples(self, X):
        letters = np.clip(np.nan_to_num(np.asarray(X, float)) * 3 + 13, 0, 25).astype(int)
        return super()._examples([" ".join(chr(97 + letter) for letter in row) for row in letters])

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags()
        return tags


@pytest.mark.parametrize("check", PARAMETER_CHECKS)
@pytest.mark.parametrize("package", [poikeras, pan2018], ids=["posts", "authors"])
def test_the_checks_of_parameters(package, check):
    kind = getattr(package, "PostClassifier", None) or package.AuthorProfiler
    getattr(estimator_checks, check)(kind.__name__, kind())


@pytest.mark.parametrize("check", LABEL_CHECKS + SCORE_CHECKS)
def test_the_checks_on_data(make, check):
    options = make(fusion="text" if check in SCORE_CHECKS else "majority", epochs=1).get_params()
    getattr(estimator_checks, check)("PostClassifier", NumbersAsWords(**options))


def test_a_search_over_a_pipeline_scores_every_row(make, frame):
    posts, labels = frame[["text", "image"]], pd.factorize(frame["label"])[0] * 5
    pipeline = make_pipeline(
        FunctionTransformer(pd.DataFrame.copy), make(fusion="concat", epochs=6)
    )
    grid = {"postclassifier__learning_rate": np.array([1e-9, 0.02])}
    folds = [(np.arange(120), np.arange(120, 160))]
    search = GridSearchCV(pipeline, grid, cv=folds, error_score="raise").fit(posts, labels)
    assert search.best_params_ == {"postclassifier__learning_rate": 0.02}
    best = search.best_estimator_[-1]
    assert "test" not in best.metrics_
    assert best.classes_.tolist() == list(range(0, 40, 5))
    assert best.score(posts, labels) == np.mean(best.predict(posts) == labels) > 0.4
    again = pickle.loads(pickle.dumps(best))
    np.testing.assert_allclose(again.predict_proba(posts), best.predict_proba(posts), atol=1e-6)
    with pytest.raises(NotFittedError):
        clone(best).predict(posts)


def test_cross_validation_takes_a_series_of_texts(make, frame):
    labels = np.where(frame["id"] % 4, "usual", "rare")
    scores = cross_val_score(
        make(fusion="majority"), frame["text"], labels, cv=2, error_score="raise"
    )
    assert scores.tolist() == [0.75, 0.75]


def test_labels_are_kept_exactly_and_the_frames_own_are_ignored(make, frame):
    labels = ["Food", "food", " food"] * 53 + ["once"]
    classifier = make(fusion="majority").fit(frame.assign(split="nonsense"), labels)
    assert classifier.classes_.tolist() == [" food", "Food", "food", "once"]


def test_groups_stay_together(make, frame):
    groups = frame["id"] // 4
    classifier = make(fusion="majority").fit(frame, frame["id"] % 2, groups=groups)
    splits = classifier.run_.files["splits.csv"].decode().split()[1:]
    sides = pd.Series([line.split(",")[1] for line in splits])
    assert set(sides) == {"train", "dev"}
    assert sides.groupby(groups).nunique().max() == 1


@pytest.mark.usefixtures("empty_exports")
def test_too_few_posts_for_dev_give_a_run_without_scores(make, frame, tmp_path):
    posts = frame[frame["image"] != ""][:2]
    options = {"preset": "default", "epochs": 10, "learning_rate": 0.02}
    make(**options).fit(posts, [False, True], out=tmp_path / "run")
    loaded = poikeras.load(tmp_path / "run", verbose=False)
    assert loaded.predict(posts).tolist() == [False, True]
    assert "has no scores" in (tmp_path / "run" / "report.html").read_text()
    with pytest.raises(PoikerasError, match="this run has none"):
        loaded.shares(posts)


def test_photos_may_be_paths_bytes_or_pillow_images(classifier, frame):
    posts = frame[frame["image"] != ""][:3]
    expected = classifier.predict_proba(posts)
    for read in (lambda path: open(path, "rb").read(), Image.open):  # noqa: PTH123, SIM115
        scores = classifier.predict_proba(posts.assign(image=[read(p) for p in posts["image"]]))
        np.testing.assert_allclose(scores, expected, atol=5e-3)


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, np.ones((2, 3)), [0, 1], r"X must be a DataFrame.*X\[0\] is of type list"),
        ({}, {"text": ["a", "b"]}, [0, 1], "X must be a DataFrame.*Got dict"),
        ({}, ["a", b"b"], [0, 1], r"X\[1\] is of type bytes"),
        ({}, ["a", "b"], [0, 1, 1], "one class for each example"),
        ({}, ["a", "b"], ["x", None], "NaN or a blank, at position 1"),
        ({}, ["a", "b"], None, "needs y"),
        ({}, "posts.csv", [0, 1], "examples in memory"),
        ({}, pd.DataFrame({"tweet": ["a", "b"]}), [0, 1], r"with columns=\{'text': \.\.\.\}"),
        ({"epochs": 1.5}, ["a", "b"], [0, 1], "whole number"),
        ({"learning_rate": "high"}, ["a", "b"], [0, 1], "must be positive. Got 'high'"),
    ],
)
def test_errors_are_in_pythons_terms(make, options, X, y, message):
    with pytest.raises(PoikerasError, match=message) as refusal:
        make(**options).fit(X, y)
    assert "--" not in str(refusal.value)


def test_every_option_is_documented_and_is_a_flag(cli, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 200)
    printed = cli("fit", "--help")[1]
    for kind in (PostClassifier, pan2018.AuthorProfiler):
        for name in kind().get_params().keys() - {"verbose", "columns"}:
            assert f"\n        {name}: " in kind.__doc__
            assert f"{kind.task.config_class.options()[name].flag_for(name)} " in printed


def test_authors_can_be_cross_validated_and_pickled(tmp_path):
    corpus = write_demo(tmp_path, authors=24)
    authors = pan2018.read_authors(corpus / "train", languages=["en"])
    labels = [int(author.label == "cook") for author in authors]
    profiler = pan2018.AuthorProfiler(fusion="text", text_system="word_uni", verbose=False)
    assert cross_val_score(profiler, authors, labels, cv=2, error_score="raise").mean() > 0.7
    again = pickle.loads(pickle.dumps(profiler.fit(corpus / "train" / "en")))
    report = again.evaluate(corpus / "test" / "en")
    assert again.score(corpus / "test" / "en") == report["accuracy"] > 0.7
