"""The folder that a run works in until it is finished."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from poikeras import progress
from poikeras.errors import PoikerasError

FOLDER_NAME = "unfinished-run"


@dataclass(frozen=True)
class Workspace:
    folder: Path
    overwrite: bool  # Whether a checkpoint of other data or settings may be discarded.
    owner: str | None = None  # The kind of run that works here. It resumes only its own kind.

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.npz"

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    @property
    def draft(self) -> Path:
        """Where the run's files wait until they are all written."""
        return self.folder / "files"

    def discard(self) -> None:
        self.checkpoint.unlink(missing_ok=True)
        shutil.rmtree(self.logs, ignore_errors=True)


@contextmanager
def open_workspace(
    parent: Path, *, overwrite: bool = False, owner: str | None = None
) -> Iterator[Workspace]:
    """It is removed afterwards, unless the block failed and left a checkpoint or a draft."""
    is_new = not parent.exists()
    workspace = Workspace(parent / FOLDER_NAME, overwrite, owner)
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
            workspace.discard()
        except KeyboardInterrupt:
            if workspace.checkpoint.exists():
                progress.say("Interrupted. Repeat the command to resume from the checkpoint.")
            raise
        finally:
            if not (workspace.checkpoint.exists() or workspace.draft.exists()):
                shutil.rmtree(workspace.folder, ignore_errors=True)
                if is_new:
                    with suppress(OSError):
                        parent.rmdir()
