"""A folder of finished runs' scores, so that an experiment resumes where it was killed."""

import hashlib
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras

from poikeras.errors import PoikerasError
from poikeras.files import is_vacant, read_json, read_versioned, stamp, write_json
from poikeras.training.presets import Choices
from poikeras.training.run import train
from poikeras.training.source import Source
from poikeras.training.workspace import open_workspace

FORMAT_VERSION = 1
FILE_NAME = "experiment.json"


class Experiment:
    """`shared` is what all its runs have in common. A folder made with anything else is refused."""

    def __init__(self, folder: Path, source: Source, shared: dict[str, Any]) -> None:
        self.folder, self.source = folder, source
        before = None
        if not is_vacant(folder):
            before = read_versioned(folder / FILE_NAME, "experiment", FORMAT_VERSION)
        shared = shared | {"data": source.records.digest()}
        if before is None:
            write_json(folder / FILE_NAME, stamp("experiment", FORMAT_VERSION) | shared)
        elif changed := [name for name, value in shared.items() if before.get(name) != value]:
            raise PoikerasError(
                f"{folder} holds an experiment that differs from this one in: "
                f"{', '.join(changed)}. Choose another --out."
            )

    def metrics(self, choices: Choices, *, use_test: bool) -> dict[str, Any]:
        """A run's `metrics.json`, with its `settings` and answers. The model is not kept."""
        key = repr([choices, choices.settings()]).encode()
        name = f"{choices.fusion}-seed{choices.seed}-{hashlib.sha256(key).hexdigest()[:10]}"
        path = self.folder / "runs" / f"{name}.json"
        if not path.exists():
            deadline = choices.deadline()
            with open_workspace(self.folder / "runs" / name, overwrite=True) as workspace:
                trained = train(
                    choices, self.source, workspace=workspace, deadline=deadline, use_test=use_test
                )
                if workspace.logs.exists():
                    shutil.copytree(workspace.logs, self.folder / "logs" / name, dirs_exist_ok=True)
                answers = {
                    "rows": trained.rows.tolist(),
                    "predicted": trained.scores.argmax(1).tolist(),
                }
                write_json(
                    path, trained.metrics | {"settings": trained.settings.public()} | answers
                )
            del trained
            keras.backend.clear_session()
        return read_json(path)


def common(choices: Choices, *, varied: set[str]) -> dict[str, Any]:
    return {name: value for name, value in asdict(choices).items() if name not in varied}
