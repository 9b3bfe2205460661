"""The base of the layers that a stored model is made of."""

from typing import Any, Self

import keras


class StoredLayer(keras.layers.Layer):
    """Stores the arguments that are named here, from the attributes of the same names."""

    parts: tuple[str, ...] = ()  # Each is a layer, a list of layers, or `None`.
    settings: tuple[str, ...] = ()  # Each is a plain value.

    def build(self, input_shape: Any = None) -> None:
        """The parts know their own sizes, so they are built with no shape."""
        for part in keras.tree.flatten([getattr(self, name) for name in self.parts]):
            if part is not None and not part.built:
                part.build(None)

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        names = (*self.parts, *self.settings)
        return super().get_config() | {name: serialize(getattr(self, name)) for name in names}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        stored = [name for name in cls.parts if name in config]
        stored = [name for name in stored if not isinstance(config[name], keras.layers.Layer)]
        deserialize = keras.saving.deserialize_keras_object
        return cls(**config | {name: deserialize(config[name]) for name in stored})
