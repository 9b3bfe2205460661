"""AutoGluon's MultiModalPredictor, with the encoders of `--preset fast`, timed as it predicts.

It trains only briefly, since its speed doesn't depend on its weights. It prints one line of JSON.
"""

import json
import sys
import tempfile
import time

import pandas as pd
from autogluon.multimodal import MultiModalPredictor

ENCODERS = {
    "model.names": ["hf_text", "timm_image", "fusion_mlp"],
    "model.hf_text.checkpoint_name": "sentence-transformers/all-MiniLM-L6-v2",
    "model.timm_image.checkpoint_name": "efficientnet_b0.ra_in1k",
    "optim.max_epochs": 1,
}

if __name__ == "__main__":
    small, whole = (pd.read_csv(path)[["text", "image", "label"]] for path in sys.argv[1:3])
    with tempfile.TemporaryDirectory() as folder:
        predictor = MultiModalPredictor("label", path=f"{folder}/model", verbosity=0)
        kinds = {"text": "text", "image": "image_path"}
        predictor.fit(small, hyperparameters=ENCODERS, column_types=kinds, time_limit=20)
        predictor.predict(small[:32])
        started = time.perf_counter()
        predictor.predict(whole)
        print(json.dumps({"predicts": len(whole) / (time.perf_counter() - started)}))
