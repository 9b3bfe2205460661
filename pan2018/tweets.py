"""An author's XML file. All of its text is read as tweets, or the file is refused."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from poikeras.data.limits import MAX_AUTHOR_TWEETS
from poikeras.errors import PoikerasError

MAX_XML_BYTES = 20_000_000
TWEET_TAGS = ("document", "tweet")
LIST_TAGS = ("author", "documents", "tweets")
ADVICE = "Give each tweet as the text of a <document>, and remove any other text."


def read_tweets(xml: Path) -> list[str]:
    """The author's tweets in the file's order, without the empty ones."""
    tweets, others = _tweets_and_others(_root(xml))
    if len(tweets) > MAX_AUTHOR_TWEETS:
        raise PoikerasError(f"{xml} has more than {MAX_AUTHOR_TWEETS:,} tweets.")
    for element in others:
        own_text = (element.text or "") + "".join(child.tail or "" for child in element)
        if own_text.strip():
            raise PoikerasError(f"{xml}: the text in <{_name(element)}> would go unread. {ADVICE}")
    texts = [text for tweet in tweets if (text := "".join(tweet.itertext()).strip())]
    if texts:
        return texts
    # Some corpora give only each tweet's address, and some tools write its text as an attribute.
    for element in tweets + others:
        if _name(element) not in LIST_TAGS and element.attrib.keys() - {"id"}:
            raise PoikerasError(
                f"{xml}: <{_name(element)}> has no text, and its attributes "
                f"({', '.join(element.attrib)}) would go unread. {ADVICE}"
            )
    return []


def _root(xml: Path) -> Element:
    try:
        if xml.stat().st_size > MAX_XML_BYTES:
            raise PoikerasError(f"{xml} is larger than {MAX_XML_BYTES // 10**6} MB.")
        # This parser fetches no external entity, and stops entities that multiply themselves.
        root = ElementTree.parse(xml).getroot()
    except PoikerasError:
        raise
    except OSError as error:
        raise PoikerasError(f"{xml} can't be read: {error.strerror}.") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise PoikerasError(f"{xml} is broken XML: {error}.") from error
    if _name(root) != "author":
        raise PoikerasError(f"{xml} starts with <{root.tag}>, where <author> is expected.")
    return root


def _tweets_and_others(root: Element) -> tuple[list[Element], list[Element]]:
    """The tweets' elements in their order, and the elements that are outside every tweet."""
    tweets, others, waiting = [], [], [root]
    while waiting:
        element = waiting.pop()
        if _name(element) in TWEET_TAGS:
            tweets.append(element)
        else:
            others.append(element)
            waiting.extend(reversed(element))
    return tweets, others


def _name(element: Element) -> str:
    """The tag in lower case, and without its namespace."""
    return element.tag.rpartition("}")[2].lower()
