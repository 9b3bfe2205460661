"""Loading an export as TF Serving does: into a session, with no Keras and no poikeras.

As a script, it reads a version's folder from standard input, sends that version its own check
requests, and exits with a message if the answers differ. It needs only TensorFlow and
tensorflow-text, so it also runs in another environment.
"""

import base64
import gc
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

if __name__ == "__main__":
    # A server has none of the first three. TensorFlow would import the others, and not use them.
    for hidden in ("keras", "keras_hub", "poikeras", "h5py", "jax", "pandas", "scipy", "fsspec"):
        sys.modules[hidden] = None  # type: ignore[assignment]
    gc.disable()  # The process is short, and what it imports is never garbage.

import numpy as np
import tensorflow as tf
from tensorflow.python.saved_model.loader_impl import SavedModelLoader

CHECK = "assets.extra/check.json"
TOLERANCE = 1e-3
LIBRARY_SUFFIXES = (".so", ".dylib")
# The signs of a file pattern, and the stand-ins for a name's bytes that aren't UTF-8.
MISREAD_IN_PATHS = re.compile(r"[\[*?\\\udc80-\udcff]")


@contextmanager
def literal_path(folder: str) -> Iterator[str]:
    """A name for the folder that TensorFlow, which takes paths as patterns, won't misread."""
    if "://" in folder or not MISREAD_IN_PATHS.search(folder):
        yield folder
        return
    parent = "/tmp" if MISREAD_IN_PATHS.search(tempfile.gettempdir()) else None
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        link = Path(scratch, "export")
        link.symlink_to(Path(folder).absolute())
        yield str(link)


def text_op_libraries() -> list[Path]:
    """Importing tensorflow-text would load Keras too. Only its compiled ops are needed."""
    package = find_spec("tensorflow_text")
    files = Path(str(package and package.origin)).parent.glob("python/ops/_*")
    return [file for file in files if file.suffix in LIBRARY_SUFFIXES]


class Session:
    """It loads several times faster than the export's Python objects do."""

    def __init__(self, folder: str) -> None:
        for library in text_op_libraries():
            tf.load_library(str(library))
        config = tf.compat.v1.ConfigProto()
        # A second round of optimising slows the first call, and speeds up no other.
        config.graph_options.rewrite_options.meta_optimizer_iterations = 1
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default(), literal_path(folder) as path:
            loader = SavedModelLoader(path)
            self.amend(loader.saved_model.meta_graphs[0].graph_def)
            graph = loader.load(self._session, ["serve"])
        self.signatures: dict[str, Any] = {
            name: signature for name, signature in graph.signature_def.items() if name[0] != "_"
        }

    def amend(self, graph: Any) -> None:
        """May change the `GraphDef` before it is loaded."""

    def run(self, signature: str, inputs: dict[str, list[bytes]]) -> dict[str, np.ndarray]:
        names = self.signatures[signature]
        feed = {names.inputs[k].name: np.array(v, dtype=object) for k, v in inputs.items()}
        return self._session.run({k: info.name for k, info in names.outputs.items()}, feed)


def check_inputs(folder: str | Path) -> dict[str, list[bytes]]:
    inputs = json.loads(Path(folder, CHECK).read_bytes())["inputs"]
    return {name: list(map(base64.b64decode, rows)) for name, rows in inputs.items()}


def largest_difference(folder: str) -> float:
    """From the trained model's outputs, for the rows together and for each alone."""
    session, check = Session(folder), json.loads(Path(folder, CHECK).read_bytes())
    inputs = check_inputs(folder)
    count = len(next(iter(inputs.values())))
    gaps = [0.0]
    for signature in session.signatures:
        for rows in (slice(count), *(slice(row, row + 1) for row in range(count))):
            reply = session.run(signature, {name: some[rows] for name, some in inputs.items()})
            for name, values in reply.items():
                if values.shape[:1] != (len(range(count)[rows]),):
                    sys.exit(f"Its output {name} doesn't have the batch first.")
                if name in check["outputs"]:
                    gaps.append(np.abs(values - np.array(check["outputs"][name])[rows]).max())
    return float(np.max(gaps))


if __name__ == "__main__":
    gap = largest_difference(os.fsdecode(sys.stdin.buffer.read()))
    if not gap <= TOLERANCE:
        sys.exit(f"Its answers differ from the trained model's by {gap:.2g}.")
    print(f"TensorFlow {tf.__version__}: the answers agree within {gap:.1e}.", flush=True)
    os._exit(0)  # Unloading TensorFlow would add a quarter to the time.
