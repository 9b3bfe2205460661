"""The paper's three tables: text systems, image encoders and fusions, by language."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pan2018.encoded import Encoders
from pan2018.features import AuthorFeatures
from pan2018.members import Members
from pan2018.presets import COMBINING_FUSIONS, PAPER_FUSIONS, PAPER_IMAGE_ENCODERS, AuthorConfig
from pan2018.source import open_source
from pan2018.systems import System, Systems
from poikeras import progress
from poikeras.catalog import short_name
from poikeras.data.writers import write_table
from poikeras.errors import PoikerasError, require_choice
from poikeras.experiments.folder import Result, describe
from poikeras.experiments.results import markdown_table
from poikeras.experiments.store import Experiment
from poikeras.runs.task import Comparison
from poikeras.training.identity import encoder_identity

TITLES = {"text": "Table 1: text", "image": "Table 2: images", "fusion": "Table 3: both"}
COLUMNS = ["table", "system", "language", "split", "seed", "accuracy"]


def compare(config: AuthorConfig, data: Any, out: Path, comparison: Comparison) -> str:
    """Each language and seed is a run of the experiment in `out`."""
    if comparison.baseline or comparison.set_right or len(comparison.text_encoders) > 1:
        raise PoikerasError(
            "The task pan takes one text encoder, and no --baseline or --set-right."
        )
    config = config.change(text_encoder=next(iter(comparison.text_encoders), None))
    fusions = list(comparison.fusions or PAPER_FUSIONS)
    fusions = list(COMBINING_FUSIONS) if fusions == ["all"] else fusions
    for fusion in fusions:
        require_choice("fusion", fusion, COMBINING_FUSIONS)
    images = list(comparison.image_encoders or PAPER_IMAGE_ENCODERS)
    rows_asked = {name: encoder_identity("image", name) for name in images}
    asked = {"fusions": fusions, "images": [[short_name(k), v] for k, v in rows_asked.items()]}
    encoders, rows = Encoders(config), []
    with open_source(data, config, photos=True) as source:
        experiment = Experiment(out, describe("compare", config, varied={"seed"}), source.digest())
        for language, authors in source.authors.items():
            features, members = AuthorFeatures(authors, config, encoders), source.members[language]
            for seed in range(config.seed, config.seed + comparison.seeds):
                progress.say(f"{language}, seed {seed}")
                train = partial(_accuracies, features, members, seed, fusions, images)
                run = config.change(seed=seed)
                rows += experiment.result(run, train, language=language, **asked)["rows"]
    results = pd.DataFrame(rows, columns=COLUMNS)
    write_table(results, out / "results.csv")
    (out / "results.md").write_text(markdown(results), encoding="utf-8")
    return f"{markdown(results)}\nThe tables are in {out}, as results.md and results.csv."


def _accuracies(
    features: AuthorFeatures,
    members: Members,
    seed: int,
    fusions: list[str],
    images: list[str],
    _: object,
) -> Result:
    """Its `rows` have the `COLUMNS` for each table, system and split."""
    config, language, rows = features.config, features.language, []
    own = config.text_systems(language)
    names = dict.fromkeys([*config.paper_text_systems(language), *own])
    systems = Systems(features, members, seed, config.deadline())
    tables: dict[str, list[System]] = {"text": [systems.text(name) for name in names]}
    if features.authors.have_training_photos:
        tables["image"] = [systems.image(name) for name in images]
        text = systems.best([system for system in tables["text"] if system.name in own])
        image = systems.best(tables["image"])
        tables["fusion"] = [systems.combined(name, text, image) for name in fusions]
    for table, some in tables.items():
        for system in some:
            for split in [name for name, truth in systems.truth.items() if len(truth)]:
                accuracy = systems.accuracy(
                    system.dev if split == "dev" else system.refit.scores, split
                )
                rows.append([table, short_name(system.name), language, split, seed, accuracy])
    return {"rows": rows}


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
