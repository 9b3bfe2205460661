"""Choosing a language's three systems, of those that its training authors give enough for."""

from collections.abc import Sequence

import numpy as np

from pan2018.encoded import Sequences
from pan2018.features import TooLittleText
from pan2018.presets import SEQUENCE_FUSIONS, TEXT_SYSTEMS
from pan2018.systems import System, Systems
from poikeras import progress
from poikeras.catalog import FUSIONS, short_name
from poikeras.errors import PoikerasError

# A model stores means of an encoder's vectors. Those of fewer authors would give theirs away.
MIN_ENCODED_AUTHORS = 5


def choose_systems(
    systems: Systems, fusion: str, texts: Sequence[str], images: Sequence[str]
) -> tuple[tuple[System, System, System], dict[str, float]]:
    """The combined, text and image systems, and every candidate's validation accuracy."""
    language, tried = systems.features.language, {}

    def noted(system: System) -> System:
        name = short_name(system.name)
        tried[name] = systems.accuracy(system.dev, "dev")
        progress.say(f"{language}: {name} has a validation accuracy of {100 * tried[name]:.1f}.")
        return system

    text_systems, no_text = [], ""
    for name in texts:
        try:
            if "encoder" in TEXT_SYSTEMS[name].blocks:
                _require_encoded_tweets(systems, f"the text system {name}")
            text_systems.append(noted(systems.text(name)))
        except TooLittleText as error:
            no_text = str(error)
            progress.say(no_text)
    image_systems = [
        noted(systems.image(name))
        for name in images
        if _are_enough(systems, systems.features.photos(name))
    ]
    no_photos = f"{language}: NO TRAINING AUTHOR HAS A PHOTO"
    if images:
        no_photos = (
            f"{language}: FEWER THAN {MIN_ENCODED_AUTHORS} TRAINING AUTHORS HAVE THEIR OWN PHOTOS"
        )

    text, image = systems.best(text_systems), systems.best(image_systems)
    if text_systems and image_systems:
        if fusion in SEQUENCE_FUSIONS:
            _require_encoded_tweets(systems, f"the fusion {fusion}")
        return (noted(systems.combined(fusion, text, image)), text, image), tried
    reads = FUSIONS[fusion].columns
    if reads and not text_systems and not image_systems:
        raise PoikerasError(no_text or f"{no_photos}, which the fusion 'image' needs.")
    if text_systems and "image" in reads:
        progress.say(
            f"{no_photos}, so the combined answer is the text system's, and the image answer is "
            "the commonest class."
        )
    if image_systems and "text" in reads:
        progress.say(
            f"{language}: THERE IS TOO LITTLE TEXT, so the combined answer is the image system's, "
            "and the text answer is the commonest class."
        )
    return (image if image_systems else text, text, image), tried


def _require_encoded_tweets(systems: Systems, user: str) -> None:
    if not _are_enough(systems, systems.features.tweets):
        raise TooLittleText(
            f"{systems.features.language}: {user} needs {MIN_ENCODED_AUTHORS} training authors "
            "with their own tweets."
        )


def _are_enough(systems: Systems, sequences: Sequences) -> bool:
    """Authors of one group, and authors with the same content, count once."""
    rows = systems.final.rows[sequences.present[systems.final.rows]]
    groups, vectors = (
        set(systems.features.authors.rows["group"][rows]),
        np.unique(sequences.means[rows], axis=0),
    )
    return min(len(groups), len(vectors)) >= MIN_ENCODED_AUTHORS
