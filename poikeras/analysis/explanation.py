"""Why a model gave one post its class: attention, and what changes when a part is taken away."""

import json
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import tensorflow as tf

from poikeras.analysis.destination import require_replaceable
from poikeras.analysis.pages import render
from poikeras.data.schema import Schema, kind_of
from poikeras.deploy.backend import Backend, Row, replies
from poikeras.encoders.layers import encoders_of
from poikeras.engines.base import Engine
from poikeras.errors import PoikerasError
from poikeras.files import StrPath, staged
from poikeras.inputs.base import Part
from poikeras.models.post_model import PostModel

MARK = "<!-- A poikeras explanation. -->"
INLINE = '{% include "style.html" %}<div class="poikeras">{% include "explanation.html" %}</div>'
PAGE = (
    '{% extends "page.html" %}{% block title %}Why: {{ explanation.predicted }}{% endblock %}'
    "{% block content %}" + MARK + '{% include "explanation.html" %}{% endblock %}'
)


@dataclass(frozen=True)
class Explanation:
    """Why one post got its class.

    Attributes:
        scores: Each class's, the likeliest first.
        text_share: The gate's weight on the text, if a gate gave the answer.
        changes: For each side that the post has content on, the change in the predicted class's
            probability when all of that is removed.
        parts: For each such side, its pieces.
        word_counts: Of each whole text, which the model may not read to its end.
        photo: To be shown.
        probed: Whether part of the answer comes from probes, which bypass the attention.
        answer: With several labels, those that were given. The changes are of the likeliest.
        titles: The table's names for some sides.
    """

    scores: dict[str, float]
    text_share: float | None
    changes: dict[str, float]
    parts: dict[str, list[Part]]
    word_counts: dict[str, int]
    photo: bytes = field(repr=False)
    probed: bool = False
    answer: str | None = None
    titles: dict[str, str] = field(default_factory=dict)

    @property
    def words(self) -> list[Part]:
        return self.parts.get("text", [])

    @property
    def regions(self) -> list[Part]:
        return self.parts.get("image", [])

    @property
    def image_change(self) -> float | None:
        return self.changes.get("image")

    @property
    def predicted(self) -> str:
        return next(iter(self.scores))

    def save(self, path: StrPath) -> Path:
        """Writes a page. It replaces an earlier explanation, and no other file."""
        path = Path(path)
        require_replaceable(path, MARK, "an explanation")
        with staged(path) as draft:
            draft.write_text(self._html(PAGE), encoding="utf-8")
        return path

    def _repr_html_(self) -> str:
        return self._html(INLINE)

    def _html(self, source: str) -> str:
        helpers = {"by_attention": self._by_attention, "shades": self._shades, "zip": zip}
        return render("", source=source, explanation=self, **helpers)

    def _by_attention(self, parts: list[Part]) -> bool:
        return parts[0].change is None or (parts[0].attention is not None and not self.probed)

    def _shades(self, parts: list[Part]) -> np.ndarray:
        """From 0 to 1: the attention, or else the support for the answer."""
        if self._by_attention(parts):
            values = np.array([part.attention for part in parts])
            return (values - values.min()) / max(values.max(), 1e-3)  # Even attention stays pale.
        # Texts and fields share one scale, so that a word of no weight stays pale in any of them.
        written = [part for side, own in self.parts.items() if side != "image" for part in own]
        peers = parts if parts is self.regions else written
        strongest = max(1e-3, *(-(part.change or 0) for part in peers))
        return np.maximum([-(part.change or 0) for part in parts], 0) / strongest


def explain(
    model: PostModel, engine: Engine, backend: Backend, post: Row, photo: bytes
) -> Explanation:
    """`post` has the bytes of each of the model's inputs, and `backend` runs the same model
    on the same `engine`."""
    # For one post, running the layers eagerly is quicker than tracing them.
    prepared = model.prepare({name: tf.constant([value]) for name, value in post.items()})
    with engine.running(encoders_of(model)):
        features = model.encode(prepared)
    with warnings.catch_warnings():  # Keras takes a softmax over a single photo for a mistake.
        warnings.filterwarnings("ignore", "You are using a softmax over axis")
        attention, outputs = model.head.attention_of(features), model.classify(features)
    outputs, prepared, attention = tf.nest.map_structure(
        lambda batch: batch[0].numpy(), (outputs, prepared, attention)
    )
    scores, changes, parts = outputs["scores"], {}, {}
    attention = attention if model.head.fusion_counts() else {}

    def changes_with(column: str, values: list[bytes]) -> list[float]:
        rows = [post | {column: value} for value in values]
        after = [row for reply in replies(backend, rows) for row in reply["scores"]]
        return [float(row[scores.argmax()] - scores.max()) for row in after]

    for one in sorted(model.post_inputs, key=lambda one: kind_of(one.side) != "text"):
        if not features[one.side]["present"][0]:
            if post[one.column] and one.side == "image":
                raise PoikerasError(f"The model can't read this post's {one.column}.")
            continue
        pieces = one.parts(post[one.column], prepared[one.side], attention.get(one.side))
        removals = [piece.without for piece in pieces if piece.without is not None]
        changes[one.side], *effects = changes_with(one.column, [b"", *removals])
        parts[one.side] = [
            replace(piece, change=None if piece.without is None else effects.pop(0), without=None)
            for piece in pieces
        ]
    schema = Schema.read(json.loads(model.schema or "{}"))
    fell_back = bool(model.fallbacks and model.fallbacks.replaces(features)[0])
    is_fused = model.head.fusion_counts() and not fell_back  # Else the answer is not the gate's.
    has_gate = "text_share" in outputs and is_fused
    return Explanation(
        scores={model.classes[at]: float(scores[at]) for at in np.argsort(-scores, kind="stable")},
        text_share=float(outputs["text_share"]) if has_gate else None,
        changes=changes,
        parts=parts,
        word_counts={
            side: len(post[side].decode().split()) for side in parts if kind_of(side) == "text"
        },
        photo=photo,
        probed=model.head.probes is not None or fell_back,
        answer=backend(**{k: [v] for k, v in post.items()})["label"][0].decode()
        if schema.several_labels
        else None,
        titles={
            role: name
            for role, name in schema.columns.items()
            if kind_of(role) == "text" and schema.more_texts
        },
    )
