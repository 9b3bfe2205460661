"""Writing the SavedModel."""

from pathlib import Path

import tensorflow as tf

from poikeras.deploy.signatures import Model, trace
from poikeras.deploy.versions import add_version, write_info
from poikeras.preprocess.tokens import Tokenizer


def export_model(model: Model, base: Path) -> Path:
    """Adds the next numbered version under `base`, and returns its folder."""
    # Only what the signature reads is saved. Keras's ExportArchive would store each weight twice.
    signature, root = trace(model), tf.Module()
    root.weights = list(signature.variables)
    root.tables = [
        part
        for layer in model._flatten_layers()
        if isinstance(layer, Tokenizer)
        for part in tf.train.TrackableView(layer.vocabulary).descendants()
        if isinstance(part, tf.saved_model.experimental.TrackableResource)
    ]

    def write(folder: Path) -> None:
        tf.saved_model.save(root, str(folder), signature)
        write_info(folder, list(model.classes))

    return add_version(base, write)
