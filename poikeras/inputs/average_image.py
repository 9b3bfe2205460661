"""The picture that stands in for a missing photo. No training photo may show through it."""

import numpy as np

LEAST_PHOTOS = 100
GREY = 127.5
SAMPLED_ROWS = slice(None, None, 8)


class AverageImage:
    """The pixel mean of some photos, or plain grey if that would show any of them.

    Unrelated photos' edges cancel: the mean of n has 1 / n of their edges' energy. So what is left
    tells how many different photos there are, also when some are copies or of one scene.
    """

    def __init__(self, size: int) -> None:
        self._total = np.zeros((size, size, 3), np.int64)
        self._edge_energy, self.count = 0.0, 0

    def add(self, photos: np.ndarray) -> None:
        """`photos` is uint8 [at most 256, size, size, 3]."""
        self._total += photos.sum(axis=0, dtype=np.uint16)
        self._edge_energy += _edge_energy(photos)
        self.count += len(photos)

    def pixels(self) -> np.ndarray:
        mean = (self._total / max(self.count, 1)).astype(np.float32)
        typical_energy = self._edge_energy / max(self.count, 1)
        hides_them = LEAST_PHOTOS * _edge_energy(mean[None]) < typical_energy
        return mean if hides_them else np.full_like(mean, GREY)


def _edge_energy(photos: np.ndarray) -> float:
    steps = np.diff(photos[:, SAMPLED_ROWS].astype(np.float32), axis=2)
    return float(np.square(steps).sum())
