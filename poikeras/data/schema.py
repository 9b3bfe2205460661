"""What a table has beyond one text, one photo and one label. A model keeps that of its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self


@dataclass(frozen=True, kw_only=True)
class Schema:
    """It names columns, and holds none of their content.

    Attributes:
        columns: The names of the columns of texts and photos, by their roles: `text`, `text_2`
            and so on.
        several_photos: Whether any post has more than one photo.
        metadata: The fields of each `MetadataColumn`.
        several_labels: Whether a post has a set of labels.
        label_separator: What joins them, in a cell that is no list.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    several_photos: bool = False
    metadata: Sequence[Mapping[str, Any]] = ()
    several_labels: bool = False
    label_separator: str | None = None

    @classmethod
    def read(cls, stored: Mapping[str, Any] | None) -> Self:
        return cls(**stored or {})

    def stored(self) -> dict[str, Any]:
        """As JSON holds it. That of a plain table is empty."""
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def more_texts(self) -> list[str]:
        """The roles of the texts after the first."""
        return [role for role in self.columns if role.startswith("text_")]


def numbered(role: str, number: int) -> str:
    """The role of the column that is this one, from 1, of its kind."""
    return role if number == 1 else f"{role}_{number}"


def kind_of(role: str) -> str:
    """Undoes `numbered`."""
    return re.sub(r"^(text|image)_\d+$", r"\1", role)


def by_role(columns: Mapping[str, Any]) -> dict[str, str]:
    """From `{"text": ["a", "b"]}` to `{"text": "a", "text_2": "b"}`."""
    return {
        numbered(role, number): name
        for role, names in columns.items()
        for number, name in enumerate(names if isinstance(names, list | tuple) else [names], 1)
    }
