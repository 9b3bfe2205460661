"""Running an export in this process."""

from typing import Any

import numpy as np
import tensorflow as tf

from poikeras.catalog import ENGINES
from poikeras.deploy.probe import Session
from poikeras.deploy.versions import ENGINE_FOLDER, SIGNATURE, own_signature, read_classes
from poikeras.engines import runners
from poikeras.errors import PoikerasError, require_choice
from poikeras.files import StrPath
from poikeras.records.location import Location


class Export(Session):
    """One numbered version. Without an `engine`, it takes its fastest for this machine."""

    def __init__(self, version: StrPath, engine: str | None = None) -> None:
        folder = Location(version)
        self.classes = read_classes(folder)
        self.engine = engine or usual_engine("litert" if has_engine(version) else "tensorflow")
        require_choice("engine", self.engine, ENGINES)
        if self.engine != "tensorflow" and not has_engine(version):
            raise PoikerasError(
                f"The export in {version} has only the engine tensorflow. For another, train with "
                f"--engine {self.engine}."
            )
        self._folder = folder if self.engine == "tensorflow" else folder / ENGINE_FOLDER
        try:
            self.identity = own_signature(self._folder)  # It differs between any two exports.
            super().__init__(str(self._folder))
        except (PoikerasError, OSError, tf.errors.OpError) as error:
            raise PoikerasError(f"The export in {version} is damaged or incomplete.") from error
        self.signatures[self.identity] = self.signatures[SIGNATURE]
        self.inputs = set(self.signatures[SIGNATURE].inputs)
        self.outputs = set(self.signatures[SIGNATURE].outputs)

    def __call__(self, **inputs: list[bytes]) -> dict[str, np.ndarray]:
        return self.run(SIGNATURE, inputs)

    def amend(self, graph: Any) -> None:
        """Connects the graph's calls out to the converted encoders beside it."""
        if self.engine == "tensorflow":
            return
        nodes = [node for function in graph.library.function for node in function.node_def]
        keys = {node.attr["value"].tensor.string_val[0].decode() for node in nodes if _is_key(node)}
        self._runners = [self._load_runner(key) for key in keys]
        # A graph names a Python function by a token, which only this process can give out.
        self._registry = tf.Graph()
        with self._registry.as_default():
            token = tf.numpy_function(runners.run, [], []).get_attr("token")
        for node in nodes:
            if node.op == "PyFuncStateless":
                node.attr["token"].s = token

    def _load_runner(self, key: str) -> runners.Runner:
        for name in tf.io.gfile.listdir(str(self._folder)):
            if runners.key_of(name) == key:
                content = (self._folder / name).read_bytes()
                if runners.file_name(key, content) == name:
                    return runners.load(key, content)
        raise FileNotFoundError(key)


def _is_key(node: Any) -> bool:
    return node.op == "Const" and runners.KEY_NODE in node.name


def has_engine(version: StrPath) -> bool:
    """Whether it carries converted encoders."""
    return (Location(version) / ENGINE_FOLDER).is_dir()


def usual_engine(trained_with: str) -> str:
    """Only TensorFlow uses a GPU."""
    return "tensorflow" if tf.config.get_visible_devices("GPU") else trained_with
