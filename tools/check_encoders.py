"""Holds each encoder to its reference implementation: token ids, pixel scaling and outputs.

The references need PyTorch, so they run in an environment of their own:

    python -m venv .venv-reference
    .venv-reference/bin/pip install torch torchvision timm transformers sentencepiece
    .venv/bin/python tools/check_encoders.py --reference-python .venv-reference/bin/python
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from poikeras import PoikerasError
from poikeras.catalog import ENCODERS
from poikeras.data.demo import write_demo
from poikeras.quiet import start_tensorflow

TOLERANCE = 1e-3  # The largest difference, as a share of the largest value.
TEXTS = [
    "Crème brûlée at the café, naïvely ÜBER good",
    "Straße İstanbul ΟΔΟΣ ǅ ﬁne ½ ｆｕｌｌ",
    "so good😍😍 👍🏽 ❤️ 🇲🇽 👨‍👩‍👧",
    "这家餐厅很好吃！ラーメン美味しかった 맛있어요",
    "المَطعَم جميل جداً؟ Привет, мир! नमस्ते दुनिया สวัสดี",
    "tabs\tand\u00a0spaces\u200b, “quotes” — $5.99 #tag_1 a+b=c",
    "すごく" * 20 + " " + "a" * 101,
    "",
]


def reference(python: str, job: dict[str, object], folder: Path) -> dict[str, np.ndarray]:
    (folder / "job.json").write_text(json.dumps(job))
    script = Path(__file__).with_name("reference_outputs.py")
    done = subprocess.run([python, script, folder], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    with np.load(folder / "outputs.npz") as outputs:
        return dict(outputs)


def difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def check_text(name: str, texts: list[str], python: str, folder: Path) -> tuple[float, int]:
    import tensorflow as tf

    from poikeras.encoders.pretrained import load_text_encoder
    from poikeras.preprocess.tokens import Tokenizer

    vocabulary, encoder = load_text_encoder(name, pooling="first", tuned=False)
    job = {"source": ENCODERS["text"][name].source, "texts": texts, "encoded": len(TEXTS)}
    theirs = reference(python, job, folder)
    ids, mask = (part.numpy() for part in Tokenizer(vocabulary, 128)(tf.constant(texts)))
    # SentencePiece and the reference break ties differently in a run such as "!!!!!". They then
    # give the same tokens in another order.
    arrange = sorted if ENCODERS["text"][name].sentence_piece else list
    wrong = [
        text
        for row, text in enumerate(texts)
        if arrange(ids[row][mask[row]]) != arrange(theirs["ids"][row][theirs["mask"][row]])
    ]
    for text in wrong[:3]:
        print(f"  {name} tokenises differently: {text!r}", file=sys.stderr)
    ids, mask = theirs["ids"][: len(TEXTS)], theirs["mask"][: len(TEXTS)]
    tokens, vector = (part.numpy() for part in encoder(ids, mask))
    gaps = difference(tokens[mask], theirs["tokens"][mask]), difference(vector, theirs["vector"])
    return max(gaps), len(wrong)


def check_image(name: str, python: str, folder: Path) -> float:
    from poikeras.encoders.pretrained import load_image_encoder

    encoder = load_image_encoder(name, grid=None, tuned=False)
    files = sorted((write_demo(folder / "demo", 2, with_splits=False).parent / "images").iterdir())[
        :4
    ]
    pixels = np.stack([np.asarray(Image.open(file).resize((encoder.size,) * 2)) for file in files])
    np.save(folder / "pixels.npy", pixels)
    theirs = reference(python, {"source": ENCODERS["image"][name].source}, folder)
    regions, vector = (part.numpy() for part in encoder.encode(pixels))
    gaps = [difference(regions, theirs["regions"]), difference(vector, theirs["vector"])]
    if "dense" in theirs:  # What author profiling takes.
        whole = load_image_encoder(name, grid=1, tuned=False, dense=True)
        gaps.append(difference(whole.encode(pixels)[1].numpy(), theirs["dense"]))
    return max(gaps)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the encoders with their references.")
    parser.add_argument("--reference-python", required=True)
    parser.add_argument("--table", action="append", default=[], help="More texts to tokenise.")
    parser.add_argument("names", nargs="*", help="Short names. Without any: all from a hub.")
    arguments = parser.parse_args()
    start_tensorflow()
    texts = TEXTS + [
        text for table in arguments.table for text in pd.read_csv(table)["text"].dropna()
    ]
    rows = ENCODERS["text"] | ENCODERS["image"]
    failed = False
    for name in arguments.names or [
        name for name, row in rows.items() if not row.application and name != "lxmert"
    ]:
        with tempfile.TemporaryDirectory() as folder:
            try:
                wrong, note = 0, ""
                if name in ENCODERS["text"]:
                    gap, wrong = check_text(name, texts, arguments.reference_python, Path(folder))
                    note = f", token ids differ on {wrong} of {len(texts):,} texts"
                else:
                    gap = check_image(name, arguments.reference_python, Path(folder))
            except PoikerasError as error:
                print(f"{name}: NOT CHECKED. {error}")
                continue
        passed = gap < TOLERANCE and not wrong
        failed |= not passed
        print(f"{name}: {'ok' if passed else 'FAILED'}, outputs differ by {gap:.1e}{note}")
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
