"""The PyTorch side of `check_encoders.py`: reads FOLDER/job.json, writes FOLDER/outputs.npz."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers


def text_outputs(name: str, texts: list[str], encoded: int) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batch = tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
    ids, mask = batch["input_ids"], batch["attention_mask"]
    outputs = transformers.AutoModel.from_pretrained(name)(ids[:encoded], mask[:encoded])
    tokens = outputs.last_hidden_state
    vector = outputs.get("pooler_output", tokens[:, 0])
    return {"ids": ids.int(), "mask": mask.bool(), "tokens": tokens, "vector": vector}


def image_outputs(name: str, pixels: np.ndarray) -> dict[str, Any]:
    if name.startswith("timm/"):
        model = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
        scaled = (pixels / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
        maps = model.forward_features(torch.tensor(scaled).float().permute(0, 3, 1, 2))
        regions = maps.flatten(2).transpose(1, 2)  # [batch, height * width, channels]
        dense = model.forward_head(maps, pre_logits=True)  # A VGG's is its second dense layer.
        return {"regions": regions, "vector": regions.mean(1), "dense": dense}
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    inputs = processor(list(pixels), do_resize=False, do_center_crop=False, return_tensors="pt")
    model = transformers.AutoModel.from_pretrained(name)
    if model.config.model_type == "siglip":
        outputs = model.vision_model(**inputs)
        return {"regions": outputs.last_hidden_state, "vector": outputs.pooler_output}
    steps = model(**inputs).last_hidden_state
    return {"regions": steps[:, 1:], "vector": steps[:, 0]}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    job = json.loads((folder / "job.json").read_text())
    source = job["source"].removeprefix("hf://")
    with torch.no_grad():
        if "texts" in job:
            results = text_outputs(source, job["texts"], job["encoded"])
        else:
            results = image_outputs(source, np.load(folder / "pixels.npy"))
    np.savez(folder / "outputs.npz", **{key: value.numpy() for key, value in results.items()})
