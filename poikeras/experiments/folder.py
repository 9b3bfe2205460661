"""Reading an experiment's folder, of this format version or of the first."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from poikeras.catalog import short_name
from poikeras.errors import PoikerasError
from poikeras.files import is_vacant, read_json, read_versioned
from poikeras.training.presets import Choices

FORMAT_VERSION = 2
FILE_NAME = "experiment.json"
STORED_NOTICE = (
    "These are STORED results, from an earlier version of poikeras and the data and split that it "
    "had. Nothing was trained, and --data was not read. For new scores, choose another --out."
)

Run = dict[str, Any]  # A run's `metrics.json`, with its `settings` and answers.


def describe(kind: str, choices: Choices, *, varied: set[str]) -> dict[str, Any]:
    """What all of an experiment's runs have in common."""
    common = {name: value for name, value in asdict(choices).items() if name not in varied}
    return {"kind": kind} | _without_paths(common)


def read_description(folder: Path, expected: dict[str, Any]) -> dict[str, Any] | None:
    """`None` for a new folder. One that was made with other options is refused."""
    if is_vacant(folder):
        return None
    stored = _without_paths(read_versioned(folder / FILE_NAME, "experiment", FORMAT_VERSION))
    if changed := [name for name, value in expected.items() if stored.get(name, value) != value]:
        raise PoikerasError(
            f"{folder} holds an experiment that differs from this one in: "
            f"{', '.join(changed)}. Choose another --out."
        )
    return stored


def read_run(path: Path) -> Run:
    try:
        return read_json(path)
    except PoikerasError as error:
        raise PoikerasError(f"{error}. Remove it, and that run is trained again.") from error


def version_1_runs(folder: Path, expected: dict[str, Any]) -> list[Run]:
    """All the runs of a version 1 folder, and none of any other."""
    description = read_description(folder, expected)
    if not description or description["format_version"] != 1:
        return []
    return [read_run(path) for path in sorted((folder / "runs").glob("*.json"))]


def find_run(runs: list[Run], choices: Choices) -> Run | None:
    """Finds a version 1 run by its settings. That is enough to show it, but not to reuse it."""
    settings = choices.settings()
    wanted = {"fusion": choices.fusion, "seed": choices.seed}
    wanted["image_encoder"] = short_name(settings.image_encoder)
    if choices.learning_rate is not None:
        wanted["learning_rate"] = choices.learning_rate
    if choices.dropout is not None:
        wanted["dropout"] = choices.dropout
    text_encoders = [settings.text_encoder]
    if choices.text_encoder is None:  # The posts' language chose between these two.
        text_encoders.append(settings.multilingual_encoder)
    for text_encoder in text_encoders:
        wanted["text_encoder"] = short_name(text_encoder)
        for run in runs:
            if wanted.items() <= run["settings"].items():
                return run
    return None


def _without_paths(options: dict[str, Any]) -> dict[str, Any]:
    return {
        name: short_name(value) if name.endswith("_encoder") and value else value
        for name, value in options.items()
    }
