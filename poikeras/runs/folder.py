"""The run folder: where one may go, and how its files arrive. It loads without TensorFlow."""

import shutil
from pathlib import Path
from typing import Any

from poikeras.deploy.versions import latest_version
from poikeras.errors import PoikerasError
from poikeras.files import is_vacant, read_json, read_versioned
from poikeras.training.workspace import FOLDER_NAME, Workspace

FORMAT_VERSION = 3
CONFIG = "config.json"
MODEL = "model.keras"
METRICS = "metrics.json"
REPORT = "report.html"
EXPORT = "export"
PREDICTIONS = "predictions.csv"
SPLITS = "splits.csv"
FINGERPRINTS = "fingerprints.npz"
OUT_OF_FOLD = "out_of_fold.csv"
# Version 1 runs have only the first.
DATA_FILES = (PREDICTIONS, SPLITS, FINGERPRINTS, OUT_OF_FOLD)
# Version 1 runs have this page of posts. It must not outlive a run that is replaced.
OLD_PRIVATE_PAGE = "private-mistakes.html"
CONFIG_FIELDS = {"task": str, "classes": list, "settings": dict, "data": dict}


def read_config(folder: Path) -> dict[str, Any]:
    if _is_unfinished(folder):
        raise PoikerasError(
            f"The run in {folder} is not finished. Repeat its command to resume it."
        )
    config = read_versioned(folder / CONFIG, "run", FORMAT_VERSION)
    for name, kind in CONFIG_FIELDS.items():
        if not isinstance(config.get(name), kind):
            raise damaged(folder / CONFIG, f"it has no {name}")
    return config


def read_metrics(folder: Path) -> dict[str, Any]:
    path = folder / METRICS
    if not path.is_file():
        raise damaged(path, "it is missing")
    metrics = read_json(path)
    if not (isinstance(metrics, dict) and metrics.keys() & {"dev", "training"}):
        raise damaged(path, "it has no scores")
    return metrics


def damaged(path: Path, reason: str) -> PoikerasError:
    return PoikerasError(
        f"{path} is damaged: {reason}. Restore it from a copy of the run, or train again."
    )


def read_files(folder: Path) -> dict[str, bytes]:
    """Those of `DATA_FILES` that the run has. A user may remove them before sharing it."""
    return {name: (folder / name).read_bytes() for name in DATA_FILES if (folder / name).exists()}


def has_export(folder: Path) -> bool:
    return latest_version(folder / EXPORT) is not None


def check_destination(folder: Path, *, overwrite: bool) -> None:
    """A run goes to a new folder, to its own unfinished one, or over a run when that is asked."""
    if (folder / CONFIG).exists():
        read_config(folder)
        if not overwrite:
            raise PoikerasError(
                f"{folder} already holds a run. Choose another --out, or pass --overwrite."
            )
    elif not is_vacant(folder) and not (folder / FOLDER_NAME).is_dir():
        raise PoikerasError(f"{folder} exists and is not a run folder. Choose another --out.")


def next_free(stem: Path, *, resumable: bool = True) -> Path:
    """`stem`, `stem-2`, and so on: the first that is vacant, or whose run may be resumed."""
    folder, number = stem, 1
    while not (is_vacant(folder) or (resumable and _is_unfinished(folder))):
        number += 1
        folder = stem.with_name(f"{stem.name}-{number}")
    return folder


def _is_unfinished(folder: Path) -> bool:
    return (folder / FOLDER_NAME).is_dir() and not (folder / CONFIG).exists()


def publish(workspace: Workspace) -> Path:
    """Moves the workspace's draft into the run folder, and returns the folder that it went to.

    A draft without its export or report never replaces an earlier run, and goes beside it.
    `config.json` goes first and arrives last, so a folder that has one holds a whole model.
    """
    draft, folder = workspace.draft, workspace.folder.parent
    if (folder / CONFIG).exists() and not (has_export(draft) and (draft / REPORT).exists()):
        folder = next_free(folder.resolve(), resumable=False)
        folder.mkdir(exist_ok=True)
    for name in (CONFIG, OLD_PRIVATE_PAGE, *DATA_FILES):
        (folder / name).unlink(missing_ok=True)
    for directory in (EXPORT, "logs"):
        shutil.rmtree(folder / directory, ignore_errors=True)
    if workspace.logs.exists():
        shutil.move(workspace.logs, folder / "logs")
    for part in sorted(draft.iterdir(), key=lambda part: part.name == CONFIG):
        shutil.move(part, folder / part.name)
    draft.rmdir()
    workspace.discard()
    return folder
