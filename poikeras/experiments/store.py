"""A folder of finished runs' scores, so that an experiment resumes where it was killed."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

from poikeras import progress
from poikeras.config.base import Config
from poikeras.errors import PoikerasError
from poikeras.experiments.folder import (
    FILE_NAME,
    FORMAT_VERSION,
    Result,
    read_description,
    read_result,
)
from poikeras.files import stamp, write_json
from poikeras.training.identity import run_identity
from poikeras.training.workspace import Workspace, open_workspace

OLD_PRIVATE_PAGE = "private-set-right.html"  # Version 1 folders have this page of posts.


class Experiment:
    """A folder that was made with other options, or with other data, is refused.

    Args:
        folder: A new one, or the experiment's own.
        description: What all its runs have in common.
        data: A digest of the data and its split.
    """

    def __init__(self, folder: Path, description: dict[str, Any], data: str) -> None:
        self.folder = folder
        before = read_description(folder, description)
        if before and before.get("data") != data:
            raise PoikerasError(
                f"{folder} holds an experiment on another split of the posts, or on other data, "
                "so new runs could not be compared with its own. Choose another --out."
            )
        if before and before["format_version"] < FORMAT_VERSION:
            progress.say(
                f"The runs in {folder} are from an earlier version of poikeras, which trained in "
                "another way. They are trained again, so that all scores can be compared."
            )
            (folder / OLD_PRIVATE_PAGE).unlink(missing_ok=True)
        content = stamp("experiment", FORMAT_VERSION) | description | {"data": data}
        write_json(folder / FILE_NAME, content)

    def result(self, config: Config, train: Callable[[Workspace], Result], **more: Any) -> Result:
        """The stored result of this config, or else the one that `train` gives.

        `more` has anything else that decides the result, and isn't fixed for the whole folder.
        """
        identity = json.loads(json.dumps(run_identity(config) | more))
        stem = f"{config.fusion}-seed{config.seed}"
        defaults = json.loads(json.dumps(type(config)().settings()))  # For fields added since.
        for stored in map(read_result, sorted((self.folder / "runs").glob(f"{stem}-*.json"))):
            if defaults | stored.get("identity", {}) == identity:
                return stored
        name = f"{stem}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}"
        path = self.folder / "runs" / f"{name}.json"
        with open_workspace(self.folder / "runs" / name, overwrite=True) as workspace:
            result = train(workspace)
            if workspace.logs.exists():
                shutil.copytree(workspace.logs, self.folder / "logs" / name, dirs_exist_ok=True)
            write_json(path, result | {"identity": identity})
        keras.backend.clear_session()
        return read_result(path)
