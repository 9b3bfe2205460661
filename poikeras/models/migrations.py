"""The configs that layers had in format versions 1 and 2, brought up to date. No weight moves."""

from typing import Any

from poikeras.evidence.mixer import Mixer
from poikeras.evidence.probe import Probe

FALLBACK_RANK = 256
SIDES = ("text", "image")


def updated_head(config: dict[str, Any]) -> dict[str, Any]:
    if "widths" in config:
        return config
    kept = ("name", "trainable", "dtype", "fusion", "class_count", "dropout", "temperature")
    widths = {side: config[f"{side}_width"] for side in SIDES if config[f"{side}_width"]}
    # A text probe also gave evidence for an empty text.
    probes = [
        Probe(side, widths[side], config["class_count"], config["probe_rank"], side == "image")
        for side in sorted(config.get("probed", ()))
    ]
    return {name: config[name] for name in kept if name in config} | {
        "widths": widths,
        "scaled": {side: config[f"{side}_dropout"] for side in widths if config["standardize"]},
        "probes": Mixer(probes, config["class_count"]) if probes else None,
    }


def updated_fallbacks(config: dict[str, Any]) -> dict[str, Any]:
    """Each mixer was stored as the width of the vector that it probes, if any."""
    updated, class_count = dict(config), config["class_count"]
    for name, side in (("without_text", "image"), ("without_photo", "text")):
        if config[name] is not None and "class_name" not in config[name]:
            widths = config[name].values()
            probes = [Probe(side, width, class_count, FALLBACK_RANK) for width in widths]
            updated[name] = Mixer(probes, class_count)
    return updated
