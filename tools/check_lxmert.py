"""Holds our LXMERT and its loader to a randomly initialised `transformers` LxmertModel.

    python tools/check_lxmert.py --reference-python ENV/bin/python

ENV has torch and transformers. It runs this file too, to write the checkpoint and its outputs.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

TOLERANCE = 1e-4
RNG = np.random.default_rng(0)
INPUTS = {
    "token_ids": RNG.integers(1000, 30000, (3, 12)).astype(np.int32),
    "text_mask": np.arange(12) < np.array([[12], [7], [2]]),
    "regions": RNG.exponential(size=(3, 36, 2048)).astype(np.float32),
    "boxes": RNG.random((3, 36, 4), np.float32),
    "image_mask": np.arange(36) < np.array([[36], [1], [20]]),
}


def write_reference(folder: Path) -> None:
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.LxmertForPreTraining(transformers.LxmertConfig()).eval()  # Full size.
    ids, text_mask, regions, boxes, image_mask = map(torch.tensor, INPUTS.values())
    with torch.no_grad():
        for weight in model.parameters():  # So that no bias is zero, and no two norms are alike.
            weight += 0.02 * torch.randn_like(weight)
        outputs = model.lxmert(ids.long(), regions, boxes, text_mask.float(), image_mask.float())
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    names = {"tokens": "language_output", "regions": "vision_output", "pooled": "pooled_output"}
    np.savez(
        folder / "outputs.npz", **{ours: outputs[theirs].numpy() for ours, theirs in names.items()}
    )


def compare(folder: Path) -> float:
    from poikeras.quiet import start_tensorflow

    start_tensorflow()
    from poikeras.encoders.pretrained import load_lxmert

    ours, theirs = load_lxmert(str(folder))[1].backbone(INPUTS), np.load(folder / "outputs.npz")
    real = {"tokens": INPUTS["text_mask"], "regions": INPUTS["image_mask"], "pooled": slice(None)}
    gaps = {name: np.abs(ours[name].numpy() - theirs[name])[at].max() for name, at in real.items()}
    print(", ".join(f"{name} differ by {gap:.1e}" for name, gap in gaps.items()))
    return float(np.max(list(gaps.values())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    side = parser.add_mutually_exclusive_group(required=True)
    side.add_argument("--reference-python")
    side.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.write:
        return write_reference(given.write)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([given.reference_python, __file__, "--write", folder], check=True)
        sys.exit(not compare(Path(folder)) < TOLERANCE)


if __name__ == "__main__":
    main()
