"""Running an export in this process."""

import numpy as np
import tensorflow as tf

from poikeras.deploy.probe import Session
from poikeras.deploy.versions import SIGNATURE, own_signature, read_classes
from poikeras.errors import PoikerasError
from poikeras.files import StrPath
from poikeras.records.location import Location


class Export(Session):
    """One numbered version."""

    def __init__(self, version: StrPath) -> None:
        self._folder = Location(version)
        self.classes = read_classes(self._folder)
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
