"""Writing the SavedModel."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from poikeras.deploy.checks import publish
from poikeras.deploy.examples import write_examples
from poikeras.deploy.folding import folded
from poikeras.deploy.probe import literal_path
from poikeras.deploy.signatures import trace
from poikeras.deploy.versions import SIGNATURE, write_info
from poikeras.errors import PoikerasError
from poikeras.files import first_line
from poikeras.models.base import ServedModel
from poikeras.preprocess.tokens import Tokenizer


def export_model(model: ServedModel, base: Path, *, allow_change: bool = False) -> Path:
    """Adds the next numbered version under `base`, and returns its folder."""

    def write(draft: Path) -> None:
        draft.mkdir()
        with literal_path(str(draft)) as folder:
            _write(model, Path(folder))

    try:
        return publish(base, write, allow_change=allow_change)
    except (PoikerasError, OSError):
        raise
    except Exception as error:  # TensorFlow has its own errors, even for a full disk.
        raise PoikerasError(f"The export to {base} failed: {first_line(error)}") from error


def _write(model: ServedModel, folder: Path) -> None:
    with folded(model):
        answer = trace(model)
    # Only what the graph reads is saved. Keras's ExportArchive would store each weight twice,
    # and a tokenizer may have other tables, such as a cache of the words that it has seen.
    root = tf.Module()
    root.weights = list(answer.variables)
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
    write_info(folder, list(model.classes), model.schema)
    write_examples(model, list(signatures), folder)


def _part(answer: Any, names: set[str]) -> Any:
    """A signature with some of the outputs. They all call one graph, which is stored once."""

    def serve(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: value for name, value in answer(**inputs).items() if name in names}

    specs = answer.structured_input_signature[1]
    return tf.function(serve, autograph=False).get_concrete_function(**specs)
