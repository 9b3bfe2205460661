"""The file that describes a records folder. A folder without one is not finished."""

from dataclasses import asdict, dataclass, field
from typing import Any

from poikeras.files import read_versioned, stamp
from poikeras.records.files import MANIFEST
from poikeras.records.location import Location

FORMAT_VERSION = 2  # Records of a plain table are still of version 1.
SHOWN_CLASSES = 30


@dataclass(frozen=True)
class SplitCounts:
    posts: int
    with_image: int
    classes: dict[str, int]
    shards: dict[str, int]  # File name to number of posts, in reading order.


@dataclass(frozen=True)
class Manifest:
    classes: list[str]
    splits: dict[str, SplitCounts]
    skipped_blank_labels: int
    unreadable_images: int
    object_width: int | None = None
    schema: dict[str, Any] = field(default_factory=dict)  # As `Schema.stored` gives it.

    def write(self, folder: Location) -> None:
        version = FORMAT_VERSION if self.schema else 1
        (folder / MANIFEST).write_json(stamp("records", version) | asdict(self))

    @classmethod
    def read(cls, folder: Location) -> Manifest:
        content = read_versioned(folder / MANIFEST, "records", FORMAT_VERSION)
        splits = {name: SplitCounts(**counts) for name, counts in content["splits"].items()}
        return cls(
            content["classes"],
            splits,
            content["skipped_blank_labels"],
            content["unreadable_images"],
            content.get("object_width"),
            content.get("schema", {}),
        )

    def summary(self) -> str:
        sizes = ", ".join(f"{name} {counts.posts:,}" for name, counts in self.splits.items())
        posts = sum(counts.posts for counts in self.splits.values())
        images = sum(counts.with_image for counts in self.splits.values())
        skipped = self.skipped_blank_labels
        if not posts:
            return f"{len(self.classes)} classes, and no labelled post."
        return (
            f"{posts:,} posts in {len(self.classes)} classes ({sizes}); "
            f"{images / posts:.0%} have an image."
            + (f" Skipped {skipped:,} row(s) with a blank label." if skipped else "")
        )

    def overview(self) -> str:
        """The summary and a small table of the classes, for the screen."""
        if not self.splits:
            return self.summary()
        lines = [self.summary(), "".join(f"{name:>9}" for name in self.splits)]
        for label in self.classes[:SHOWN_CLASSES]:
            counts = "".join(f"{split.classes[label]:>9,}" for split in self.splits.values())
            lines.append(f"{counts}  {label[:60]}")
        more = len(self.classes) - SHOWN_CLASSES
        return "\n".join(lines) + (f"\nand {more:,} more classes" if more > 0 else "")
