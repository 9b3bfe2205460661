"""LXMERT's inputs. It reads the tokens and the objects together, and answers on the image side."""

from collections.abc import Mapping
from typing import Self

from poikeras.config.posts import PostConfig
from poikeras.encoders.lxmert import JointEncoder
from poikeras.encoders.pretrained import announce, load_lxmert, load_lxmert_vocabulary
from poikeras.errors import PoikerasError
from poikeras.inputs.base import Input
from poikeras.inputs.objects import CORNERS, ObjectInput
from poikeras.inputs.text import MAX_TOKEN_LIMIT, TextInput
from poikeras.layers.base import Features, Tensors
from poikeras.records.dataset import Dataset


class LxmertText(TextInput):
    """Token ids alone, with no encoder of their own."""

    layer_names = ("normalizer", "tokenizer")
    width = None

    @classmethod
    def create(cls, config: PostConfig, data: Dataset, earlier: Mapping[str, Input]) -> Self:
        vocabulary = load_lxmert_vocabulary(config.image_encoder)
        return cls.of_vocabulary(
            vocabulary, config.max_tokens or MAX_TOKEN_LIMIT, config.name_emoji
        )


class LxmertObjects(ObjectInput):
    layer_names = (*ObjectInput.layer_names, "joint_encoder")
    joint_encoder: JointEncoder

    @classmethod
    def create(cls, config: PostConfig, data: Dataset, earlier: Mapping[str, Input]) -> Self:
        announce("Joint", config.image_encoder, tuned=True)
        created = super().create(config, data, earlier)
        vocabulary, created.joint_encoder = load_lxmert(config.image_encoder)
        of_text = earlier["text"].layers()["tokenizer"].vocabulary
        if list(vocabulary.get_vocabulary()) != list(of_text.get_vocabulary()):
            raise PoikerasError("The text encoder needs LXMERT's vocabulary, as bert has.")
        created._require_rcnn_features(data)
        return created

    @property
    def width(self) -> int:
        return self.joint_encoder.width

    def encode(self, batch: Features, training: bool | None) -> Tensors:
        objects = super().encode(batch, training)
        both = {
            "token_ids": batch["text"]["values"],
            "text_mask": batch["text"]["mask"],
            "regions": objects["steps"],
            "boxes": objects["boxes"],
            "image_mask": objects["mask"],
        }
        joint = self.joint_encoder(both, training=training)
        return {"present": objects["present"], "pooled": objects["vector"], "vector": joint}

    def _require_rcnn_features(self, data: Dataset) -> None:
        """They come from a ReLU, so none is negative."""
        first = next(filter(None, data.values(self.column, data.splits["train"])))
        least = self.unpacked(first)[:, CORNERS:].min()
        expected = self.joint_encoder.backbone.sizes["visual_feat_dim"]
        if self.pooled_width != expected or least < 0:
            raise PoikerasError(
                "Pretrained LXMERT reads only the features of Faster R-CNN on Visual Genome, which "
                f"are {expected} wide and never negative. These are {self.pooled_width} wide, and "
                f"start from {least:.2g}. With another detector's, use --fusion guided."
            )
