"""A layer that is given other layers."""

from typing import Any, Self

import keras


class Composite(keras.layers.Layer):
    """Stores the arguments named in `parts`: each a layer, a list of layers, or `None`."""

    parts: tuple[str, ...]

    def build(self, input_shape: Any = None) -> None:
        """The parts know their own sizes, so they are built with no shape."""
        for part in keras.tree.flatten([getattr(self, name) for name in self.parts]):
            if part is not None and not part.built:
                part.build(None)

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        return super().get_config() | {name: serialize(getattr(self, name)) for name in self.parts}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        stored = [name for name in cls.parts if not isinstance(config[name], keras.layers.Layer)]
        deserialize = keras.saving.deserialize_keras_object
        return cls(**config | {name: deserialize(config[name]) for name in stored})
