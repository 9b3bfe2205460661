"""Letting a new fit use the frozen encoders of the run that it replaces, which are slow to load."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from poikeras.config.posts import PostConfig
from poikeras.encoders.digests import weights_fingerprint
from poikeras.inputs.base import Input
from poikeras.training.identity import encoder_identity

SIDES = ("text", "image")  # Each has the option SIDE_encoder.

_ORIGINS: WeakKeyDictionary[Input, Any] = WeakKeyDictionary()


def frozen_inputs(inputs: Mapping[str, Input]) -> dict[str, Input]:
    """Those of the inputs, by side, that have a frozen encoder to lend."""
    return {side: inputs[side] for side in SIDES if side in inputs and inputs[side].backbone()}


def note_origins(config: PostConfig, inputs: Mapping[str, Input]) -> None:
    for one in frozen_inputs(inputs).values():
        _ORIGINS[one] = _origin(config, one)


def as_if_loaded(config: PostConfig, inputs: Mapping[str, Input]) -> dict[str, Input]:
    """Those that came from where `config` says, and whose weights nobody has changed since."""
    noted = {side: one for side, one in frozen_inputs(inputs).items() if one in _ORIGINS}
    return {side: one for side, one in noted.items() if _ORIGINS[one] == _origin(config, one)}


def _origin(config: PostConfig, one: Input) -> Any:
    name = getattr(config, f"{one.side}_encoder")
    return encoder_identity(one.side, name), weights_fingerprint(one.backbone())
