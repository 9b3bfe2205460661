"""The options of `AuthorProfiler` in a run's `config.json`, which holds no path."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pan2018.presets import SEQUENCE_FUSIONS, Recipe
from poikeras.catalog import ENCODERS, short_name
from poikeras.training.presets import Choices

ENCODER_OPTIONS = ("text_encoder", "image_encoder")
VERSION_1_OPTIONS = ("fusion", "preset", "seed", "text_system")


def stored_options(recipe: Recipe) -> dict[str, Any]:
    """`local` names the options that were files or folders. Only their last parts are kept."""
    options: dict[str, Any] = asdict(recipe.choices)
    options |= {"text_system": recipe.text_system, "local": []}
    for name in ENCODER_OPTIONS:
        if options[name] and _is_local(name, options[name]):
            options[name] = short_name(options[name])
            options["local"].append(name)
    if recipe.word_vectors:
        options["word_vectors"] = {key: path.name for key, path in recipe.word_vectors.items()}
        options["local"].append("word_vectors")
    return options


def restored_options(
    settings: dict[str, Any], metrics: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The options that a run was trained with, and a phrase for each that it doesn't hold."""
    if "local" not in settings:
        options = {name: settings[name] for name in VERSION_1_OPTIONS}
        return options, _lost_by_version_1(options, metrics)
    names = [name for name in (*asdict(Choices()), "text_system") if name not in settings["local"]]
    lost = [f"{name} (it was {settings[name]!r})" for name in settings["local"]]
    return {name: settings[name] for name in names}, lost


def _is_local(option: str, encoder: str) -> bool:
    modality = option.removesuffix("_encoder")
    return short_name(encoder) != encoder or (
        encoder not in ENCODERS[modality] and Path(encoder).is_dir()
    )


def _lost_by_version_1(options: dict[str, Any], metrics: dict[str, Any]) -> list[str]:
    """Such a run stores no encoder or training option, but its metrics show what it used."""
    usual = Recipe(choices=Choices(preset=options["preset"])).image_encoders()
    lost = {}
    for found in metrics["languages"].values():
        image = found["systems"]["image"]["name"]
        tried = [name for name in usual if name in found["candidates"]]
        if image != "majority" and tried != usual:
            lost["image_encoder"] = f"image_encoder (it was {image!r})"
        if found["text_encoder"]:
            lost["text_encoder"] = f"text_encoder (it was {found['text_encoder']!r})"
        if "avg_fast" in found["candidates"]:
            lost["word_vectors"] = "word_vectors"
    if options["fusion"] in ("gmu", *SEQUENCE_FUSIONS):
        lost["training"] = "any epochs, batch_size, learning_rate or dropout that it was given"
    return list(lost.values())
