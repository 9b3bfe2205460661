"""Which devices train, and at what precision."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.python.util._pywrap_util_port import IsMklEnabled


@dataclass(frozen=True)
class Devices:
    names: Sequence[str] = ()  # Mirrored when there are several.
    policy: str = "float32"  # For the encoders that are tuned. Their weights stay float32.

    def strategy(self, batch_size: int) -> tf.distribute.Strategy:
        names = self.names[:batch_size]  # Each device needs a post of every batch.
        if len(names) < 2:
            return tf.distribute.get_strategy()
        return _mirrored(tuple(names))


@cache
def _mirrored(names: tuple[str, ...]) -> tf.distribute.Strategy:
    """One for the process: a second would reuse the first's collective keys, and abort."""
    return tf.distribute.MirroredStrategy(list(names))


def visible_devices() -> Devices:
    """Every visible GPU, or else the CPU, in half precision where the hardware computes in it."""
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return Devices(policy="mixed_bfloat16" if _cpu_has_bfloat16() else "float32")
    tf.config.experimental.enable_op_determinism()  # CPU kernels are deterministic already.
    details = map(tf.config.experimental.get_device_details, gpus)
    capability = min(detail.get("compute_capability", (0, 0)) for detail in details)
    names = [device.name for device in tf.config.list_logical_devices("GPU")]
    return Devices(names, policy_for(capability))


def _cpu_has_bfloat16() -> bool:
    """TensorFlow reaches these instructions only through oneDNN. Emulated, bfloat16 is slower."""
    info = Path("/proc/cpuinfo")
    return IsMklEnabled() and info.exists() and "avx512_bf16" in info.read_text()


def policy_for(compute_capability: tuple[int, int]) -> str:
    if compute_capability >= (8, 0):
        return "mixed_bfloat16"
    return "mixed_float16" if compute_capability >= (7, 0) else "float32"


@contextmanager
def computing_in(policy: str, backbones: Sequence[keras.Model]) -> Iterator[None]:
    """Graphs traced inside the block use `policy`. Those traced later, as exports are, don't."""
    layers = [layer for backbone in backbones for layer in backbone._flatten_layers()]
    layers = [layer for layer in layers if layer.dtype_policy.name == "float32"]
    for layer in layers:
        layer.dtype_policy = policy
    try:
        yield
    finally:
        for layer in layers:
            layer.dtype_policy = "float32"
