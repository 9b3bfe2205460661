"""A small generated data set: eight place types, with signal in both the text and the pictures."""

import random
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from PIL import Image, ImageDraw

from poikeras.data.groups import repost_key
from poikeras.data.sides import choose_sides
from poikeras.data.writers import write_table

SIDE = 128


@dataclass(frozen=True)
class PlaceType:
    """What a class's posts talk about, and the colours and the shape of its pictures."""

    topics: str
    sky: str
    ground: str
    ink: str
    shape: str


PLACE_TYPES = {
    "Arts & Entertainment": PlaceType(
        "the concert, this exhibition, opening night, the museum, the second act, the film, "
        "our stadium seats, the encore",
        "darkred", "black", "gold", "star",
    ),
    "College & University": PlaceType(
        "the lecture, finals week, my thesis, the campus library, graduation, the seminar, "
        "this chemistry lab, my dorm",
        "darkgreen", "tan", "white", "scribble",
    ),
    "Food": PlaceType(
        "this pizza, the ramen, brunch, my burger, the dessert menu, these tacos, the sushi, "
        "lunch at the diner",
        "wheat", "sienna", "tomato", "disc",
    ),
    "Great Outdoors": PlaceType(
        "the hike, this beach, the waterfall, sunset at the lake, the summit, our campsite, "
        "the forest trail, the park",
        "skyblue", "forestgreen", "slategray", "peak",
    ),
    "Nightlife Spot": PlaceType(
        "happy hour, the dance floor, this cocktail, the pub quiz, the DJ, karaoke, "
        "last call at the bar, the club",
        "indigo", "black", "magenta", "disc",
    ),
    "Professional & Other Places": PlaceType(
        "the meeting, my new office, the conference, my dentist appointment, jury duty, "
        "the job interview, the clinic, this deadline",
        "lightgray", "dimgray", "steelblue", "tower",
    ),
    "Shop & Service": PlaceType(
        "the sale, my haircut, the mall, this bookshop, the checkout queue, shoe shopping, "
        "the grocery run, the car wash",
        "pink", "white", "darkorange", "box",
    ),
    "Travel & Transport": PlaceType(
        "my flight, the train, this layover, the hotel lobby, boarding, the ferry, "
        "baggage claim, the night bus",
        "lightsteelblue", "gray", "yellow", "stripe",
    ),
}  # fmt: skip
VAGUE_TOPICS = ["this place", "today", "the afternoon", "being here", "the weekend", "all this"]
SENTENCES = [
    "{} was worth the wait",
    "still thinking about {}",
    "not sure how I feel about {}",
    "finally, time for {}",
    "can't stop talking about {}",
    "{} again, and no complaints",
    "nobody warned me about {}",
    "ten out of ten for {}",
]
HELD_OUT = {"test": 0.1, "dev": 0.1}
ENDINGS = ["", "!", " 😍", " 😅", " #tgif", " with @friend", " https://example.com/p", " lol"]


def write_demo(folder: Path, posts_per_type: int = 60, *, with_splits: bool = True) -> Path:
    """Writes `posts.csv` and `images/`, the same on every call, and returns the table's path.

    Args:
        folder: Where they go.
        posts_per_type: The number of posts of each of the eight classes.
        with_splits: Whether the table has a column `split`.
    """
    rng = random.Random(0)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(posts_per_type * len(PLACE_TYPES)):
        label, place = list(PLACE_TYPES.items())[number % len(PLACE_TYPES)]
        image = f"images/{number}.jpg" if rng.random() < 0.5 else ""
        # Some posts with a picture say nothing of the place, so that text alone can't be perfect.
        topics = VAGUE_TOPICS if image and rng.random() < 0.4 else place.topics.split(", ")
        text = rng.choice(SENTENCES).format(rng.choice(topics)) + rng.choice(ENDINGS)
        if image:
            draw(place, rng).save(folder / image)
        rows.append({"id": number, "text": text, "image": image, "label": label})
    table = pd.DataFrame(rows)
    if with_splits:
        texts = [repost_key(text) for text in table["text"]]
        table["split"] = choose_sides(table["label"].to_numpy(), texts, HELD_OUT, seed=0)
    write_table(table, folder / "posts.csv")
    return folder / "posts.csv"


def draw(place: PlaceType, rng: random.Random) -> Image.Image:
    """A picture of the place type: a sky, a ground, and a few shapes that `rng` scatters."""
    picture = Image.new("RGB", (SIDE, SIDE), place.sky)
    pen = ImageDraw.Draw(picture)
    horizon = rng.randint(70, 105)
    pen.rectangle((0, horizon, SIDE, SIDE), place.ground)
    for _ in range(rng.randint(3, 6)):
        x, y, r = rng.randint(10, 118), rng.randint(15, 65), rng.randint(8, 20)
        match place.shape:
            case "disc":
                pen.circle((x, y), r, place.ink, outline="white", width=2)
            case "box":
                pen.rectangle((x - r, y - r, x + r, y + r), place.ink, outline="white")
            case "tower":
                pen.rectangle((x - 8, y, x + 8, horizon), place.ink, outline="black")
            case "peak":
                pen.polygon([(x, y), (x - 2 * r, horizon), (x + 2 * r, horizon)], place.ink)
            case "stripe":
                pen.line([(SIDE // 2, horizon - 30), (x, SIDE)], place.ink, width=3)
            case "scribble":
                pen.line([(x + 5 * i, y + rng.randint(-5, 5)) for i in range(-4, 5)], place.ink)
            case "star":
                for turn in (0, 60):
                    pen.regular_polygon((x, y, r), 3, rotation=turn, fill=place.ink)
    return picture
