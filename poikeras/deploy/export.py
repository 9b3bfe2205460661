"""Writing the SavedModel."""

from pathlib import Path

import tensorflow as tf

from poikeras.deploy.versions import add_version, write_info
from poikeras.models.post_model import PostModel, Tensors

INPUTS = [tf.TensorSpec([None], tf.string, name) for name in ("text", "image")]


def _answer(model: PostModel, text: tf.Tensor, image: tf.Tensor, *, embedding: bool) -> Tensors:
    """The `serving_default` signature. Every output has the batch first, as batching needs."""
    matched = tf.debugging.assert_equal(
        tf.size(text), tf.size(image), "`text` and `image` need one element for each post"
    )
    with tf.control_dependencies([matched]):
        text, image = tf.identity(text), tf.identity(image)
    outputs = model.run({"text": text, "image": image})
    classes, scores = tf.constant(list(model.classes)), outputs["scores"]
    reply = {
        "label": tf.gather(classes, tf.argmax(scores, axis=1)),
        "classes": tf.tile(classes[None], [tf.shape(scores)[0], 1]),
        "scores": scores,
    }
    if embedding:
        reply["embedding"] = outputs["embedding"]
    if "text_share" in outputs:
        reply["text_share"] = outputs["text_share"]
    if "has_image" in outputs:
        absent = tf.where(tf.equal(image, ""), "none", "unreadable")
        reply["image_status"] = tf.where(outputs["has_image"], "ok", absent)
    return reply


def trace(model: PostModel, *, embedding: bool = False) -> tf.types.experimental.ConcreteFunction:
    def serve(text: tf.Tensor, image: tf.Tensor) -> Tensors:
        return _answer(model, text, image, embedding=embedding)

    return tf.function(serve, INPUTS, autograph=False).get_concrete_function()


def export_model(model: PostModel, base: Path) -> Path:
    """Adds the next numbered version under `base`, and returns its folder."""
    # Only what the signature reads is saved. Keras's ExportArchive would store each weight twice.
    signature, root = trace(model), tf.Module()
    root.weights = list(signature.variables)
    if model.tokenizer:
        parts = tf.train.TrackableView(model.tokenizer.vocabulary).descendants()
        resource = tf.saved_model.experimental.TrackableResource
        root.tables = [part for part in parts if isinstance(part, resource)]

    def write(folder: Path) -> None:
        tf.saved_model.save(root, str(folder), signature)
        write_info(folder, list(model.classes))

    return add_version(base, write)
