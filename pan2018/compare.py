"""The paper's three tables: text systems, image encoders and fusions, by language."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pan2018.encoded import Encoders
from pan2018.features import Features
from pan2018.presets import Recipe
from pan2018.source import Source
from pan2018.systems import System, Systems
from poikeras import progress
from poikeras.catalog import short_name
from poikeras.data.writers import write_table
from poikeras.experiments.results import markdown_table

TITLES = {"text": "Table 1: text", "image": "Table 2: images", "fusion": "Table 3: both"}


def compare(
    recipe: Recipe, source: Source, *, fusions: Sequence[str], encoders: Sequence[str], seeds: int
) -> pd.DataFrame:
    """A row for each table, system, language, split and seed, with its accuracy."""
    recipe = replace(recipe, choices=replace(recipe.choices, fusion="concat"))
    loaded, rows = Encoders(recipe.max_tweets), []
    for language, authors in source.authors.items():
        features = Features(authors, recipe, loaded)
        own = recipe.text_systems(language)
        names = dict.fromkeys([*recipe.paper_text_systems(language), *own])
        has_photos = authors.photo_counts[: authors.training].any()
        for seed in range(recipe.choices.seed, recipe.choices.seed + seeds):
            progress.say(f"{language}, seed {seed}")
            systems = Systems(features, source.members[language], seed, recipe.choices.deadline())
            tables: dict[str, list[System]] = {"text": [systems.text(name) for name in names]}
            if has_photos:
                tables["image"] = [systems.image(name) for name in encoders]
                text = systems.best([system for system in tables["text"] if system.name in own])
                image = systems.best(tables["image"])
                tables["fusion"] = [systems.combined(name, text, image) for name in fusions]
            for table, members in tables.items():
                for system in members:
                    for split in ("dev", "test")[: 1 + bool(len(systems.truth["test"]))]:
                        scores = system.dev if split == "dev" else system.refit.scores
                        name, accuracy = short_name(system.name), systems.accuracy(scores, split)
                        rows.append((table, name, language, split, seed, accuracy))
    return pd.DataFrame(rows, columns=["table", "system", "language", "split", "seed", "accuracy"])


def markdown(results: pd.DataFrame) -> str:
    def cell(values: pd.Series) -> str:
        spread = f" ({100 * values.std():.1f})" if len(values) > 1 else ""
        return f"{100 * values.mean():.1f}{spread}"

    sections = []
    results = results.assign(column=results["language"] + ", " + results["split"])
    for table, title in TITLES.items():
        rows = results[results["table"] == table]
        body = "No training author has a photo.\n"
        if len(rows):
            cells = rows.pivot_table("accuracy", "system", "column", cell, sort=False).fillna("")
            body = markdown_table([["System", *cells.columns], *cells.reset_index().to_numpy()])
        sections.append(f"## {title}\n\n{body}\n")
    return "".join(sections) + (
        f"Accuracy: mean (standard deviation) of {results['seed'].nunique()} seed(s). Each seed "
        "draws a 70/30 split. Dev is its 30%, and test follows a refit on all training authors.\n"
    )


def write_results(results: pd.DataFrame, folder: Path) -> None:
    write_table(results, folder / "results.csv")
    (folder / "results.md").write_text(markdown(results), encoding="utf-8")
