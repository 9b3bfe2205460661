"""A post's texts after the first. Each is encoded by itself, so a long one cuts off no other."""

from collections.abc import Mapping
from typing import Any, Self

from poikeras.config.posts import PostConfig
from poikeras.inputs.base import Input
from poikeras.inputs.poolings import FieldJoiner
from poikeras.inputs.text import TextInput
from poikeras.records.dataset import Dataset


class TextField(TextInput):
    """It shares the first text's layers. Its column and its side are `text_2`, or a later one."""

    when_absent = "Leave out that --text-column."

    @classmethod
    def create(cls, config: PostConfig, data: Dataset, earlier: Mapping[str, Input]) -> Self:
        layers = earlier["text"].layers()
        return cls(**layers, longest=layers["tokenizer"].max_tokens)

    def adapt(self, config: PostConfig, data: Dataset, rows: Any) -> dict[str, Any]:
        earlier_limit = self.tokenizer.max_tokens
        tokens = super().adapt(config, data, rows)["tokens"]
        self.tokenizer.max_tokens = max(self.tokenizer.max_tokens, earlier_limit)
        return {f"tokens_of_{self.column}": tokens, "token_limit": self.tokenizer.max_tokens}

    def pooling(self) -> FieldJoiner:
        return FieldJoiner(self.side, self.text_encoder.width)
