"""Damaged encoders and run folders are refused by name, and are never used."""

import shutil

import keras_hub
import numpy as np
import pytest

import poikeras
from poikeras import PoikerasError
from poikeras.files import write_json


def zero_the_middle(content):
    middle = len(content) // 2
    return content[:middle] + bytes(8) + content[middle + 8 :]


@pytest.fixture
def encoder(tiny, tmp_path):
    return shutil.copytree(tiny["text_encoder"], tmp_path / "encoder")


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (
            lambda content: b"".join(content.splitlines(True)[:-40]),
            "damaged.*tokens, and its weights",
        ),
        (lambda content: content + b"one\xc3\xa9more\n", "damaged.*tokens, and its weights"),
        (zero_the_middle, "damaged"),
    ],
)
def test_a_damaged_vocabulary_is_refused(make, table, encoder, edit, reason):
    vocabulary = encoder / "assets" / "tokenizer" / "vocabulary.txt"
    vocabulary.write_bytes(edit(vocabulary.read_bytes()))
    with pytest.raises(PoikerasError, match=reason):
        make(fusion="text", text_encoder=encoder).fit(table)


def test_spare_embeddings_are_fine_unless_a_listed_token_is_lost(make, table, lxmert, tmp_path):
    from poikeras.encoders.pretrained import load_lxmert

    folder = shutil.copytree(lxmert, tmp_path / "lxmert")
    words = (folder / "vocab.txt").read_text().split("\n")
    (folder / "vocab.txt").write_text("\n".join(words[:-2]))
    assert load_lxmert(str(folder))[0].vocabulary_size() == len(words) - 2
    write_json(folder / "tokenizer.json", {"model": {"vocab": dict.fromkeys(words, 0)}})
    with pytest.raises(PoikerasError, match="lacks 2 token"):
        make(fusion="lxmert", image_encoder=folder).fit(table)


@pytest.mark.parametrize(
    ("modality", "value", "reason"), [("text", 0, "zeroed"), ("image", np.nan, "not all finite")]
)
def test_damaged_weights_are_refused(make, table, tiny, tmp_path, modality, value, reason):
    folder = str(shutil.copytree(tiny[f"{modality}_encoder"], tmp_path / "encoder"))
    backbone = keras_hub.models.Backbone.from_preset(folder)
    values = backbone.weights[0].numpy()
    values[len(values) // 2 :] = value
    backbone.weights[0].assign(values)
    backbone.save_to_preset(folder)
    with pytest.raises(PoikerasError, match=f"is damaged.*{reason}"):
        make(fusion=modality, **{f"{modality}_encoder": folder}).fit(table)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("model.keras", zero_the_middle),
        ("model.keras", lambda content: content[:-100]),
        ("config.json", zero_the_middle),
        ("config.json", lambda content: content.replace(b'"format_version"', b'"gormat_version"')),
        ("config.json", lambda content: content.replace(b'"settings"', b'"rettings"')),
        ("config.json", lambda content: content.replace(b'"Food"', b'"Good"')),
        ("metrics.json", lambda content: content[:-100]),
        ("metrics.json", lambda _: b"{}"),
    ],
)
def test_a_damaged_file_of_a_run_is_named(run, tmp_path, name, edit):
    folder = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("export"))
    (folder / name).write_bytes(edit((folder / name).read_bytes()))
    with pytest.raises(PoikerasError, match=f"{name} is damaged"):
        poikeras.load(folder)
