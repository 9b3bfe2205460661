import pytest

from pan2018.corpus import find_authors, find_splits, read_contents
from poikeras import PoikerasError


def labels(corpus):
    return {author.id: author.label for author in find_authors(corpus, labelled=True)}


def first_content(corpus):
    return next(read_contents(find_authors(corpus, labelled=False)))


def first_xml(corpus):
    return find_authors(corpus, labelled=False)[0].xml


@pytest.mark.parametrize("place", ["en/truth.txt", "en.txt"])
def test_the_truth_file_is_found_however_it_was_saved(corpus, place):
    before, truth = labels(corpus), corpus / "en" / "en.txt"
    lines = truth.read_text().replace(":::", " ::: ").replace("cook", "Cook", 1)
    truth.unlink()
    (corpus / place).write_bytes(f"\ufeff{lines}\n".replace("\n", "\r\n").encode())
    (corpus / "en" / "text" / "._junk.xml").write_bytes(b"\0")
    assert labels(corpus) == labels(corpus / "en") == before
    assert set(before.values()) == {"cook", "hiker"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone:::cook", r"line 25: there is no .*gone\.xml"),
        ("no separator", "line 25: expected an id"),
        ("{id}:::human:::male", "line 25: expected an id"),
        ("{id}:::other", "line 25: .* has another value on line"),
    ],
)
def test_a_bad_truth_line_is_named(corpus, line, message):
    with (corpus / "en" / "en.txt").open("a") as file:
        file.write(line.format(id=first_xml(corpus).stem))
    with pytest.raises(PoikerasError, match=message):
        labels(corpus)


def test_tweets_keep_their_text(corpus):
    first_xml(corpus).write_bytes(
        '<?xml version="1.0" encoding="UTF-16"?><author><documents><document/>'
        "<document><![CDATA[a <3 ñ]]></document><document>b &amp; c</document>"
        "</documents></author>".encode("utf-16")
    )
    assert first_content(corpus).tweets == ["a <3 ñ", "b & c"]


def test_broken_xml_is_named_with_its_line(corpus):
    xml = first_xml(corpus)
    xml.write_text("<author>\n<document>a & b</document></author>")
    with pytest.raises(PoikerasError, match=f"{xml.name} is broken XML.*line 2"):
        first_content(corpus)


def test_entities_are_neither_fetched_nor_multiplied(corpus, tmp_path):
    (tmp_path / "secret").write_text("hidden")
    outside = f'<!ENTITY e9 SYSTEM "{(tmp_path / "secret").as_uri()}">'
    laughs = '<!ENTITY e0 "ha">' + "".join(
        f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9)
    )
    for entities in (outside, laughs):
        document = "<author><document>&e9;</document></author>"
        first_xml(corpus).write_text(f"<!DOCTYPE author [{entities}]>{document}")
        with pytest.raises(PoikerasError, match="broken XML"):
            first_content(corpus)


def test_unreadable_photos_are_left_out_and_named(corpus):
    author = next(a for a in find_authors(corpus, labelled=False) if len(a.photos) == 3)
    author.photos[0].write_bytes(author.photos[0].read_bytes()[:900])
    author.photos[1].write_bytes(b"")
    (content,) = read_contents([author])
    assert len(content.photos) == 1
    assert [problem.split(": ")[0] for problem in content.problems] == list(
        map(str, author.photos[:2])
    )


def test_train_and_test_folders_are_both_found(demo):
    splits = find_splits(demo, None, ["es"])
    assert {name: len(authors) for name, authors in splits.items()} == {"train": 24, "test": 12}
    with pytest.raises(PoikerasError, match="no language 'fr'"):
        find_splits(demo, None, ["fr"])


def test_truth_files_must_agree(corpus):
    before = labels(corpus)
    first, second, *_ = before
    (corpus / "en.txt").write_text(f"{first}:::{before[first].upper()}\n")
    assert labels(corpus) == before
    (corpus / "en" / "truth.txt").write_text(f"{first}:::{before[first]}\n{second}:::baker\n")
    with pytest.raises(PoikerasError, match=rf"disagree: {second} .*en\.txt.*truth\.txt, line 2"):
        labels(corpus)


@pytest.mark.parametrize(
    "content",
    [
        "<tweets><tweet>a</tweet><tweet>b</tweet></tweets>",
        "<Document>a</Document>\n<tweet id='2'><text>b</text></tweet>",
    ],
)
def test_tweets_under_other_usual_tags_are_read(corpus, content):
    first_xml(corpus).write_text(f"<author>{content}</author>")
    assert first_content(corpus).tweets == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<posts><post>a</post></posts>", "<post>"),
        ("<document>a</document><status>b</status>", "<status>"),
        ("<documents><document>a</document>b</documents>", "<documents>"),
        ("<![CDATA[a]]>", "<author>"),
        ("<documents count='1'><document id='1' text='a'/></documents>", r"\(id, text\)"),
    ],
)
def test_text_that_would_go_unread_is_refused(corpus, content, cause):
    xml = first_xml(corpus)
    xml.write_text(f"<author lang='en'>{content}</author>")
    with pytest.raises(PoikerasError, match=f"{xml.name}.*{cause} would go unread"):
        first_content(corpus)


def albums(corpus):
    return [content.photos for content in read_contents(find_authors(corpus, labelled=False))]


def move_photos(corpus, pattern):
    for photo in list(corpus.glob("en/photo/*/*")):
        place = corpus / pattern.format(id=photo.parent.name, n=photo.suffixes[0][1:])
        place.parent.mkdir(parents=True, exist_ok=True)
        photo.rename(place)


@pytest.mark.parametrize(
    "pattern",
    [
        "en/photo/{id}/{n}.jfif",
        "en/photo/{id}/{n}",
        "en/photo/{id}/2017/{n}.jpeg",
        "en/photos/{id}/{n}.jpeg",
        "en/Images/{id}_{n}.jpeg",
    ],
)
def test_photos_are_found_under_their_usual_names(corpus, pattern):
    before = albums(corpus)
    move_photos(corpus, pattern)
    for name in ("Thumbs.db", "captions.json"):
        (min(corpus.glob("en/photo/*")) / name).write_text("no photo")
    assert albums(corpus) == before
    assert sum(len(author.photos) for author in find_authors(corpus, labelled=False)) == sum(
        map(len, before)
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "en/media/{id}/{n}.jpeg",
        "photo/en/{id}/{n}.jpeg",
        "en/photo/x{id}/{n}.jpeg",
        "en/text/{id}/{n}",
    ],
)
def test_photos_that_would_go_unread_are_refused(corpus, pattern):
    move_photos(corpus, pattern)
    with pytest.raises(PoikerasError, match="would go unread"):
        albums(corpus)


def test_authors_who_would_go_unread_are_refused(corpus):
    (corpus / "es" / "tweets").mkdir(parents=True)
    (corpus / "es.txt").write_text("1:::cook")
    with pytest.raises(PoikerasError, match=r"es.text has no XML files"):
        find_authors(corpus, labelled=False)
    (corpus / "en" / "text" / "someone.xml.gz").touch()
    with pytest.raises(PoikerasError, match=r"someone\.xml\.gz would go unread"):
        find_authors(corpus, labelled=False, languages=["en"])


def test_a_corpus_whose_photos_are_unreadable_is_refused(cli, corpus, tmp_path):
    for photo in corpus.glob("en/photo/*/*"):
        photo.write_text("version https://git-lfs.github.com/spec/v1")
    code, _, error = cli("records", "--task", "pan", "--data", corpus, "--out", tmp_path / "out")
    assert code == 1
    assert "not an image" in error
