import pandas as pd
import pytest

from poikeras.data.demo import PLACE_TYPES
from poikeras.data.descriptions import MAX_PHRASES, name_has_words, phrases_of, read_descriptions
from poikeras.errors import PoikerasError

CLASSES = {"Food": ["cafés, diners", "So tasty."], "Bar": ["pubs"], "Park": []}
FRAME = pd.DataFrame(
    [["Food", "cafés, diners"], ["Bar", "pubs"], ["food ", "So tasty."], ["Park", None]],
    columns=["Class", "Description"],
)
WRITERS = {
    "csv": lambda path: FRAME.to_csv(path, sep=";", index=False),
    "xlsx": FRAME.to_excel,
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_table_keeps_its_order_and_joins_spellings(suffix, tmp_path):
    path = tmp_path / f"classes.{suffix}"
    WRITERS[suffix](path)
    assert list(read_descriptions(path).items()) == list(CLASSES.items())


@pytest.mark.parametrize(
    "source", [FRAME, FRAME.set_axis([0] * 4), CLASSES, CLASSES | {"Bar": "pubs", "Park": None}]
)
def test_frames_and_mappings(source):
    assert read_descriptions(source) == CLASSES


def test_names_alone(tmp_path):
    (tmp_path / "names.csv").write_text("name\nFood\n1.0\n")
    for source in (tmp_path / "names.csv", ["Food", 1], pd.Series(["Food", 1.0])):
        assert read_descriptions(source) == {"Food": [], "1": []}


def test_the_built_in_set_has_the_papers_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "poi").write_text("label\nFood\nBar\n")
    assert list(read_descriptions("./poi")) == ["Food", "Bar"]
    classes = read_descriptions("poi", encoding="utf-16")
    assert list(classes) == list(PLACE_TYPES)
    for name, descriptions in classes.items():
        assert 23 <= len(phrases_of(name, descriptions)) <= 31


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,description\nFood,cafes\n,pubs\n", "row 3: the description 'pubs' has no label"),
        ("label,description\nA,pubs\nB,Pubs\n", "row 3: 'B' has the same .* 'A' in row 2"),
        ("label,description\nFood,cafes\nfood,diners\n", "only the class 'Food'"),
        ("label,description\n", "no classes"),
        ("label,about\nFood,cafes\nBar,pubs\n", "no column 'description'"),
        ("kind,description\nFood,cafes\nBar,pubs\n", "no column 'label'"),
        ("Food,cafes\nBar,pubs\n", "no column 'label'"),
        ("label,description\nFood,cafes,diners\nBar,pubs\n", "2"),
    ],
)
def test_a_bad_table_is_refused(text, message, tmp_path):
    (tmp_path / "classes.csv").write_text(text)
    with pytest.raises(PoikerasError, match=f"classes.csv.*{message}"):
        read_descriptions(tmp_path / "classes.csv")


@pytest.mark.parametrize("source", ["pio", 3, [], [["a"], ["b"]], {"a": [["x"]], "b": "y"}])
def test_a_bad_source_is_refused(source):
    with pytest.raises(PoikerasError):
        read_descriptions(source)


@pytest.mark.parametrize(
    ("description", "pieces"),
    [
        ("Pubs, bars; pubs. Cheers!", ["Pubs", "bars", "Cheers"]),
        ("1,000 seats, 2.5 stars", ["1,000 seats", "2.5 stars"]),
        ("in St. Louis, e.g. a zoo", ["in St. Louis", "e.g. a zoo"]),
        ("餐厅、咖啡馆，很好吃。", ["餐厅", "咖啡馆", "很好吃"]),
        ("مطعم، مقهى؛ مخبز", ["مطعم", "مقهى", "مخبز"]),
        ("One sentence.", []),
    ],
)
def test_phrases(description, pieces):
    assert phrases_of("lateNight_spot", [description]) == ["late Night spot", description, *pieces]


def test_phrases_are_capped():
    assert len(phrases_of("Food", [f"dish {n}, side {n}" for n in range(80)])) == MAX_PHRASES


def test_which_names_have_words():
    codes = ["0", "1", "-1.5", "a", "B2", "class_3", "LABEL_0", "ClassA", "true", "_"]
    assert not any(map(name_has_words, codes))
    assert all(map(name_has_words, ["Food", "TV", "5 stars", "group", "types", "猫", "खाना"]))
