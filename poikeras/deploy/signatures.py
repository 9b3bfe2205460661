"""What a model answers when it is served. Every output has the batch first, as batching needs."""

import tensorflow as tf

from poikeras.models.author_model import AuthorModel
from poikeras.models.post_model import PostModel, Tensors

Model = PostModel | AuthorModel


def answer(model: Model, inputs: Tensors) -> Tensors:
    """The outputs of all the model's signatures."""
    if isinstance(model, AuthorModel):
        return _about_authors(model, inputs)
    return _about_posts(model, inputs)


def trace(model: Model) -> tf.types.experimental.ConcreteFunction:
    """`answer` as a graph."""
    specs = {name: tf.TensorSpec([None], tf.string, name) for name in model.input}
    function = tf.function(lambda **inputs: answer(model, inputs), autograph=False)
    return function.get_concrete_function(**specs)


def _classified(model: Model, scores: tf.Tensor) -> Tensors:
    classes = tf.constant(list(model.classes))
    return {
        "label": tf.gather(classes, tf.argmax(scores, axis=1)),
        "classes": tf.tile(classes[None], [tf.shape(scores)[0], 1]),
        "scores": scores,
    }


def _about_posts(model: PostModel, posts: Tensors) -> Tensors:
    matched = tf.debugging.assert_equal(
        *map(tf.size, posts.values()), "Both inputs need one element for each post"
    )
    with tf.control_dependencies([matched]):
        posts = {name: tf.identity(values) for name, values in posts.items()}
    outputs = model.run(posts)
    reply = _classified(model, outputs["scores"])
    reply |= {name: outputs[name] for name in ("embedding", "text_share") if name in outputs}
    if "has_image" in outputs:
        absent = tf.where(tf.equal(posts[model.visual_input], ""), "none", "unreadable")
        reply["image_status"] = tf.where(outputs["has_image"], "ok", absent)
    return reply


def _about_authors(model: AuthorModel, authors: Tensors) -> Tensors:
    outputs = model.run(authors)
    reply = outputs | _classified(model, outputs["scores"])
    reply["label"] = tf.where(tf.equal(outputs["status"], "ok"), reply["label"], "")
    if not any(profile.photos for profile in model.profiles.profiles):
        del reply["photos_used"]  # Its absence tells a client not to send photos.
    return reply


class InMemory:
    """A model behind the export's signatures."""

    def __init__(self, model: Model) -> None:
        self.classes, self.inputs = list(model.classes), set(model.input)
        self._answer = trace(model)
        self.outputs = set(self._answer.structured_outputs)

    def __call__(self, **inputs: list[bytes]) -> Tensors:
        reply = self._answer(**{name: tf.constant(values) for name, values in inputs.items()})
        return {name: value.numpy() for name, value in reply.items()}
