"""SetFit and cleanlab, for benchmark_few_labels.py. It runs in an environment that has them.

It reads a JSON request from one file, and writes its answer to another.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

SETFIT_ENCODER = "sentence-transformers/all-mpnet-base-v2"


def setfit(texts: list[str], labels: list[int], judged: list[str], seed: int) -> list[int]:
    """The class of each judged text, after training as in SetFit's paper: 20 pairs a text."""
    import torch
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(SETFIT_ENCODER)
    arguments = TrainingArguments(
        num_iterations=20, seed=seed, save_strategy="no", report_to="none", output_dir="."
    )
    data = Dataset.from_dict({"text": texts, "label": labels})
    trainer = Trainer(model=model, args=arguments, train_dataset=data)
    trainer.st_trainer.args.bf16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
    trainer.train()
    return np.asarray(model.predict(judged)).tolist()


def cleanlab(labels: list[int], scores: list[list[float]]) -> list[list[int]]:
    """The suspects, in each of the orders that it offers."""
    from cleanlab.filter import find_label_issues

    orders = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
    given = np.array(labels), np.array(scores)
    return [find_label_issues(*given, return_indices_ranked_by=one).tolist() for one in orders]


if __name__ == "__main__":
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    name, request, answer = sys.argv[1:]
    peers: dict[str, Any] = {"setfit": setfit, "cleanlab": cleanlab}
    Path(answer).write_text(json.dumps(peers[name](**json.loads(Path(request).read_text()))))
