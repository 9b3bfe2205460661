"""A small generated corpus in three languages. Its two classes are hobbies, not kinds of people."""

import random
from pathlib import Path
from xml.etree import ElementTree

from poikeras.data.demo import PLACE_TYPES, draw

SCENES = {"cook": "Food", "hiker": "Great Outdoors"}
# For each language: the cooks' words, the hikers' words, and everyone's.
WORDS = {
    "en": (
        "soup bread oven config garlic dough pepper kitchen",
        "trail summit boots ridge tent valley compass forest",
        "today the morning and with friends weekend again really good weather new long day",
    ),
    "es": (
        "sopa pan horno receta ajo masa azafrán cocina",
        "sendero cumbre botas montaña tienda valle brújula bosque",
        "hoy la mañana y con amigos semana otra vez muy buen tiempo nuevo largo día",
    ),
    "ar": (
        "حساء خبز فرن وصفة ثوم عجين فلفل مطبخ",
        "درب قمة حذاء جبل خيمة وادي بوصلة غابة",
        "اليوم في الصباح مع الأصدقاء عطلة مرة أخرى جميل جدا طقس جديد طويل يوم",
    ),
}
TWEETS = 12


def write_demo(folder: Path, authors: int = 40) -> Path:
    """Writes `folder/train` with `authors` a language, and `folder/test` with half as many."""
    rng = random.Random(0)
    for split, count in (("train", authors), ("test", authors // 2)):
        for language in WORDS:
            root, truth = folder / split / language, []
            (root / "text").mkdir(parents=True, exist_ok=True)
            for number in range(count):
                author_id = f"{rng.getrandbits(64):x}"
                _write_author(root, author_id, number % 2, rng)
                truth.append(f"{author_id}:::{list(SCENES)[number % 2]}\n")
            (root / f"{language}.txt").write_text("".join(truth), encoding="utf-8")
    return folder


def _write_author(root: Path, author_id: str, kind: int, rng: random.Random) -> None:
    def usually_own_kind() -> int:
        return kind if rng.random() < 0.75 else 1 - kind

    *topics, common = (words.split() for words in WORDS[root.name])
    author = ElementTree.Element("author", lang=root.name)
    documents = ElementTree.SubElement(author, "documents")
    for _ in range(TWEETS):
        words = [*rng.sample(common, 4), rng.choice(topics[usually_own_kind()])]
        rng.shuffle(words)
        ending = rng.choice(["", "!", " @friend", " https://example.com/p", " 😅"])
        ElementTree.SubElement(documents, "document").text = " ".join(words) + ending
    ElementTree.ElementTree(author).write(root / "text" / f"{author_id}.xml", "utf-8")
    album = root / "photo" / author_id
    for number in range(rng.randint(0, 3)):
        album.mkdir(parents=True, exist_ok=True)
        scene = PLACE_TYPES[list(SCENES.values())[usually_own_kind()]]
        draw(scene, rng).save(album / f"{author_id}.{number}.jpeg")
