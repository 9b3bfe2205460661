"""From the encoders' features to class scores."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from poikeras import layers
from poikeras.catalog import FUSIONS
from poikeras.layers.base import GatedFusion, Tensor
from poikeras.layers.cross_attention import attention_weights
from poikeras.models.probes import Probes
from poikeras.models.standardize import Standardize
from poikeras.scoring.calibration import FLOOR


@keras.saving.register_keras_serializable("poikeras")
class Head(keras.layers.Layer):
    """Fuses the features, after standardising them if asked, and classifies.

    Takes a dict with `tokens`, `text_vector` and `text_mask`, and with `regions`,
    `image_vector` and optionally `image_mask`, as far as the fusion uses them. Returns a dict of:

    - `logits` [batch, voters, classes], for the loss. `voting` and `ensemble` have two voters.
    - `scores` [batch, classes]: the voters' mean probabilities, after `class_bias` is added.
      `ensemble` takes the second voter's if `has_image`. The probes of the `probed` modalities
      then add their evidence, and `temperature` scales the result.
    - `embedding` [batch, width]: what the classifier sees.
    - `text_share` [batch], from a gated fusion.
    - With `attention`, `token_attention` and `region_attention`, where the fusion has them.
    """

    def __init__(
        self,
        fusion: str,
        class_count: int,
        *,
        text_width: int | None = None,
        image_width: int | None = None,
        units: int = 200,
        dropout: float = 0.0,
        standardize: bool = False,
        text_dropout: float = 0.0,
        image_dropout: float = 0.0,
        temperature: float = 1.0,
        probed: Sequence[str] = (),
        probe_rank: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fusion, self.class_count, self.units = fusion, class_count, units
        self.text_width, self.image_width = text_width, image_width
        self.dropout, self.text_dropout, self.image_dropout = dropout, text_dropout, image_dropout
        self.standardize, self.temperature = standardize, temperature
        self.text_scaler, self.image_scaler = (
            Standardize(width, rate) if standardize and width else None
            for width, rate in ((text_width, text_dropout), (image_width, image_dropout))
        )
        self.fuser = self._make_fuser()
        self.drop = keras.layers.Dropout(dropout)
        classifies = fusion != "majority" and not isinstance(self.fuser, layers.Voting)
        self.classifier = keras.layers.Dense(class_count, name="classifier") if classifies else None
        self.class_bias = self.add_weight((class_count,), "zeros", trainable=False, name="bias")
        self.probed, self.probe_rank = list(probed), probe_rank
        widths = {name: getattr(self, f"{name}_width") for name in probed}
        self.probes = Probes(widths, class_count, probe_rank) if probed else None
        self.built = True

    def _make_fuser(self) -> keras.layers.Layer | None:
        name = FUSIONS[self.fusion].layer
        if name is None:
            return None
        kind = getattr(layers, name)
        options: dict[str, Any] = {} if kind is layers.Concat else {"units": self.units}
        if issubclass(kind, GatedFusion):
            options["return_text_share"] = True
        if kind is layers.GMU:
            options["dropout"] = self.dropout
        if kind is layers.Voting:
            voting = kind(self.class_count, name="fuser")
            voting.build((None, self.text_width), (None, self.image_width))
            return voting
        return kind(**options, name="fuser")

    def make_weights(self) -> None:
        """For a head of two modalities, outside a functional model, which would do this itself."""
        shapes = {
            "text_vector": (self.text_width,),
            "image_vector": (self.image_width,),
            "tokens": (None, self.text_width),
            "regions": (None, self.image_width),
        }
        self.compute_output_spec({k: keras.KerasTensor((None, *v)) for k, v in shapes.items()})

    def call(
        self, features: dict[str, Tensor], training: bool | None = None, attention: bool = False
    ) -> dict[str, Tensor]:
        tokens, text = features.get("tokens"), features.get("text_vector")
        regions, image = features.get("regions"), features.get("image_vector")
        masks = {name: features.get(name) for name in ("text_mask", "image_mask")}
        if self.text_scaler:
            tokens, text = self.text_scaler(tokens, text, training=training)
        if self.image_scaler:
            regions, image = self.image_scaler(regions, image, training=training)

        if self.fusion == "majority":
            posts = ops.shape(next(iter(features.values())))[0]
            fused = ops.zeros((posts, self.class_count))
        elif self.fuser is None:
            fused = image if text is None else text
        elif isinstance(self.fuser, layers.Voting):
            fused = ops.concatenate([text, image], axis=-1)
        elif isinstance(self.fuser, layers.CrossAttention):
            fused = self.fuser(tokens, regions, **masks)
        elif isinstance(self.fuser, layers.GatedCrossAttention):
            fused = self.fuser(tokens, regions, text_vector=text, image_vector=image, **masks)
        elif isinstance(self.fuser, layers.GuidedAttention):
            fused = self.fuser(text, regions, image_mask=masks["image_mask"])
        else:
            fused = self.fuser(text, image, training=training)

        outputs = self._attention(tokens, text, regions, image, masks) if attention else {}
        if isinstance(self.fuser, GatedFusion):
            fused, outputs["text_share"] = fused
        dropped = self.drop(fused, training=training)
        if isinstance(self.fuser, layers.Voting):
            logits = self.fuser.votes(*ops.split(dropped, [self.text_width], axis=-1))
        else:
            logits = (self.classifier(dropped) if self.classifier else dropped)[:, None]
        votes = ops.softmax(logits + self.class_bias)
        if self.fusion == "ensemble":
            scores = ops.where(features["has_image"][:, None], votes[:, 1], votes[:, 0])
        else:
            scores = ops.mean(votes, axis=1)
        if self.probes:
            scores = self.probes(scores, features)
        if self.temperature != 1:
            scores = ops.softmax(ops.log(scores + FLOOR) / self.temperature)
        return outputs | {"logits": logits, "scores": scores, "embedding": fused}

    def _attention(
        self, tokens: Tensor, text: Tensor, regions: Tensor, image: Tensor, masks: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        if isinstance(self.fuser, layers.GuidedAttention):
            return {"region_attention": self.fuser.attention(text, regions, masks["image_mask"])}
        if isinstance(self.fuser, layers.GatedCrossAttention):
            projected = self.fuser.project(tokens, regions, self.fuser.text_weights(text, image))
        elif isinstance(self.fuser, layers.CrossAttention):
            projected = self.fuser.project(tokens, regions)
        else:
            return {}
        on_tokens, on_regions = attention_weights(*projected, **masks)
        return {"token_attention": on_tokens, "region_attention": on_regions}

    def get_config(self) -> dict[str, Any]:
        names = ("fusion", "class_count", "text_width", "image_width", "units", "standardize")
        rates = ("dropout", "text_dropout", "image_dropout", "temperature")
        probing = {"probed": list(self.probed), "probe_rank": self.probe_rank}
        return (
            super().get_config() | {name: getattr(self, name) for name in names + rates} | probing
        )
