"""What an export must pass before it becomes a version that a server can see."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from poikeras.deploy import probe
from poikeras.deploy.saved import Export, has_engine
from poikeras.deploy.versions import (
    INFO,
    SIGNATURE,
    add_version,
    latest_version,
    own_signature,
    read_classes,
    read_schema,
)
from poikeras.errors import PoikerasError, listing
from poikeras.files import first_line, staged

PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc", "GeneratorDataset"}


def publish(base: Path, write: Callable[[Path], object], *, allow_change: bool = False) -> Path:
    """Has `write` fill a draft, checks it, and renames it in as the next version."""

    def write_and_check(draft: Path) -> None:
        with _fresh_process() as replay:  # It starts up while the draft is written.
            write(draft)
            graph = _read_graph(draft)
            if problem := _unservable(graph):
                raise PoikerasError(f"TF Serving couldn't run this export. {problem}")
            served = base / str(latest_version(base))
            if not allow_change and (change := _change(served, draft, graph)):
                raise PoikerasError(
                    f"This export would break the callers of {served}: {change}. "
                    "Choose another folder, or pass --allow-change."
                )
            _add_own_signature(draft, graph)
            if (draft / probe.CHECK).exists():  # The first exports had none.
                replay(draft)
            if has_engine(draft):
                _try_engine(draft)

    return add_version(base, write_and_check)


@contextmanager
def _fresh_process() -> Iterator[Callable[[Path], None]]:
    """It knows only the ops of TensorFlow and tensorflow-text, which are those of the server."""
    with subprocess.Popen(
        [sys.executable, "-P", probe.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "TF_CPP_MIN_LOG_LEVEL": "3"},
    ) as process:

        def replay(draft: Path) -> None:
            said = process.communicate(os.fsencode(draft))[1].decode(errors="replace").strip()
            if process.returncode:
                reason = (
                    said.rpartition("\n")[2][:300] if process.returncode > 0 else "It was killed."
                )
                raise PoikerasError(f"The export failed its check in a fresh process. {reason}")

        try:
            yield replay
        finally:
            process.kill()


def _try_engine(draft: Path) -> None:
    """The fresh process can't, since this engine calls back into poikeras."""
    export = Export(draft, "litert")
    try:
        export(**probe.check_inputs(draft))
    except tf.errors.OpError as error:
        raise PoikerasError(f"The export failed on LiteRT: {first_line(error)}") from error


def _read_graph(version: Path) -> Any:
    try:
        return SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs[0]
    except (DecodeError, IndexError) as error:
        raise PoikerasError(f"The export in {version} is damaged.") from error


def _add_own_signature(draft: Path, graph: Any) -> None:
    """It names the same tensors as `SIGNATURE`, so a server warms up and batches both as one."""
    name = own_signature(draft)
    if name not in graph.signature_def:
        graph.signature_def[name].CopyFrom(graph.signature_def[SIGNATURE])
        saved = SavedModel(saved_model_schema_version=1, meta_graphs=[graph])
        with staged(draft / "saved_model.pb") as file:
            file.write_bytes(saved.SerializeToString(deterministic=True))


def _unservable(graph: Any) -> str | None:
    functions = graph.graph_def.library.function
    nodes = list(chain(graph.graph_def.node, *(function.node_def for function in functions)))
    # Names that start with an underscore are kernels of one build, such as oneDNN's.
    ops = {n.op for n in nodes if n.op in PYTHON_OPS or n.op.startswith(("Xla", "_Xla", "_Mkl"))}
    if ops:
        return f"It has the ops {listing(sorted(ops))}."
    if any(
        "_XlaMustCompile" in x.attr and x.attr["_XlaMustCompile"].b for x in (*nodes, *functions)
    ):
        return "It has a function that needs XLA."
    for tensor, (_, shape) in _interface(graph).items():
        if shape[:1] != [-1]:
            return f"The batch is not the first dimension of {tensor}."
    return None


def _interface(graph: Any) -> dict[str, tuple[int, list[int]]]:
    return {
        f"the {side} {name} of {signature}": (info.dtype, [d.size for d in info.tensor_shape.dim])
        for signature, definition in graph.signature_def.items()
        if signature[0] != "_"
        for side, tensors in (("input", definition.inputs), ("output", definition.outputs))
        for name, info in tensors.items()
    }


def _change(served: Path, draft: Path, graph: Any) -> str | None:
    """A new output or signature breaks no caller."""
    if not (served / "saved_model.pb").exists():
        return None
    if not (served / INFO).exists():
        return "that version is not a poikeras export"
    if read_classes(served) != read_classes(draft):
        return (
            f"its classes are {listing(read_classes(draft))}, not {listing(read_classes(served))}"
        )
    if read_schema(served) != read_schema(draft):
        return "it reads other columns, or gives another number of labels"
    before, after = _interface(_read_graph(served)), _interface(graph)
    changed = sorted(name for name in before if after.get(name) != before[name])
    return f"{changed[0]} is gone or has changed" if changed else None
