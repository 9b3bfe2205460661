"""The state of a run in progress, in one file that is replaced whole."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import keras
import numpy as np

from poikeras.errors import PoikerasError
from poikeras.files import is_whole_zip, staged
from poikeras.training.workspace import Workspace


@dataclass
class Position:
    """How far training has come. `step` counts within the epoch that is under way."""

    step: int = 0
    loss_sum: float = 0.0
    best_epoch: int = 0
    history: list[dict[str, float]] = field(default_factory=list)  # One row an epoch.


class Checkpoint:
    """`identity` is that of the run and its data. A checkpoint of any other is refused."""

    def __init__(self, workspace: Workspace, identity: dict[str, Any]) -> None:
        self.identity = identity | {"task": workspace.owner}
        self.path, self.logs = workspace.checkpoint, workspace.logs
        self.discard = workspace.discard
        if _is_of_another_run(workspace, self.identity):
            self.discard()

    def save(
        self, position: Position, variables: Sequence[keras.Variable], best: Sequence[np.ndarray]
    ) -> None:
        state = json.dumps({"identity": self.identity, "position": asdict(position)})
        arrays: dict[str, Any] = {f"now{i}": value.numpy() for i, value in enumerate(variables)}
        arrays |= {f"best{i}": value for i, value in enumerate(best)}
        with staged(self.path) as draft, draft.open("wb") as file:
            np.savez(file, state=state, **arrays)
            file.flush()
            os.fsync(file)  # Or else a power cut could leave the new name on half of the bytes.

    def restore(self, variables: Sequence[keras.Variable]) -> tuple[Position, list[np.ndarray]]:
        """Returns where the run stood, and the weights of its best epoch."""
        if not self.path.exists():
            return Position(), []
        with np.load(self.path) as stored:
            for i, variable in enumerate(variables):
                variable.assign(stored[f"now{i}"])
            best = [stored[name] for name in stored.files if name.startswith("best")]
            return Position(**json.loads(stored["state"].item())["position"]), best


@contextmanager
def guarding_other_tasks(workspace: Workspace) -> Iterator[None]:
    """Keeps a checkpoint from work that would never look at it, such as another task's.

    With `overwrite` the checkpoint goes, but only once the block has succeeded.
    """
    is_foreign = _is_of_another_run(workspace, {"task": workspace.owner})
    yield
    if is_foreign and _is_of_another_run(workspace, {"task": workspace.owner}):
        workspace.discard()


def _is_of_another_run(workspace: Workspace, identity: dict[str, Any]) -> bool:
    """Whether a checkpoint is there that this run can't resume. That needs `overwrite`."""
    if not workspace.checkpoint.exists():
        return False
    if not is_whole_zip(workspace.checkpoint):
        refusal = (
            f"The checkpoint {workspace.checkpoint} is damaged, so its run can't resume. Pass "
            "--overwrite to train from the first epoch. Cached features are reused."
        )
    elif changed := _differences(workspace, identity):
        refusal = (
            f"{workspace.folder.parent} holds an unfinished run, which differs from this one in: "
            f"{', '.join(changed)}. Repeat its command to resume it, choose another --out, "
            "or pass --overwrite to discard it."
        )
    else:
        return False
    if not workspace.overwrite:
        raise PoikerasError(refusal)
    return True


def _differences(workspace: Workspace, identity: dict[str, Any]) -> list[str]:
    with np.load(workspace.checkpoint) as stored:
        before = json.loads(stored["state"].item())["identity"]
    if "task" not in before:
        return ["poikeras version"]
    now = json.loads(json.dumps(identity))  # As it would be stored: a tuple becomes a list.
    return [name for name, value in now.items() if before.get(name) != value]
