"""Running an export in this process, as TF Serving would."""

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the tokenizer's ops)

from poikeras.deploy.versions import SIGNATURE, read_classes
from poikeras.errors import PoikerasError
from poikeras.files import StrPath
from poikeras.records.location import Location


class Export:
    """One version, in a session. That loads several times faster than its Python objects do."""

    def __init__(self, version: StrPath) -> None:
        self._folder = Location(version)
        self.classes = read_classes(self._folder)
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.loader.load(self._session, ["serve"], str(version))
        except (OSError, tf.errors.OpError) as error:
            raise PoikerasError(f"The export in {version} is damaged or incomplete.") from error
        self.signatures = {k: v for k, v in graph.signature_def.items() if not k.startswith("__")}
        self.inputs = set(self.signatures[SIGNATURE].inputs)
        self.outputs = set(self.signatures[SIGNATURE].outputs)

    @property
    def identity(self) -> str:
        """Differs between any two exports."""
        return (self._folder / "fingerprint.pb").read_bytes().hex()

    def __call__(self, **inputs: list[bytes]) -> dict[str, np.ndarray]:
        return self.run(SIGNATURE, inputs)

    def run(self, signature: str, inputs: dict[str, list[bytes]]) -> dict[str, np.ndarray]:
        names = self.signatures[signature]
        feed = {names.inputs[k].name: np.array(v, dtype=object) for k, v in inputs.items()}
        return self._session.run({k: info.name for k, info in names.outputs.items()}, feed)
