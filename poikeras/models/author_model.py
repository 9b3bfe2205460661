"""The whole author-profiling model, from a serialised author to class scores."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from poikeras.data.limits import MAX_AUTHOR_BYTES, MAX_AUTHOR_PHOTOS, MAX_AUTHOR_TWEETS
from poikeras.inputs.columns import column_named
from poikeras.layers.base import Tensors
from poikeras.models.base import ServedModel
from poikeras.models.profile import ANSWERS, Profile
from poikeras.preprocess.tolerant import map_rows
from poikeras.records.parsing import parse_author
from poikeras.records.schema import serialize_author
from poikeras.stored_layer import StoredLayer


@keras.saving.register_keras_serializable("poikeras")
class Profiles(StoredLayer):
    """Sends each author to the profile of their language, one author at a time.

    Gives `ANSWERS` [batch, classes], `photos_used` [batch], and `status` [batch]: "ok", or, with
    scores of zero, "unreadable", "too large" or "unknown language".
    """

    parts = ("profiles",)

    def __init__(self, profiles: Sequence[Profile], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.profiles = list(profiles)
        self.classes = sorted({name for profile in profiles for name in profile.classes})
        self.supports_jit = False
        spec = tf.TensorSpec([None], tf.string)
        self._graph = tf.function(self._batch, [spec], autograph=False)

    def call(self, author: tf.Tensor) -> Tensors:
        return self._graph(author) if tf.executing_eagerly() else self._batch(author)

    def _batch(self, authors: tf.Tensor) -> Tensors:
        readable = map_rows(lambda row: tf.size(parse_author(row)["tweets"]), authors, 0)[1]
        specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, self._refusal(""))
        rows = (tf.where(readable, authors, ""), readable | tf.equal(authors, ""))
        return tf.map_fn(lambda row: self._one(*row), rows, fn_output_signature=specs)

    def _one(self, record: tf.Tensor, readable: tf.Tensor) -> Tensors:
        author = parse_author(record)
        languages = [profile.language for profile in self.profiles]
        # With one language there is nothing to choose, so an author needn't name it.
        unnamed = tf.equal(author["language"], "") & (len(languages) == 1)
        too_large = (
            (tf.strings.length(record) > MAX_AUTHOR_BYTES)
            | (tf.size(author["tweets"]) > MAX_AUTHOR_TWEETS)
            | (tf.size(author["photos"]) > MAX_AUTHOR_PHOTOS)
        )
        matches = tf.equal(author["language"], languages) | unnamed
        cases = tf.concat([[~readable, too_large], matches, [True]], axis=0)
        branches = [
            partial(self._refusal, "unreadable"),
            partial(self._refusal, "too large"),
            *(partial(self._answer, profile, author) for profile in self.profiles),
            partial(self._refusal, "unknown language"),
        ]
        return tf.switch_case(tf.cast(tf.where(cases)[0, 0], tf.int32), branches)

    def _answer(self, profile: Profile, author: Tensors) -> Tensors:
        outputs = profile.answer(author["tweets"], author["photos"])
        # A language may lack some of the classes.
        spread = np.equal.outer(list(profile.classes), list(self.classes)).astype(np.float32)
        answers = {name: (outputs[name] @ spread)[0] for name in ANSWERS}
        return answers | {"photos_used": outputs["photos_used"][0], "status": tf.constant("ok")}

    def _refusal(self, status: str) -> Tensors:
        nothing = dict.fromkeys(ANSWERS, tf.zeros(len(self.classes)))
        return nothing | {"photos_used": tf.constant(0), "status": tf.constant(status)}

    def compute_output_spec(self, author: keras.KerasTensor) -> Tensors:
        scores = {name: keras.KerasTensor((*author.shape, len(self.classes))) for name in ANSWERS}
        kinds = {"photos_used": "int32", "status": "string"}
        return scores | {name: keras.KerasTensor(author.shape, kinds[name]) for name in kinds}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Profiles:
        # Languages share encoders. Keras stores such a layer's weights once, but would make it anew
        # for each of them.
        made: dict[str, keras.layers.Layer] = {}

        def shared(part: dict[str, Any]) -> keras.layers.Layer:
            if (name := part["config"]["name"]) not in made:
                made[name] = keras.saving.deserialize_keras_object(part)
            return made[name]

        profiles = [
            Profile.from_config(own | {k: shared(own[k]) for k in ("tweets", "photos") if own[k]})
            for own in (profile["config"] for profile in config["profiles"])
        ]
        return cls(**config | {"profiles": profiles})


@keras.saving.register_keras_serializable("poikeras")
class AuthorModel(ServedModel):
    """A functional model of `{"author": ...}`, string [batch], giving scores [batch, classes].

    Each author is a serialised `tf.train.Example`, as `serialize_author` makes them.

    Args:
        profiles: The systems of each language.

    Example:
        model = keras.saving.load_model("runs/pan/model.keras")
        model({"author": [serialize_author("en", ["first tweet", "second tweet"])]})
    """

    def __init__(self, profiles: Profiles, **kwargs: Any) -> None:
        self.profiles = profiles
        inputs = {"author": keras.Input((), dtype="string", name="author")}
        super().__init__(inputs=inputs, outputs=profiles(inputs["author"])["scores"], **kwargs)
        self.classes = list(profiles.classes)

    def serve(self, inputs: Tensors) -> Tensors:
        outputs = self.profiles(inputs["author"])
        reply = outputs | self.classified(outputs["scores"])
        reply["label"] = tf.where(tf.equal(outputs["status"], "ok"), reply["label"], "")
        if not any(profile.photos for profile in self.profiles.profiles):
            del reply["photos_used"]  # Its absence tells a client not to send photos.
        return reply

    def example_inputs(self) -> dict[str, list[bytes]]:
        tweets = [text.decode() for text in column_named("text").examples()]
        photos = column_named("image").examples()
        languages = [profile.language for profile in self.profiles.profiles]
        authors = [serialize_author(language, tweets, photos) for language in languages]
        return {"author": [*authors, serialize_author(languages[0], []), b"no author"]}

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "profiles": keras.saving.serialize_keras_object(self.profiles)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> AuthorModel:
        return cls(
            **config | {"profiles": keras.saving.deserialize_keras_object(config["profiles"])}
        )
