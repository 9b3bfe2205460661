"""Running converted encoders on LiteRT, when a graph asks for them. It needs no Keras."""

import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from weakref import WeakValueDictionary

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from poikeras.quiet import hiding_standard_error
from poikeras.threads import CORES

KEY_NODE = "litert_key"  # In a graph, the name of a constant that says which encoder to run.
SUFFIX = ".tflite"
TOKENS_A_CALL = 256  # With more, a layer's values no longer fit a core's cache.

Features = tuple[np.ndarray, np.ndarray]  # [rows, steps, width] and [rows, width].

# Each interpreter has one thread, since cores that share a product spend much of it waiting.
_WORKERS = ThreadPoolExecutor(CORES)
LOADED: WeakValueDictionary[str, Runner] = WeakValueDictionary()


def run(key: bytes | np.ndarray, *arrays: np.ndarray) -> Features:
    """What a graph calls in place of an encoder. The graph's owner keeps the runner alive."""
    return LOADED[np.asarray(key).item().decode()](*arrays)


def runner_class(key: str) -> type[Runner]:
    """A key is an encoder's modality, an underscore, and a digest of its recipe."""
    return {"text": TextRunner, "image": PhotoRunner}[key.partition("_")[0]]


def load(key: str, content: bytes) -> Runner:
    return LOADED.setdefault(key, runner_class(key)(key, content))


def file_name(key: str, content: bytes) -> str:
    """It has a checksum, since LiteRT would run a damaged file."""
    return f"{key}-{zlib.crc32(content):08x}{SUFFIX}"


def key_of(name: str) -> str:
    return name.partition("-")[0]


class Runner:
    """Shares a batch out over the cores. No row's features depend on another row."""

    def __init__(self, key: str, content: bytes) -> None:
        self.key, self.content = key, content
        self._idle: list[Interpreter] = []

    def __call__(self, *arrays: np.ndarray) -> Features:
        raise NotImplementedError

    @contextmanager
    def _interpreter(self) -> Iterator[Interpreter]:
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = self._started()
        yield interpreter
        self._idle.append(interpreter)

    def _started(self) -> Interpreter:
        with hiding_standard_error():  # It announces its delegate.
            interpreter = Interpreter(model_content=self.content, num_threads=1)
            interpreter.allocate_tensors()
        return interpreter

    def _invoke(self, values: np.ndarray) -> np.ndarray:
        """[rows, 1 + steps, width]: each row's vector, and then its steps."""
        with self._interpreter() as interpreter:
            (given,), (output,) = interpreter.get_input_details(), interpreter.get_output_details()
            if tuple(given["shape"]) != values.shape:
                interpreter.resize_tensor_input(given["index"], values.shape)
                interpreter.allocate_tensors()
            interpreter.set_tensor(given["index"], values)
            interpreter.invoke()
            return interpreter.get_tensor(output["index"])


class TextRunner(Runner):
    """Only texts of one length run together, so nothing is spent on padding."""

    def __call__(self, *arrays: np.ndarray) -> Features:
        token_ids, mask = arrays
        groups = list(_of_one_length(mask.sum(axis=1)))
        batches = (token_ids[rows, :length] for rows, length in groups)
        parts = list(_WORKERS.map(self._invoke, batches))
        features = np.zeros((len(mask), 1 + mask.shape[1], parts[0].shape[2]), np.float32)
        for (rows, length), part in zip(groups, parts, strict=True):
            features[rows, : 1 + length] = part
        return features[:, 1:], features[:, 0]


class PhotoRunner(Runner):
    def __call__(self, *arrays: np.ndarray) -> Features:
        (pixels,) = arrays
        features = np.concatenate(list(_WORKERS.map(self._invoke, pixels[:, None])))
        return features[:, 1:], features[:, 0]


def _of_one_length(lengths: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    for length in np.unique(lengths).tolist():
        rows, most = np.flatnonzero(lengths == length), max(TOKENS_A_CALL // length, 1)
        for some in np.array_split(rows, -(-len(rows) // most)):
            yield some, length
