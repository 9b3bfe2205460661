"""An expert's script: the encoders of `default` on OpenVINO in int8, under logistic regression.

Its arguments are a table with splits, and the table of its test posts. It prints one line of JSON.
`benchmark_peers.py` runs it, after opting its environment out of OpenVINO's usage data.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import nncf
import numpy as np
import openvino
import pandas as pd
import torch
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from torch.export import Dim
from transformers import AutoModel, AutoTokenizer

TEXT_MODEL, PHOTO_MODEL = "intfloat/e5-base-v2", "facebook/dinov2-small"
MOST_TOKENS, SIDE = 96, 168
TEXT_BATCH, PHOTO_BATCH, CALIBRATION_POSTS = 16, 8, 128
IMAGENET_MEAN, IMAGENET_SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], "f4")
STRENGTHS, PHOTO_WEIGHTS = (0.3, 1, 3, 10), (0.5, 1)
SETTINGS = {
    "INFERENCE_PRECISION_HINT": "bf16",
    "INFERENCE_NUM_THREADS": os.cpu_count(),
    "ENABLE_HYPER_THREADING": True,
}

Batches = Iterator[tuple[np.ndarray, tuple[np.ndarray, ...]]]  # Some rows, with their inputs.


class Pooled(torch.nn.Module):
    """Gives a photo's class token, or with a mask the mean of a text's tokens."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(name)

    def forward(self, values: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        if mask is None:
            return self.model(values).pooler_output
        tokens = self.model(values, attention_mask=mask).last_hidden_state
        return torch.einsum("btw,bt->bw", tokens, mask / mask.sum(dim=1, keepdim=True))


class Tower:
    """One encoder, calibrated on some of the table's own posts."""

    def __init__(
        self, name: str, batches: Callable[[pd.DataFrame], Batches], posts: pd.DataFrame
    ) -> None:
        module, examples = Pooled(name).eval(), [inputs for _, inputs in batches(posts)]
        self.batches, self.width = batches, module.model.config.hidden_size
        example = tuple(map(torch.tensor, examples[0]))
        # The batch is of any size, and a text of any length.
        free = [dict.fromkeys(range(2 if x.ndim == 2 else 1), Dim.AUTO) for x in example]
        graph = openvino.convert_model(torch.export.export(module, example, dynamic_shapes=free))
        graph = nncf.quantize(
            graph,
            nncf.Dataset(examples),
            subset_size=len(examples),
            model_type=nncf.ModelType.TRANSFORMER,
        )
        self.compiled = openvino.compile_model(graph, "CPU", SETTINGS)

    def __call__(self, posts: pd.DataFrame) -> np.ndarray:
        vectors = np.zeros((len(posts), self.width), np.float32)
        for rows, inputs in self.batches(posts):
            vectors[rows] = self.compiled(inputs)[0]
        return vectors


def texts(posts: pd.DataFrame) -> Batches:
    """By length, so that little is padding."""
    encoded = TOKENIZER(
        posts["text"].tolist(),
        max_length=MOST_TOKENS,
        truncation=True,
        padding=True,
        return_tensors="np",
    )
    lengths = encoded.attention_mask.sum(axis=1)
    for rows in np.split(lengths.argsort(), range(TEXT_BATCH, len(posts), TEXT_BATCH)):
        kept = np.s_[rows, : lengths[rows].max()]
        yield rows, (encoded.input_ids[kept], encoded.attention_mask[kept])


def photos(posts: pd.DataFrame) -> Batches:
    with_photo = np.flatnonzero(posts["image"] != "")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for rows in np.split(with_photo, range(PHOTO_BATCH, len(with_photo), PHOTO_BATCH)):
            pixels = np.stack(list(pool.map(read_photo, posts["image"].iloc[rows])))
            scaled = (pixels.astype(np.float32) / 255 - IMAGENET_MEAN) / IMAGENET_SPREAD
            yield rows, (np.ascontiguousarray(np.moveaxis(scaled, 3, 1)),)


def read_photo(path: str) -> np.ndarray:
    with Image.open(path) as photo:
        photo.draft("RGB", (SIDE, SIDE))  # A large JPEG is shrunk as it is decoded.
        upright = ImageOps.exif_transpose(photo).convert("RGB")
    return np.asarray(upright.resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def scaler(known: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """It centres vectors, and makes their variances sum to 1. A missing photo stays at zero."""
    known = known[known.any(axis=1)]
    centre, spread = known.mean(axis=0), np.sqrt(known.var(axis=0).sum())
    return lambda vectors: np.where(vectors.any(1, keepdims=True), (vectors - centre) / spread, 0)


def main() -> None:
    table, test = (pd.read_csv(name, dtype=str, keep_default_na=False) for name in sys.argv[1:])
    train, dev = (table[table["split"] == split] for split in ("train", "dev"))
    started = time.perf_counter()
    sample = train[:CALIBRATION_POSTS]
    towers = Tower(TEXT_MODEL, texts, sample), Tower(PHOTO_MODEL, photos, sample)
    converting = time.perf_counter() - started
    of_train, of_dev = ([tower(posts) for tower in towers] for posts in (train, dev))
    scale_texts, scale_photos = map(scaler, of_train)

    def features(sides: list[np.ndarray], weight: float) -> np.ndarray:
        return np.hstack([scale_texts(sides[0]), weight * scale_photos(sides[1])])

    tried = []
    for strength, weight in product(STRENGTHS, PHOTO_WEIGHTS):
        model = LogisticRegression(alpha=1 / strength, class_weight="balanced", max_iter=300)
        model.fit(features(of_train, weight), train["label"])
        answers = model.predict(features(of_dev, weight))
        tried.append((f1_score(dev["label"], answers, average="macro"), model, weight))
    _, model, weight = max(tried, key=lambda one: one[0])
    started = time.perf_counter()
    predicted = model.predict(features([tower(test) for tower in towers], weight)).tolist()
    rate = len(test) / (time.perf_counter() - started)
    print(json.dumps({"predicts": rate, "predicted": predicted, "converting": converting}))


if __name__ == "__main__":
    TOKENIZER = AutoTokenizer.from_pretrained(TEXT_MODEL)
    main()
