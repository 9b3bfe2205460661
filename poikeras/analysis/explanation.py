"""Why a model gave one post its class: attention, and what changes when a part is taken away."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

from poikeras.analysis.destination import require_replaceable
from poikeras.analysis.pages import render
from poikeras.data.objects import Objects
from poikeras.deploy.backend import Backend, Row, replies
from poikeras.errors import PoikerasError
from poikeras.files import StrPath, staged
from poikeras.models.post_model import PostModel

MAX_WORDS = 512
HIDDEN_GRID = 3
HIDDEN_GREY = 128
MARK = "<!-- A poikeras explanation. -->"
INLINE = '{% include "style.html" %}<div class="poikeras">{% include "explanation.html" %}</div>'
PAGE = (
    '{% extends "page.html" %}{% block title %}Why: {{ explanation.predicted }}{% endblock %}'
    "{% block content %}" + MARK + '{% include "explanation.html" %}{% endblock %}'
)


@dataclass(frozen=True)
class Part:
    """`change` is in the predicted class's probability when the part is removed, so a part that
    supports the answer has a negative one. Either it or `attention` may be `None`."""

    attention: float | None
    change: float | None
    text: str = ""  # Of a word.
    box: Sequence[float] = ()  # Of a region: left, top, right and bottom, as shares of the photo.


@dataclass(frozen=True)
class Explanation:
    scores: dict[str, float]  # The likeliest class first.
    text_share: float | None
    image_change: float | None
    words: list[Part]
    unread_words: int
    regions: list[Part]
    photo: bytes = field(repr=False)
    probed: bool = False  # Part of the answer comes from probes, which bypass the attention.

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
        values = np.maximum([-(part.change or 0) for part in parts], 0)
        return values / max(values.max(), 1e-3)


class Explainer:
    def __init__(self, model: PostModel, backend: Backend) -> None:
        self.model, self.backend = model, backend
        self._modality = model.visual_input

    def _look(self, post: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """For one post, running the layers eagerly is quicker than tracing them."""
        prepared = self.model.prepare(post)
        features = self.model.encode(prepared)
        seen = {k: v for k, v in (prepared | features).items() if k in ("pixels", "has_image")}
        if self.model.fallbacks:
            seen["fell_back"] = self.model.fallbacks.replaces(features)
        return self.model.classify(features, attention=True) | seen

    def __call__(self, text: str, photo: bytes, objects: Objects) -> Explanation:
        visual = objects.packed() if self._modality == "objects" else photo
        post = {"text": text.encode(), self._modality: visual}
        looked = self._look({name: tf.constant([value]) for name, value in post.items()})
        outputs = {name: value[0].numpy() for name, value in looked.items()}
        scores, seen = outputs["scores"], bool(outputs.get("has_image"))
        if visual and "has_image" in outputs and not seen:
            raise PoikerasError(f"The model can't read this post's {self._modality}.")

        def changes(name: str, values: Sequence[bytes]) -> list[float]:
            rows: list[Row] = [post | {name: value} for value in values]
            after = [row for reply in replies(self.backend, rows) for row in reply["scores"]]
            return [float(row[scores.argmax()] - scores.max()) for row in after]

        fell_back = bool(outputs.get("fell_back"))  # The answer is then not the gate's.
        has_gate = "text_share" in outputs and not fell_back
        words = self._words(text.split(), outputs.get("token_attention"), changes)
        return Explanation(
            scores={
                self.model.classes[at]: float(scores[at])
                for at in np.argsort(-scores, kind="stable")
            },
            text_share=float(outputs["text_share"]) if has_gate else None,
            image_change=changes(self._modality, [b""])[0] if seen else None,
            words=words,
            unread_words=len(text.split()) - len(words),
            regions=self._regions(outputs, objects, changes) if seen else [],
            photo=photo,
            probed=self.model.head.probes is not None or fell_back,
        )

    def _words(
        self, words: list[str], attention: np.ndarray | None, changes: Callable[..., list[float]]
    ) -> list[Part]:
        normalizer, tokenizer = self.model.normalizer, self.model.tokenizer
        if not (words and normalizer and tokenizer):
            return []
        # A word's tokens are those by which the text up to it is longer than the text before it.
        starts = [" ".join(words[:n]) for n in range(min(len(words), MAX_WORDS) + 1)]
        ends = tokenizer.pieces(normalizer(tf.constant(starts))).row_lengths().numpy()
        read = range(int(np.sum(ends[:-1] < tokenizer.max_tokens - 2)))
        effects = changes("text", [" ".join(words[:n] + words[n + 1 :]).encode() for n in read])
        return [
            Part(
                None if attention is None else float(attention[1:-1][ends[n] : ends[n + 1]].sum()),
                effects[n],
                text=words[n],
            )
            for n in read
        ]

    def _regions(
        self, outputs: dict[str, np.ndarray], objects: Objects, changes: Callable[..., list[float]]
    ) -> list[Part]:
        attention = outputs["region_attention"].tolist() if "region_attention" in outputs else None
        effects: Sequence[float | None]
        if self._modality == "objects":
            boxes = objects.values[:, :4].clip(0, 1).tolist()
            others = [Objects(np.delete(objects.values, n, 0), []) for n in range(len(boxes))]
            effects = changes("objects", [fewer.packed() for fewer in others])
        else:
            side = math.isqrt(len(attention)) if attention else HIDDEN_GRID
            boxes = [
                [x / side, y / side, (x + 1) / side, (y + 1) / side]
                for y, x in np.ndindex(side, side)
            ]
            # Each takes a pass of the image encoder, and a fine grid has no room for the numbers.
            hidden = [_hide(outputs["pixels"], box) for box in boxes if side <= HIDDEN_GRID]
            effects = changes("image", hidden) or [None] * len(boxes)
        weights = attention or [None] * len(boxes)
        return [Part(a, e, box=box) for a, e, box in zip(weights, effects, boxes, strict=True)]


def _hide(pixels: np.ndarray, box: Sequence[float]) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    left, top, right, bottom = (round(share * len(pixels)) for share in box)
    image.paste((HIDDEN_GREY,) * 3, (left, top, right, bottom))
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
