"""A folder of finished runs' scores, so that an experiment resumes where it was killed."""

import hashlib
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras

from poikeras import progress
from poikeras.errors import PoikerasError
from poikeras.experiments.folder import FILE_NAME, FORMAT_VERSION, read_description, read_run
from poikeras.files import stamp, write_json
from poikeras.training.assembly import settle
from poikeras.training.devices import visible_devices
from poikeras.training.identity import run_identity
from poikeras.training.presets import Choices
from poikeras.training.run import train
from poikeras.training.source import Source
from poikeras.training.workspace import open_workspace

OLD_PRIVATE_PAGE = "private-set-right.html"  # Version 1 folders have this page of posts.


class Experiment:
    """`shared` is what all its runs have in common. A folder made with anything else is refused."""

    def __init__(self, folder: Path, source: Source, shared: dict[str, Any]) -> None:
        self.folder, self.source = folder, source
        before, data = read_description(folder, shared), source.records.digest()
        if before and before.get("data") != data:
            raise PoikerasError(
                f"{folder} holds an experiment on another split of the posts, or on other data, "
                "so new runs could not be compared with its own. Choose another --out."
            )
        if before and before["format_version"] == 1:
            progress.say(
                f"The runs in {folder} are from an earlier version of poikeras, which trained in "
                "another way. They are trained again, so that all scores can be compared."
            )
            (folder / OLD_PRIVATE_PAGE).unlink(missing_ok=True)
        write_json(
            folder / FILE_NAME, stamp("experiment", FORMAT_VERSION) | shared | {"data": data}
        )

    def metrics(self, choices: Choices, *, use_test: bool) -> dict[str, Any]:
        """A run's `metrics.json`, with its `settings` and answers. The model is not kept."""
        name = f"{choices.fusion}-seed{choices.seed}-{self._key(choices)}"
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
        return read_run(path)

    def _key(self, choices: Choices) -> str:
        """Covers all that decides a run's result and isn't fixed for the whole folder."""
        with progress.shown(False):  # Training explains these choices itself.
            settings = settle(choices, self.source)
        identity = run_identity(asdict(settings))
        if settings.tune_text or settings.tune_image:
            identity["precision"] = visible_devices().policy
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
