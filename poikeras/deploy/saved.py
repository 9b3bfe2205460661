"""Running an export in this process, as TF Serving would."""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the tokenizer's ops)

from poikeras.deploy.versions import read_classes
from poikeras.errors import PoikerasError

SIGNATURE = "serving_default"


class Export:
    """One version, in a session. That loads several times faster than its Python objects do."""

    def __init__(self, version: Path) -> None:
        self.classes = read_classes(version)
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        try:
            with self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.loader.load(self._session, ["serve"], str(version))
        except (OSError, tf.errors.OpError) as error:
            raise PoikerasError(f"The export in {version} is damaged or incomplete.") from error
        signature = graph.signature_def[SIGNATURE]
        self.inputs = {name: info.name for name, info in signature.inputs.items()}
        self.outputs = {name: info.name for name, info in signature.outputs.items()}

    def __call__(self, texts: list[bytes], images: list[bytes]) -> dict[str, np.ndarray]:
        feed = {
            self.inputs["text"]: np.array(texts, dtype=object),
            self.inputs["image"]: np.array(images, dtype=object),
        }
        return self._session.run(self.outputs, feed)
