"""Which devices train, and at what precision."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.python.util._pywrap_util_port import IsMklEnabled

from poikeras import progress

NVIDIA_DRIVER = Path("/proc/driver/nvidia/version")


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


def announcing_devices() -> AbstractContextManager[None]:
    """Among the block's first lines, says what it computes on."""
    return progress.after_first_message(_describe_devices())


def _describe_devices() -> str:
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        names = [detail.get("device_name", "unnamed") for detail in details]
        return f"Device: {len(gpus)} GPU(s): {', '.join(names)}."
    has_driver = NVIDIA_DRIVER.exists() or shutil.which("nvidia-smi")
    if not has_driver or tf.config.list_physical_devices("GPU"):
        return "Device: the CPU."
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "Device: the CPU, since CUDA_VISIBLE_DEVICES hides the GPUs."
    return (
        "Device: the CPU. This machine has an NVIDIA driver, but TensorFlow sees NO GPU, so CUDA "
        "probably failed to load. Check that nvidia-smi lists a GPU, and install CUDA with "
        "pip install 'tensorflow[and-cuda]'. TF_CPP_MIN_LOG_LEVEL=0 shows TensorFlow's reason."
    )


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
