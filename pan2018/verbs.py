"""What the command line's verbs do for `--task pan`. Each imports what is slow when it runs."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pan2018
from pan2018.presets import PAPER_FUSIONS, PAPER_IMAGE_ENCODERS, Recipe
from poikeras import run_folder
from poikeras.catalog import FUSIONS
from poikeras.cli.backends import open_run
from poikeras.cli.display import print_classes, print_scores, print_table
from poikeras.cli.options import AuthorOptions
from poikeras.errors import PoikerasError, require_choice
from poikeras.files import as_json_text, local_path, require_vacant
from poikeras.quiet import start_tensorflow
from poikeras.training.presets import Choices

if TYPE_CHECKING:
    import pandas as pd

    from poikeras.deploy.backend import Backend


def fit(
    choices: Choices, options: AuthorOptions, data: str | None, out: Path, overwrite: bool
) -> None:
    recipe = _recipe(choices, options)
    profiler = pan2018.AuthorProfiler(
        **asdict(choices), text_system=recipe.text_system, word_vectors=recipe.word_vectors
    )
    profiler.fit(data, **options.corpus(), out=out, overwrite=overwrite)
    _print_accuracy(
        {
            f"{language}, {split}": found[split]
            for language, found in profiler.metrics_["languages"].items()
            for split in ("dev", "test")
            if split in found
        }
    )


def predict(
    backend: "Backend", data: Path | None, text: str, photo: bytes, languages: Sequence[str]
) -> "pd.DataFrame":
    from pan2018.corpus import Author, Content, find_authors
    from pan2018.scoring import ask

    if data:
        return ask(backend, find_authors(data, labelled=False, languages=languages)).table()
    if len(set(languages)) > 1:
        raise PoikerasError("One author has one language. Give --language once.")
    author = Author("1", languages[0] if languages else "", Path("--text"))
    return ask(backend, [author], [Content([text] * bool(text), [photo] * bool(photo), [])]).table()


def shares(table: "pd.DataFrame", metrics: dict[str, Any], classes: list[str]) -> "pd.DataFrame":
    """For each language, by its own error rates."""
    import numpy as np
    import pandas as pd

    from poikeras.analysis.shares import class_shares, count, discounted_confusion

    tables = []
    for language, rows in table.groupby("language"):
        confusion = discounted_confusion(metrics["languages"][language])
        own = np.flatnonzero(confusion.sum(axis=1))
        counts = count(rows["predicted"], rows["language"])
        tables.append(class_shares(counts, confusion[np.ix_(own, own)], [classes[n] for n in own]))
    return pd.concat(tables)


def evaluate(
    run: Path, data: Path, languages: Sequence[str], as_json: bool, groups: Path | None = None
) -> None:
    from pan2018.corpus import find_authors

    authors = find_authors(data, labelled=True, languages=languages)
    model = open_run(run)
    from pan2018.evaluation import evaluate_authors

    config, files = run_folder.read_config(run), run_folder.read_files(run)
    report = evaluate_authors(model, authors, config, files, groups)
    if as_json:
        print(as_json_text(report))
        return
    parts = {"new": report, "train": report["train"]} if "train" in report else {"all": report}
    parts = {name: part for name, part in parts.items() if part["posts"]}
    print_scores(parts, unit="authors")
    if report["posts"]:
        print_classes(report, unit="authors")
    _print_accuracy(
        {
            language if name == "all" else f"{language}, {name}": answers
            for name, part in parts.items()
            for language, answers in part["languages"].items()
        }
    )


def records(options: AuthorOptions, data: Path, out: Path) -> None:
    from pan2018.corpus import find_splits

    if options.groups or options.text_system or options.word_vectors:
        raise PoikerasError("Give --groups, --text-system and --word-vectors to `fit`.")
    splits = find_splits(data, options.test_data, options.languages)
    start_tensorflow()
    from pan2018.records import Records, write_records

    write_records(splits, out)
    written = Records(out)
    print("\n".join(map(written.summary, written.languages)))


def compare(
    choices: Choices,
    options: AuthorOptions,
    data: str | None,
    out: Path,
    *,
    fusions: Sequence[str],
    encoders: Sequence[str],
    seeds: int,
) -> None:
    recipe = _recipe(choices, options)
    for fusion in fusions:
        require_choice(
            "fusion", fusion, [name for name, row in FUSIONS.items() if row.layer and row.image]
        )
    require_vacant(out)
    start_tensorflow()
    from pan2018 import compare as comparison
    from pan2018.source import Corpus, open_source

    with open_source(
        Corpus(data=local_path(data) if data else None, **options.corpus()), photos=True
    ) as source:
        results = comparison.compare(
            recipe,
            source,
            fusions=fusions or PAPER_FUSIONS,
            encoders=encoders or PAPER_IMAGE_ENCODERS,
            seeds=seeds,
        )
    comparison.write_results(results, out)
    print(comparison.markdown(results))
    print(f"The tables are in {out}, as results.md and results.csv.")


def demo_data(out: Path) -> Path:
    from pan2018.demo import write_demo

    return write_demo(out)


def _recipe(choices: Choices, options: AuthorOptions) -> Recipe:
    vectors = {}
    for pair in options.word_vectors:
        language, _, path = pair.partition("=")
        if not path:
            raise PoikerasError(f"--word-vectors takes LANGUAGE=FILE. Got {pair!r}.")
        if language in vectors:
            raise PoikerasError(f"--word-vectors names two files for the language {language!r}.")
        vectors[language] = Path(path).expanduser()
    return Recipe(choices=choices, text_system=options.text_system, word_vectors=vectors)


def _print_accuracy(reports: dict[str, dict[str, Any]]) -> None:
    rows = [
        [title, f"{answers['text']['posts']:,}"]
        + [f"{100 * scores['accuracy']:.1f}" for scores in answers.values()]
        for title, answers in reports.items()
    ]
    print_table(["Accuracy", "Authors", "Text", "Image", "Combined"], rows)
