"""AutoGluon's MultiModalPredictor, with the encoders of `--preset fast`.

Its arguments are a table to train on, a table to predict, and its time limit in seconds. It prints
one line of JSON. `benchmark_peers.py` runs it.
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
}
COLUMNS = ["text", "image", "label"]

if __name__ == "__main__":
    posts, test = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])[COLUMNS]
    train, dev = (posts[posts["split"] == split][COLUMNS] for split in ("train", "dev"))
    with tempfile.TemporaryDirectory() as folder:
        predictor = MultiModalPredictor(
            "label", path=f"{folder}/model", eval_metric="f1_macro", verbosity=0
        )
        predictor.fit(
            train,
            tuning_data=dev,
            hyperparameters=ENCODERS,
            column_types={"text": "text", "image": "image_path"},
            time_limit=int(sys.argv[3]),
        )
        predictor.predict(test[:32])
        started = time.perf_counter()
        predicted = predictor.predict(test).tolist()
        rate = len(test) / (time.perf_counter() - started)
        print(json.dumps({"predicts": rate, "predicted": predicted}))
