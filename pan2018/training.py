"""One run: each language's text, image and combined systems, as one model."""

from typing import Any

import numpy as np
import pandas as pd

from pan2018.answers import Answers
from pan2018.choice import choose_systems
from pan2018.encoded import Encoders
from pan2018.features import AuthorFeatures
from pan2018.presets import SEQUENCE_FUSIONS, AuthorConfig
from pan2018.source import Source, open_source
from pan2018.systems import System, Systems
from poikeras import progress
from poikeras.catalog import FUSIONS, short_name
from poikeras.data.fingerprints import Fingerprints
from poikeras.data.writers import format_table
from poikeras.errors import PoikerasError, require_choice
from poikeras.models.author_model import AuthorModel, Profiles
from poikeras.models.profile import ANSWERS, Profile
from poikeras.models.term_features import TfIdf
from poikeras.runs import folder as run_folder
from poikeras.runs.run import Run, describe_run
from poikeras.runs.task import WithLabels
from poikeras.scoring.calibration import reliability

STRONGEST_TERMS = 15


def train_run(config: AuthorConfig, data: Any, workspace: object, earlier: object) -> Run:
    """It keeps no checkpoint, since little but the cached features takes long."""
    deadline = config.deadline()
    with open_source(data, config, photos="image" in FUSIONS[config.fusion].columns) as source:
        model, metrics, files = _train(config, source, deadline)
    labels = data.labels if isinstance(data, WithLabels) else {}
    description = describe_run(
        "pan",
        config,
        classes=list(model.classes),
        labels=[labels.get(name, name) for name in model.classes],
        languages=list(source.authors),
        data={"demo": data is None, "summary": " ".join(source.summaries.values())},
    )
    description["settings"]["grouped"] = bool(config.groups or getattr(data, "groups", None))
    return Run(description, metrics, files, model)


def _train(
    config: AuthorConfig, source: Source, deadline: float
) -> tuple[AuthorModel, dict[str, Any], dict[str, bytes]]:
    """The model, the content of `metrics.json`, and the run's files about its authors."""
    encoders, fusion = Encoders(config), config.fusion
    classes = sorted({name for authors in source.authors.values() for name in authors.classes})
    # Every language is checked, and the image encoders are loaded, before any is trained.
    for language in config.vector_files:
        require_choice("language of word vectors", language, source.authors)
    candidates = {}
    for language, some in source.authors.items():
        images = config.image_encoders() if some.have_training_photos else []
        if FUSIONS[fusion].columns == ["image"] and not images:
            raise PoikerasError(f"The fusion 'image' needs photos, and {language} has none.")
        candidates[language] = config.text_systems(language), images
        for name in images:
            encoders.load_photos(name)

    profiles, splits, details = [], [], {}
    answers: dict[str, dict[str, Answers]] = {"dev": {}, "test": {}}
    for language, (texts, images) in candidates.items():
        features = AuthorFeatures(source.authors[language], config, encoders)
        systems = Systems(features, source.members[language], config.seed, deadline)
        chosen, tried = choose_systems(systems, fusion, texts, images)
        profiles.append(_profile(systems, *chosen))
        details[language] = _details(systems, profiles[-1], chosen) | {"candidates": tried}
        authors = _describe_authors(systems, chosen[2], classes)
        splits.append(authors[["id", "language", "split"]])
        for split, stage in (("dev", systems.trial), ("test", systems.final)):
            if len(stage.held_out):
                scores = [s.dev if split == "dev" else s.refit.scores for s in chosen]
                answers[split][language] = Answers.of_own_classes(
                    authors.iloc[stage.held_out],
                    dict(zip(ANSWERS, scores, strict=True)),
                    features.classes,
                    classes,
                )
                details[language][split] = answers[split][language].scores_by_answer()
        held_out = Answers.join(some[language] for some in answers.values() if language in some)
        report = held_out.report()
        details[language] |= {name: report[name] for name in ("confusion", "independent_posts")}
    reports = {
        split: Answers.join(some.values()).report() for split, some in answers.items() if some
    }
    shown = Answers.join((answers["dev"] | answers["test"]).values())
    last = Answers.join((answers["test"] or answers["dev"]).values())
    reports["calibration"] = {
        "after": reliability(last.authors["truth"].to_numpy(), last.scores["scores"])
    }
    trained_on = set().union(*(members.trained_on for members in source.members.values()))
    files = {
        run_folder.PREDICTIONS: format_table(shown.table()).encode(),
        run_folder.SPLITS: format_table(pd.concat(splits)).encode(),
        run_folder.FINGERPRINTS: Fingerprints({"train": trained_on}).to_bytes(),
    }
    return AuthorModel(Profiles(profiles)), reports | {"languages": details}, files


def _describe_authors(systems: Systems, image: System, classes: list[str]) -> pd.DataFrame:
    """A row for each author of a language, with the columns that `Answers` needs, and `split`."""
    features, authors = systems.features, systems.features.authors
    splits = np.full(len(authors), "train", object)
    splits[systems.trial.held_out] = "dev"
    splits[systems.members.tested] = "test"
    splits[systems.members.copies] = "copy"
    has_photo_system = image is not systems.prior
    return pd.DataFrame(
        {
            "id": authors.ids,
            "language": authors.language,
            "split": splits,
            "group": authors.rows["group"],
            "truth": np.searchsorted(classes, authors.classes)[authors.labels],
            "has_text": authors.has_text,
            "photos": features.photos(image.name).store.lengths if has_photo_system else 0,
        }
    )


def _profile(systems: Systems, combined: System, text: System, image: System) -> Profile:
    """The refitted systems, as the layer that is served."""
    features, stage = systems.features, systems.final
    progress.say(f"{features.language}: refitting on all {len(stage.rows):,} training authors.")
    fusion = "text" if combined is text else "image" if combined is image else combined.name
    words = None if text.name == "majority" else stage.text(text.name)
    pooled, network = bool(words and words.pooled), combined.refit.network
    tweets = features.tweets if pooled or fusion in SEQUENCE_FUSIONS else None
    photos = None if image.name == "majority" else features.photos(image.name)
    is_paper = features.config.is_paper
    frequencies = np.bincount(features.labels[stage.rows]) / len(stage.rows)
    profile = Profile(
        features.language,
        features.classes,
        fusion,
        terms=words.terms if words else [],
        tweets=tweets.layer if tweets else None,
        pool_tweets=pooled,
        photos=photos.layer if photos else None,
        projection=network.projection if network else None,
        head=network.head if network else None,
        frequencies=[] if is_paper else frequencies.tolist(),
    )
    profile.build()
    for sequences, average in ((tweets, profile.average_tweet), (photos, profile.average_photo)):
        if sequences and is_paper:
            average.assign(sequences.average(stage.rows))
    layers = profile.joint, profile.voters.text_projection, profile.voters.image_projection
    for system, layer in zip((combined, text, image), layers, strict=True):
        if layer and system.refit.linear:
            system.refit.linear.copy_to(layer)
    return profile


def _details(systems: Systems, profile: Profile, chosen: tuple[System, ...]) -> dict[str, Any]:
    parts = zip(("combined", "text", "image"), chosen, strict=True)
    details: dict[str, Any] = {
        "systems": {part: {"name": short_name(s.name)} | s.chosen for part, s in parts},
        "text_encoder": short_name(systems.features.text_encoder) if profile.tweets else None,
        "copies": len(systems.members.copies),
        "strongest_terms": {},
    }
    if profile.terms and all(isinstance(layer, TfIdf) for layer in profile.terms):
        # A weight times its feature's spread is how far that term moves the scores.
        terms = [term for layer in profile.terms for term in layer.terms]
        spread = np.sqrt(systems.final.text(chosen[1].name).design.variance)
        pull = (profile.voters.text_projection.kernel.numpy().T * spread)[:, : len(terms)]
        for name, weights in zip(profile.classes, pull, strict=True):
            top = dict.fromkeys(terms[at] for at in np.argsort(-weights)[: 3 * STRONGEST_TERMS])
            details["strongest_terms"][name] = list(top)[:STRONGEST_TERMS]
    return details
