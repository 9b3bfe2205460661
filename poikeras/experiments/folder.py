"""Reading an experiment's folder, of this format version or of an earlier one."""

from pathlib import Path
from typing import Any

from poikeras.catalog import short_name
from poikeras.config.base import Config
from poikeras.errors import PoikerasError
from poikeras.files import is_vacant, read_json, read_versioned

FORMAT_VERSION = 3
FILE_NAME = "experiment.json"
STORED_NOTICE = (
    "These are STORED results, from an earlier version of poikeras and the data and split that it "
    "had. Nothing was trained, and --data was not read. For new scores, choose another --out."
)

Result = dict[str, Any]  # A run's `metrics.json`, with its `settings` and answers.


def describe(kind: str, config: Config, *, varied: set[str]) -> dict[str, Any]:
    """The options that all of an experiment's runs have in common."""
    names = [
        name for name, one in config.options().items() if not (one.about_data or name in varied)
    ]
    common = {name: config.given.get(name, config.default(name)) for name in names}
    return {"kind": kind} | config.without_paths(common)


def read_description(folder: Path, expected: dict[str, Any]) -> dict[str, Any] | None:
    """`None` for a new folder. One that was made with other options is refused."""
    if is_vacant(folder):
        return None
    stored = Config.without_paths(read_versioned(folder / FILE_NAME, "experiment", FORMAT_VERSION))
    if changed := [name for name, value in expected.items() if stored.get(name, value) != value]:
        raise PoikerasError(
            f"{folder} holds an experiment that differs from this one in: "
            f"{', '.join(changed)}. Choose another --out."
        )
    return stored


def read_result(path: Path) -> Result:
    try:
        return read_json(path)
    except PoikerasError as error:
        raise PoikerasError(f"{error}. Remove it, and that run is trained again.") from error


def older_runs(folder: Path, expected: dict[str, Any]) -> list[Result]:
    """All the runs of a folder of an earlier format version, and none of any other."""
    description = read_description(folder, expected)
    if not description or description["format_version"] == FORMAT_VERSION:
        return []
    return [read_result(path) for path in sorted((folder / "runs").glob("*.json"))]


def find_older_run(runs: list[Result], config: Config) -> Result | None:
    """By its settings, which are enough to show it, but not to reuse it."""
    wanted = {"fusion": config.fusion, "seed": config.seed}
    wanted["image_encoder"] = short_name(config.image_encoder)
    text_encoders = [config.text_encoder]
    if "text_encoder" not in config.given:  # The posts' language chose between these two.
        text_encoders.append(config.multilingual_encoder)
    for text_encoder in text_encoders:
        wanted["text_encoder"] = short_name(text_encoder)
        for run in runs:
            if wanted.items() <= run["settings"].items():
                return run
    return None
