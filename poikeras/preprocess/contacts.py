"""Patterns for the ways in which people write how to reach them, in RE2's syntax.

They err towards matching: a lost date or a lost word costs little, and a stored number a lot.
"""

import tensorflow as tf

from poikeras.preprocess.text import URL_PLACEHOLDER

# Whole blocks of Unicode. With \pL for each, the patterns would outgrow RE2's fast matcher.
LETTERS = r"a-z\x{C0}-\x{1FFF}\x{3040}-\x{D7FF}\x{FB00}-\x{FDFF}\x{FE70}-\x{FEFF}\x{FF10}-\x{FFDC}"
STYLED_LETTERS = r"\x{1D400}-\x{1D7FF}"
DIRECTION_MARKS = r"\x{200B}-\x{200F}\x{202A}-\x{202E}\x{2066}-\x{2069}"  # They are invisible.
NAME = rf"[0-9_{LETTERS}{STYLED_LETTERS}{DIRECTION_MARKS}]+"
AT = r"[@\x{FF20}\x{FE6B}]"
DOT = r"[.\x{FF0E}]"
DOTTED_NAME = rf"{NAME}(?:(?:{DOT}|[+%'-])+{NAME})*"


def _spelled_out(word: str) -> str:
    return rf"\s*[(\[{{<]\s*(?:{word})\s*[)\]}}>]\s*"


HIDDEN_AT = rf"{AT}|\s+{AT}\s+|{_spelled_out('at|arroba|@')}"
HIDDEN_DOT = rf"{DOT}|\s+(?:dot|punto|\.)\s+|{_spelled_out('dot|punto|[.]')}"
COMMON_ENDING = r"(?:com|net|org|edu|gov|co|ac|ar|au|br|ca|ch|cl|de|es|eu|fr|io|mx|nl|sa|uk)\b"
DOMAIN = rf"{DOTTED_NAME}(?:(?:{HIDDEN_DOT})[a-z]{{2,}})+"
MAILBOX = rf"{DOTTED_NAME}(?:(?:{HIDDEN_DOT}){DOTTED_NAME})*"
E_MAIL = (
    rf"{MAILBOX}(?:{HIDDEN_AT}){DOMAIN}"
    rf"|{MAILBOX}(?:{HIDDEN_AT}|\s*{AT}\s*|\s+(?:at|arroba)\s+){DOTTED_NAME}(?:{HIDDEN_DOT}|\.\s)"
    rf"{COMMON_ENDING}(?:(?:{HIDDEN_DOT})[a-z]{{2,}})*"
)
FULL_LINK = r"(?:https?|s?ftp|tg|whatsapp)://\S+"
BARE_LINK = rf"{DOTTED_NAME}{DOT}[a-z]{{2,}}(?:{DOTTED_NAME})?(?:[/?:]\S+)?"
HANDLE = rf"(?:[a-z0-9_.+-]*[a-z0-9_])?{AT}{DOTTED_NAME}"
SERVICES = (
    r"\b(?:bbm|discord|fb|facebook|ig|insta|instagram|kik|pin|sc|skype|snap|snapchat|telegram"
    r"|tiktok|twitter|wechat|whatsapp|viber|signal|venmo|paypal|cashapp|psn|xbox|steam|twitch"
    r"|reddit|tumblr|github|linkedin|username|handle)"
    r"|سناب(?: ?شات|ي)?|انستا|انستقرام|انستغرام|تلجرام|تيليجرام"
)
NAMED_HANDLE = (
    rf"(?:{SERVICES})\s*[:=]\s*{AT}?[a-z0-9_.#-]+"
    # Without such a mark, only a digit tells a handle from the sentence's next word.
    rf"|(?:{SERVICES})(?:\s+(?:is|es|me|at|-))*\s+[a-z][a-z_.]*[0-9][a-z0-9_.#-]*"
    r"|\bu/[a-z0-9_-]{3,}|\$[a-z][a-z0-9_]{5,}"  # Reddit and Cash App.
)
UNDERSCORED_HANDLE = r"(^|[^#\pL\pN_])[a-z0-9]+(?:_+[a-z0-9]+)+"
# Spaces, dashes, dots, brackets and slashes in several scripts, and what makes a digit an emoji.
BETWEEN_DIGITS = r"[\s[:punct:]\xA0-\xBF،ـ٫٬\x{2000}-\x{3003}\x{FE0F}\x{FF08}-\x{FF0F}]"
PHONE = rf"\+?\(?\p{{Nd}}(?:{BETWEEN_DIGITS}{{0,4}}\p{{Nd}}){{5,}}"

# Each with what may stand in its place. An earlier one takes its whole match from the later ones.
CONTACTS = (
    (FULL_LINK, URL_PLACEHOLDER),
    (f"{E_MAIL}|{HANDLE}|{NAMED_HANDLE}", "@"),
    (BARE_LINK, URL_PLACEHOLDER),
    (PHONE, "0"),
)


def without_contacts(text: tf.Tensor, *, placeholders: bool) -> tf.Tensor:
    """Drops links, e-mail addresses, handles and phone numbers.

    Args:
        text: Strings, of any shape.
        placeholders: Whether each leaves a mark of its kind in its place.
    """
    for pattern, placeholder in CONTACTS:
        stand_in = f" {placeholder} " if placeholders else " "
        text = tf.strings.regex_replace(text, f"(?i){pattern}", stand_in)
    stand_in = r"\1 @ " if placeholders else r"\1 "
    return tf.strings.regex_replace(text, f"(?i){UNDERSCORED_HANDLE}", stand_in)
