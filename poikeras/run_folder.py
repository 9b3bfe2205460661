"""The run folder: where one may go, and how its files arrive. Imports no TensorFlow."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from poikeras.errors import PoikerasError
from poikeras.files import is_vacant, read_versioned
from poikeras.training.workspace import FOLDER_NAME, Workspace

FORMAT_VERSION = 2
CONFIG = "config.json"
PREDICTIONS = "predictions.csv"
SPLITS = "splits.csv"
FINGERPRINTS = "fingerprints.npz"
DATA_FILES = (PREDICTIONS, SPLITS, FINGERPRINTS)  # Version 1 runs have only the first.
# Version 1 runs have this page of posts. It must not outlive a run that is replaced.
OLD_PRIVATE_PAGE = "private-mistakes.html"


def read_config(folder: Path) -> dict[str, Any]:
    if (folder / FOLDER_NAME).exists() and not (folder / CONFIG).exists():
        raise PoikerasError(
            f"The run in {folder} is not finished. Repeat its command to resume it."
        )
    return read_versioned(folder / CONFIG, "run", FORMAT_VERSION)


def read_files(folder: Path) -> dict[str, bytes]:
    """Those of `DATA_FILES` that the run has. A user may remove them before sharing it."""
    return {name: (folder / name).read_bytes() for name in DATA_FILES if (folder / name).exists()}


def export_of(folder: Path) -> Path:
    """The run's own SavedModel."""
    read_config(folder)
    return folder / "export" / "1"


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


def next_free(stem: Path) -> Path:
    """`stem`, `stem-2`, and so on: the first that holds no finished run."""
    folder, number = stem, 1
    while (folder / CONFIG).exists():
        number += 1
        folder = stem.with_name(f"{stem.name}-{number}")
    return folder


@contextmanager
def publishing(workspace: Workspace) -> Iterator[Path]:
    """Yields a folder for the run's files, and then moves them beside the workspace.

    An earlier run stays whole until then. `config.json` goes first and arrives last, so a
    folder that has one is complete.
    """
    draft, folder = workspace.folder / "files", workspace.folder.parent
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    yield draft
    if workspace.logs.exists():
        shutil.copytree(workspace.logs, draft / "logs")
    for name in (CONFIG, OLD_PRIVATE_PAGE, *DATA_FILES):
        (folder / name).unlink(missing_ok=True)
    for directory in ("export", "logs"):
        shutil.rmtree(folder / directory, ignore_errors=True)
    for part in sorted(draft.iterdir(), key=lambda part: part.name == CONFIG):
        part.replace(folder / part.name)
