"""A layer that is given other layers."""

from typing import Any, Self

import keras


class Composite(keras.layers.Layer):
    """Stores the arguments named in `parts`: each a layer, a list of layers, or `None`."""

    parts: tuple[str, ...]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        return super().get_config() | {name: serialize(getattr(self, name)) for name in self.parts}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        stored = [name for name in cls.parts if not isinstance(config[name], keras.layers.Layer)]
        deserialize = keras.saving.deserialize_keras_object
        return cls(**config | {name: deserialize(config[name]) for name in stored})
