"""The folder that a run works in until it is finished."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from poikeras.errors import PoikerasError

FOLDER_NAME = "unfinished-run"


@dataclass(frozen=True)
class Workspace:
    folder: Path
    overwrite: bool  # Whether a checkpoint of other data or settings may be discarded.

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.npz"

    @property
    def logs(self) -> Path:
        return self.folder / "logs"


@contextmanager
def open_workspace(parent: Path, *, overwrite: bool = False) -> Iterator[Workspace]:
    """The workspace is removed afterwards, unless the block failed and left a checkpoint."""
    is_new = not parent.exists()
    workspace = Workspace(parent / FOLDER_NAME, overwrite)
    workspace.folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(workspace.folder / "lock").acquire(timeout=0)
    except Timeout:
        raise PoikerasError(f"Another run is writing to {parent}. Choose another --out.") from None
    with lock:
        for draft in workspace.folder.glob(".draft-*.npz"):  # From a kill in mid-write.
            draft.unlink()
        try:
            yield workspace
            workspace.checkpoint.unlink(missing_ok=True)
        finally:
            if not workspace.checkpoint.exists():
                shutil.rmtree(workspace.folder, ignore_errors=True)
                if is_new:
                    with suppress(OSError):
                        parent.rmdir()
