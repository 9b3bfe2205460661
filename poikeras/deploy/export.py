"""Writing the SavedModel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from poikeras.catalog import find_engine
from poikeras.deploy.checks import publish
from poikeras.deploy.examples import write_examples
from poikeras.deploy.folding import folded
from poikeras.deploy.probe import literal_path
from poikeras.deploy.signatures import trace
from poikeras.deploy.versions import ENGINE_FOLDER, SIGNATURE, write_info
from poikeras.deploy.widening import Widener
from poikeras.encoders.halving import halves
from poikeras.encoders.layers import encoders_of
from poikeras.engines.base import Engine
from poikeras.errors import PoikerasError
from poikeras.files import first_line
from poikeras.models.base import ServedModel
from poikeras.preprocess.tokens import Tokenizer


def export_model(
    model: ServedModel, base: Path, engine: str = "tensorflow", *, allow_change: bool = False
) -> Path:
    """Adds the next numbered version under `base`, and returns its folder.

    Beside the plain SavedModel, it carries what this `engine` needs.
    """

    def write(draft: Path) -> None:
        draft.mkdir()
        with literal_path(str(draft)) as folder:
            _write(model, Path(folder))
            _write_for_engine(model, find_engine(engine), Path(folder, ENGINE_FOLDER))

    try:
        return publish(base, write, allow_change=allow_change)
    except PoikerasError, OSError:
        raise
    except Exception as error:  # TensorFlow has its own errors, even for a full disk.
        raise PoikerasError(f"The export to {base} failed: {first_line(error)}") from error


def _write(model: ServedModel, folder: Path) -> None:
    widener = Widener(halves(model))
    with folded(model):
        answer = trace(model, widener.reading)
    signatures = _save(model, answer, folder, [widener, widener.stored, widener.wide])
    write_info(folder, list(model.classes), model.schema)
    write_examples(model, signatures, folder)


def _write_for_engine(model: ServedModel, engine: Engine, folder: Path) -> None:
    """The same graph once more, with a call out in place of each encoder and its weights."""
    encoders = encoders_of(model)
    if files := engine.files(encoders):
        with engine.running(encoders):
            answer = trace(model)
        _save(model, answer, folder)
        for name, content in files.items():
            (folder / name).write_bytes(content)


def _save(model: ServedModel, answer: Any, folder: Path, others: Sequence[Any] = ()) -> list[str]:
    """Saves these `others` too. Returns the names of the signatures."""
    # Only what the graph reads is saved. Keras's ExportArchive would store each weight twice,
    # and a tokenizer may have other tables, such as a cache of the words that it has seen.
    root = tf.Module()
    root.weights = list(answer.variables)
    root.others = list(others)
    root.tables = [
        part
        for layer in model._flatten_layers()
        if isinstance(layer, Tokenizer)
        for part in tf.train.TrackableView(layer.vocabulary).descendants()
        if isinstance(part, tf.saved_model.experimental.TrackableResource)
        and any(part.resource_handle is read for read in answer.captured_inputs)
    ]
    outputs = set(answer.structured_outputs)
    signatures = {SIGNATURE: _part(answer, outputs - {"embedding"})}
    if "embedding" in outputs:
        signatures["embeddings"] = _part(answer, outputs & {"embedding", "image_status"})
    # Gradients would be traced through every branch, and nothing that serves needs them.
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(folder), signatures, options)
    return list(signatures)


def _part(answer: Any, names: set[str]) -> Any:
    """A signature with some of the outputs. They all call one graph, which is stored once."""

    def serve(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: value for name, value in answer(**inputs).items() if name in names}

    specs = answer.structured_input_signature[1]
    return tf.function(serve, autograph=False).get_concrete_function(**specs)
