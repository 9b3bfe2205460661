"""Scores for labelled authors, with those that the run was trained on kept apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pan2018.answers import Answers
from pan2018.copies import AuthorPrints, Copies
from pan2018.corpus import Content, find_authors, read_accounts, read_contents
from pan2018.presets import AuthorConfig
from pan2018.queries import AuthorQueries
from poikeras import progress
from poikeras.analysis.display import print_classes, print_scores, print_table
from poikeras.catalog import FUSIONS
from poikeras.data.fingerprints import Fingerprints
from poikeras.deploy.bulk import class_numbers
from poikeras.errors import PoikerasError
from poikeras.files import StrPath, local_path
from poikeras.runs.folder import FINGERPRINTS
from poikeras.runs.run import Run


def evaluate_authors(
    run: Run,
    corpus: StrPath,
    config: AuthorConfig,
    split: str | None = None,
    mistakes: StrPath | None = None,
) -> dict[str, Any]:
    """New authors' scores and, under `train`, the others'."""
    if split or mistakes:
        raise PoikerasError("--split and --mistakes are for tables, not for a corpus.")
    authors = find_authors(local_path(corpus), labelled=True, languages=config.languages)
    labels = [author.label for author in authors]
    truth = class_numbers(labels, run.config["classes"], lambda row: str(authors[row].xml))
    ids = [author.id for author in authors]
    accounts = read_accounts(config.groups, ids)
    known = Fingerprints.from_bytes(run.files.get(FINGERPRINTS))
    prints: list[AuthorPrints] = []

    def contents() -> Iterator[Content]:
        reads = FUSIONS[run.config["settings"]["fusion"]].columns
        found = read_contents(authors, photos="image" in reads)
        for author, content in zip(authors, found, strict=True):
            prints.append(
                AuthorPrints.of(author.language, author.id, content.tweets, content.photos)
            )
            yield content

    answers = AuthorQueries(run.backend, authors, contents()).answers()
    answers.authors["truth"] = truth
    answers.authors["group"] = Copies(ids, prints, truth, accounts).group_names()
    trained = np.array([author.are_in(known) for author in prints])
    if not trained.any():
        return _report(answers)
    progress.say(
        f"The run was trained on {trained.sum():,} of these {len(authors):,} author(s), or on "
        "authors whom they copy. Their scores run high, and are given apart, as train."
    )
    new = {"posts": 0} if trained.all() else _report(answers.select(~trained))
    return new | {"train": _report(answers.select(trained))}


def _report(answers: Answers) -> dict[str, Any]:
    """The combined answer's report, and under `languages` the scores of all three answers."""
    languages = answers.authors["language"].unique()
    each = {language: answers.of_language(language).scores_by_answer() for language in languages}
    return answers.report() | {"languages": each}


def print_training(metrics: dict[str, Any]) -> None:
    _print_accuracy(
        {
            f"{language}, {split}": found[split]
            for language, found in metrics["languages"].items()
            for split in ("dev", "test")
            if split in found
        }
    )


def print_evaluation(reports: dict[str, Any]) -> None:
    parts = {"new": reports, "train": reports["train"]} if "train" in reports else {"all": reports}
    parts = {name: part for name, part in parts.items() if part["posts"]}
    print_scores(parts, "authors")
    if reports["posts"]:
        print_classes(reports, "authors")
    _print_accuracy(
        {
            language if name == "all" else f"{language}, {name}": answers
            for name, part in parts.items()
            for language, answers in part["languages"].items()
        }
    )


def _print_accuracy(reports: dict[str, Any]) -> None:
    rows = [
        [title, f"{answers['text']['posts']:,}"]
        + [f"{100 * scores['accuracy']:.1f}" for scores in answers.values()]
        for title, answers in reports.items()
    ]
    print_table(["Accuracy", "Authors", "Text", "Image", "Combined"], rows)
