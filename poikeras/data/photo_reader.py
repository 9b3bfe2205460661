"""Reading the photos of a table's posts, and keeping count of those that fail."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from poikeras import progress
from poikeras.data.albums import pack_photos
from poikeras.data.limits import tolerated_failures
from poikeras.data.links import fetch_links, is_link, shown_link
from poikeras.data.photo_cells import Photo, photos_in
from poikeras.data.photos import read_photo
from poikeras.data.posts import Posts
from poikeras.errors import PoikerasError
from poikeras.threads import CORES, map_ahead

NAMED_FAILURES = 10
ABOUT_A_LINK = ": the link "  # It is in the message of each problem with one.


class PhotoReader:
    """Downloads the links of `posts` at once. A photo that fails is noted, and counts as none.

    Attributes:
        sources: Each post's photos, as its table names them.
        count: The number of photos.
        link_count: How many of them are links.
        total_bytes: Of their files.
        signature: A number that changes when a file does.
    """

    def __init__(self, posts: Posts) -> None:
        self.posts = posts
        self.sources = [photos_in(cell) for cell in posts.rows["image"]]
        everything = [source for some in self.sources for source in some]
        links = [str(source) for source in everything if is_link(source)]
        self.count, self.link_count = len(everything), len(links)
        self._downloads = fetch_links(links) if links else {}
        self._causes: dict[int, dict[Photo, str]] = {}  # Of the failures, by post and by photo.
        self.total_bytes = self.signature = 0
        for position, some in enumerate(self.sources):
            for source in some:
                self._look_for(position, source)

    def file_of(self, source: Photo) -> Photo:
        """For a link that has been downloaded, the path of its file."""
        download = self._downloads.get(source) if isinstance(source, str) else None
        return str(download) if isinstance(download, Path) else source

    def read(self, positions: Sequence[int]) -> Iterator[bytes]:
        """Yields each post's photos as a model takes them, reading a few ahead on other threads."""
        wanted = [position for position in positions if self.sources[position]]
        photos = map_ahead(self._read_post, wanted, workers=CORES)
        return (next(photos) if self.sources[position] else b"" for position in positions)

    def note(self, position: int, cause: str, *sources: Photo) -> None:
        """Leaves out these photos of a post, or else all of them."""
        for source in sources or self.sources[position]:
            self._causes.setdefault(position, {}).setdefault(source, cause)

    @property
    def problems(self) -> dict[int, str]:
        """Why photos were left out, by their post's position."""
        return {at: "; ".join(dict.fromkeys(some.values())) for at, some in self._causes.items()}

    def has_photo(self) -> list[bool]:
        """Whether each post has one that is not known to fail."""
        return [len(some) > len(self._causes.get(at, ())) for at, some in enumerate(self.sources)]

    def described(self) -> list[str]:
        """A message for each photo that was left out."""
        return [
            f"{self.posts.where(position)}{_named(source)}: {cause}."
            for position in sorted(self._causes)
            for source, cause in self._causes[position].items()
        ]

    def failures(self) -> Failures:
        """For a job of these posts alone."""
        return Failures(self.count, len(self.posts), self.described(), self.link_count)

    def _look_for(self, position: int, source: Photo) -> None:
        file = self.file_of(source)
        if isinstance(file, bytes):
            self.total_bytes += len(file)
        elif os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a name too long)
            status = Path(file).stat()
            self.total_bytes += status.st_size
            self.signature += status.st_size + status.st_mtime_ns
        else:
            missing = "no link to the web, and not a file" if "://" in file else "no such file"
            self.note(position, str(self._downloads.get(file, missing)), source)

    def _read_post(self, position: int) -> bytes:
        photos = []
        for source in self.sources[position]:
            if source not in self._causes.get(position, ()):
                try:
                    photos.append(read_photo(self.file_of(source)))
                except PoikerasError as error:
                    self.note(position, str(error), source)
        return pack_photos(photos)


def _named(source: Photo) -> str:
    if isinstance(source, bytes):
        return ": the image's bytes"
    if is_link(source):
        return f"{ABOUT_A_LINK}{shown_link(source)}"
    return f": {source if '://' in source else Path(source).absolute()}"


class Failures:
    """A job's unreadable photos. More than a few files mean a wrong folder, and stop the job, so
    that it never goes on with text alone by accident. Links rot, so up to half of them may fail.

    Args:
        photos: The job's number of photos.
        posts: Its number of posts.
        missing: The problems that are known before any photo is read. They are checked at once.
        links: How many of the photos are links.
    """

    _first: list[str]  # The problems that are named.

    def __init__(
        self, photos: int, posts: int = 0, missing: Sequence[str] = (), links: int = 0
    ) -> None:
        self.photos, self._links = photos, links
        self._most_files = tolerated_failures(photos - links, posts)
        self._most_links = max(links // 2, tolerated_failures(links, posts))
        self._forget()
        self.add(missing)
        self._forget()  # Reading comes upon the missing ones again.

    @property
    def count(self) -> int:
        return self._dead_links + self._bad_files

    def add(self, problems: Sequence[str]) -> None:
        self._first = [*self._first, *problems[:NAMED_FAILURES]][:NAMED_FAILURES]
        for problem in problems:
            is_link = ABOUT_A_LINK in problem
            self._dead_links += is_link
            self._bad_files += not is_link
        if self._bad_files > self._most_files:
            raise self._refusal(
                self._bad_files, self.photos - self._links, "photo", self._most_files
            )
        if self._dead_links > self._most_links:
            raise self._refusal(self._dead_links, self._links, "link", self._most_links)

    def report(self) -> None:
        for problem in self._first:
            progress.say(f"Left out a photo. {problem}")
        if self.count > len(self._first):
            progress.say(f"Left out {self.count - len(self._first):,} more photos.")
        if self._dead_links:
            progress.say(f"{self._dead_links:,} of {self._links:,} link(s) gave no photo.")

    def _forget(self) -> None:
        self._dead_links = self._bad_files = 0
        self._first = []

    def _refusal(self, failed: int, total: int, kind: str, most: int) -> PoikerasError:
        return PoikerasError(
            f"{self._first[0]} At least {failed:,} of {total:,} {kind}(s) can't be read, and at "
            f"most {most:,} may be left out."
        )
