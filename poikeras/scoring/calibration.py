"""Making probabilities mean what they say, and measuring how far they do."""

from typing import Any

import numpy as np
from scipy import optimize, special

BINS = 10
TEMPERATURES = (0.25, 10.0)
FLOOR = 1e-30


def tempered(scores: np.ndarray, temperature: float) -> np.ndarray:
    """Above 1 it softens the scores. It never changes their order."""
    return special.softmax(np.log(scores + FLOOR) / temperature, axis=1).astype(scores.dtype)


def fit_temperature(truth: np.ndarray, scores: np.ndarray) -> float:
    """The likeliest one, as if one more answer were wrong: a few right ones prove no certainty."""
    doubt, logits = 1 / (len(truth) + 2), np.log(scores.astype(float) + FLOOR)

    def loss(temperature: float) -> float:
        logs = special.log_softmax(logits / temperature, axis=1)
        return -(1 - doubt) * logs[np.arange(len(truth)), truth].mean() - doubt * logs.mean()

    return round(float(optimize.minimize_scalar(loss, bounds=TEMPERATURES).x), 3)


def reliability(truth: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    """The top score against accuracy, in bins of equal width, and the expected gap between them."""
    return binned_reliability(scores.max(axis=1), scores.argmax(axis=1) == truth)


def binned_reliability(confidence: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    """`reliability`, from the stated probability of each claim and whether it was `right`."""
    confidence = confidence.astype(float)
    place = np.minimum(confidence * BINS, BINS - 1).astype(int)
    bins = [
        {
            "posts": int(rows.sum()),
            "confidence": confidence[rows].mean(),
            "accuracy": right[rows].mean(),
        }
        for rows in (place == number for number in np.unique(place))
    ]
    gaps = [one["posts"] * abs(one["confidence"] - one["accuracy"]) for one in bins]
    return {"error": float(sum(gaps) / len(right)), "bins": bins}
