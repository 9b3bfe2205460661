"""The POI paper's gate model as a researcher would write it, with transformers and timm.

BERT-base and ResNet50, all tuned, in batches of 8 with fused Adam and channels-last. `plain` pads
to 50 tokens, and encodes the average image for each post without one. `tuned` pads only to a
batch's longest text, and encodes that image once a batch.

It prints one line of JSON. `benchmark_peers.py` runs it.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timm
import torch
import transformers
from PIL import Image
from torch import nn

BERT, RESNET = "google-bert/bert-base-uncased", "resnet50.a1_in1k"
BATCH, SCORING_BATCH, TOKENS, SIDE, UNITS = 8, 32, 50, 224, 200


class GateModel(nn.Module):
    def __init__(self, classes: int, average: torch.Tensor, skip_absent: bool) -> None:
        super().__init__()
        self.bert = transformers.AutoModel.from_pretrained(BERT)
        self.resnet = timm.create_model(RESNET, pretrained=True, num_classes=0)
        self.text, self.image = nn.Linear(768, UNITS), nn.Linear(2048, UNITS)
        self.gate, self.drop = nn.Linear(768 + 2048, UNITS), nn.Dropout(0.05)
        self.classifier = nn.Linear(UNITS, classes)
        self.average, self.skip_absent = average, skip_absent

    def forward(self, tokens: Any, photos: list[torch.Tensor | None]) -> torch.Tensor:
        pixels = [self.average if photo is None else photo for photo in photos]
        slots = list(range(len(pixels)))
        if self.skip_absent:
            first: dict[int, int] = {}
            slots = [first.setdefault(id(picture), len(first)) for picture in pixels]
            pixels = [pixels[slots.index(slot)] for slot in range(len(first))]
        image = self.resnet(torch.stack(pixels).contiguous(memory_format=torch.channels_last))[
            slots
        ]
        text = self.bert(**tokens).pooler_output
        z = torch.sigmoid(self.gate(torch.cat([text, image], 1)))
        return self.classifier(
            self.drop(z * self.text(text).tanh() + (1 - z) * self.image(image).tanh())
        )


def read_photo(path: str) -> torch.Tensor | None:
    if not path:
        return None
    pixels = np.asarray(Image.open(path).convert("RGB").resize((SIDE, SIDE))) / 255
    scaled = (pixels - timm.data.IMAGENET_DEFAULT_MEAN) / timm.data.IMAGENET_DEFAULT_STD
    return torch.tensor(scaled, dtype=torch.float32).permute(2, 0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="With absolute photo paths, and splits.")
    parser.add_argument("variant", choices=["plain", "tuned"])
    parser.add_argument("epochs", type=int)
    given = parser.parse_args()
    torch.manual_seed(0)
    posts, tuned = pd.read_csv(given.table, keep_default_na=False), given.variant != "plain"
    posts["label"], classes = pd.factorize(posts["label"])
    train, test = (posts[posts["split"] == split] for split in ("train", "test"))
    photos = [photo for photo in map(read_photo, train["image"]) if photo is not None]
    model = GateModel(len(classes), torch.stack(photos).mean(0), tuned)
    model.resnet.to(memory_format=torch.channels_last)
    tokenizer = transformers.AutoTokenizer.from_pretrained(BERT)

    def logits(batch: pd.DataFrame) -> torch.Tensor:
        options = {"padding": tuned or "max_length", "truncation": True, "max_length": TOKENS}
        tokens = tokenizer(batch["text"].tolist(), return_tensors="pt", **options)
        return model(tokens, list(map(read_photo, batch["image"])))

    weights = torch.tensor(len(train) / np.bincount(train["label"]) / len(classes)).float()
    optimizer = torch.optim.Adam(model.parameters(), 1e-5, fused=True)
    rng = np.random.default_rng(0)
    model.train()
    for _ in range(given.epochs):
        for rows in np.array_split(rng.permutation(len(train)), len(train) // BATCH):
            batch = train.iloc[rows]
            optimizer.zero_grad()
            labels = torch.tensor(batch["label"].tolist())
            nn.functional.cross_entropy(logits(batch), labels, weights).backward()
            optimizer.step()
    model.eval()
    with torch.inference_mode():
        logits(test[:SCORING_BATCH])
        started = time.perf_counter()
        starts = range(0, len(test), SCORING_BATCH)
        predicted = torch.cat([logits(test[at : at + SCORING_BATCH]).argmax(1) for at in starts])
    result = {
        "predicts": len(test) / (time.perf_counter() - started),
        "predicted": classes[predicted.numpy()].tolist(),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
