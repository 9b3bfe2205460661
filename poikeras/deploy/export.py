"""Writing the SavedModel."""

from pathlib import Path

import keras
import tensorflow as tf

from poikeras.deploy.versions import add_version, write_info
from poikeras.models.post_model import PostModel, Tensors

INPUTS = [tf.TensorSpec([None], tf.string, name) for name in ("text", "image")]


def answer(
    model: PostModel, text: tf.Tensor, image: tf.Tensor, *, embedding: bool = False
) -> Tensors:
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


def export_model(model: PostModel, base: Path) -> Path:
    """Adds the next numbered version under `base`, and returns its folder."""

    def write(folder: Path) -> None:
        archive = keras.export.ExportArchive()
        archive.track(model)
        archive.add_endpoint(
            "serving_default", lambda text, image: answer(model, text, image), INPUTS
        )
        archive.write_out(str(folder), verbose=False)
        write_info(folder, list(model.classes))

    return add_version(base, write)
