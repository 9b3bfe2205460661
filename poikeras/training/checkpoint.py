"""The state of a run in progress, in one file that is replaced whole."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import keras
import numpy as np

from poikeras.errors import PoikerasError
from poikeras.files import staged
from poikeras.training.workspace import Workspace


@dataclass
class Position:
    """How far training has come. `step` counts within the epoch that is under way."""

    step: int = 0
    loss_sum: float = 0.0
    best_epoch: int = 0
    history: list[dict[str, float]] = field(default_factory=list)  # One row an epoch.


class Checkpoint:
    """`identity` describes the data and the settings. A checkpoint of any other is refused."""

    def __init__(self, workspace: Workspace, identity: dict[str, Any]) -> None:
        self.identity, self.path, self.logs = identity, workspace.checkpoint, workspace.logs
        if not self.path.exists():
            return
        with np.load(self.path) as stored:
            before = json.loads(stored["state"].item())["identity"]
        changed = [name for name, value in identity.items() if before.get(name) != value]
        if changed and workspace.overwrite:
            self.discard()
        elif changed:
            raise PoikerasError(
                f"{workspace.folder} holds a run, which differs from this one in: "
                f"{', '.join(changed)}. Repeat its command to resume it, choose another --out, "
                "or pass --overwrite to discard it."
            )

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        shutil.rmtree(self.logs, ignore_errors=True)

    def save(
        self, position: Position, variables: Sequence[keras.Variable], best: Sequence[np.ndarray]
    ) -> None:
        state = json.dumps({"identity": self.identity, "position": asdict(position)})
        arrays: dict[str, Any] = {f"now{i}": value.numpy() for i, value in enumerate(variables)}
        arrays |= {f"best{i}": value for i, value in enumerate(best)}
        with staged(self.path) as draft:
            np.savez(draft, state=state, **arrays)

    def restore(self, variables: Sequence[keras.Variable]) -> tuple[Position, list[np.ndarray]]:
        """Returns where the run stood, and the weights of its best epoch."""
        if not self.path.exists():
            return Position(), []
        with np.load(self.path) as stored:
            for i, variable in enumerate(variables):
                variable.assign(stored[f"now{i}"])
            best = [stored[name] for name in stored.files if name.startswith("best")]
            return Position(**json.loads(stored["state"].item())["position"]), best
