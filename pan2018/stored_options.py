"""The options of an author run of format version 1 or 2."""

from typing import Any

from pan2018.presets import SEQUENCE_FUSIONS, AuthorConfig
from poikeras.config.options import NotStored

TRAINING_OPTIONS = ("epochs", "batch_size", "learning_rate", "dropout")


def older_options(config: dict[str, Any], metrics: dict[str, Any]) -> dict[str, Any]:
    settings = config["settings"]
    options = {name: settings[name] for name in AuthorConfig.options() if name in settings}
    if "local" in settings:
        return options | {name: NotStored(settings[name]) for name in settings["local"]}
    # Version 1 stores no encoder or training option, but its metrics show what it used.
    usual = AuthorConfig.create(preset=options["preset"]).image_encoders()
    for found in metrics["languages"].values():
        image = found["systems"]["image"]["name"]
        if image != "majority" and not set(usual) <= set(found["candidates"]):
            options["image_encoder"] = NotStored(image)
        if found["text_encoder"]:
            options["text_encoder"] = NotStored(found["text_encoder"])
        if "avg_fast" in found["candidates"]:
            options["word_vectors"] = NotStored()
    if options["fusion"] in ("gmu", *SEQUENCE_FUSIONS):
        options |= dict.fromkeys(TRAINING_OPTIONS, NotStored())
    return options
