"""Finds objects in a table's photos with DETR, and writes them as a bottom-up-attention TSV.

    python tools/detect_objects.py --data posts.csv --out objects/objects.tsv

Run it in an environment with torch, torchvision, timm, transformers and pandas. This is not the
paper's detector: DETR knows COCO's 80 kinds of object, and Visual Genome has 1,600. Its features
are 256 wide, and pretrained LXMERT can't read them. Repeat the command to resume.
"""

import argparse
import base64
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import transformers
from PIL import Image, ImageOps

MAX_OBJECTS = 36
LEAST_CONFIDENCE = 0.3  # A photo keeps its likeliest object, however unlikely.


def row_of(name: str, photo: Image.Image, outputs: Any) -> str:
    confidence, kinds = outputs.logits[0].softmax(-1)[:, :-1].max(-1)  # The last is "no object".
    count = int((confidence >= LEAST_CONFIDENCE).sum().clamp(1, MAX_OBJECTS))
    kept = confidence.argsort(descending=True)[:count]
    centre, size = outputs.pred_boxes[0, kept].split(2, dim=-1)
    corners = torch.cat([centre - size / 2, centre + size / 2], -1).clamp(0, 1)

    def text(values: Any) -> str:
        return base64.b64encode(values.numpy().tobytes()).decode()

    found = [text(kinds[kept]), text(confidence[kept])]
    no_attributes = [text(torch.zeros_like(values[kept])) for values in (kinds, confidence)]
    regions = [
        text(corners * torch.tensor(photo.size * 2)),
        text(outputs.last_hidden_state[0, kept]),
    ]
    cells = [name, photo.height, photo.width, *found, *no_attributes, count, *regions]
    return "\t".join(map(str, cells)) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="A CSV file.")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--image-column", default="image")
    parser.add_argument("--model", default="facebook/detr-resnet-50")
    parser.add_argument("--side", type=int, default=800, help="Pixels on a photo's shorter side.")
    given = parser.parse_args()
    size = {"shortest_edge": given.side, "longest_edge": given.side * 5 // 3}
    processor = transformers.AutoImageProcessor.from_pretrained(given.model, size=size)
    model = transformers.AutoModelForObjectDetection.from_pretrained(given.model).eval()
    given.out.parent.mkdir(parents=True, exist_ok=True)
    tags = [model.config.id2label[kind] for kind in range(model.config.num_labels)]
    vocabulary, content = given.out.with_name("objects_vocab.txt"), "\n".join(tags) + "\n"
    if vocabulary.exists() and vocabulary.read_text("utf-8") != content:
        parser.error(f"{vocabulary} is another detector's. Choose another folder.")
    vocabulary.write_text(content, "utf-8")
    names = pd.read_csv(given.data, dtype=str)[given.image_column].dropna().str.strip().unique()
    with given.out.open("a+b") as file, torch.inference_mode():
        file.seek(0)
        lines = [(line.split(b"\t")[0].decode(), len(line)) for line in file if line[-1:] == b"\n"]
        done = {name for name, _ in lines}
        file.truncate(sum(length for _, length in lines))
        for name in [name for name in names if name and name not in done]:
            try:
                photo = Image.open(given.data.parent / name.replace("\\", "/"))
                upright = ImageOps.exif_transpose(photo).convert("RGB")
            except (OSError, Image.DecompressionBombError) as error:
                print(f"Left out {name}: {error}")
                continue
            file.write(
                row_of(name, upright, model(**processor(upright, return_tensors="pt"))).encode()
            )


if __name__ == "__main__":
    main()
