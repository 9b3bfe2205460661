"""Dates as people and spreadsheets write them.

A general parser would fill in a missing year from today's date, swap a day and a month that don't
fit, and drop a zone that it doesn't know. Each of those is a silent misreading.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from poikeras.data.metadata.cells import Cell

ORDERS = ("dmy", "mdy")
CENTURY_PIVOT = 69  # A year of two digits is from 1969 to 2068.
MONTHS = (  # In English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
    "january januar janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(MONTHS, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|of|at|de)\b"
    r"|(?<=\d)(?:st|nd|rd|th|er)\b"
)
TIME = re.compile(
    r"[ t](?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)?"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?)?(?: ?(?:z|utc|gmt)\b)?"
    r"(?: ?(?P<sign>[+-])(?P<zone_hours>[01]\d):?(?P<zone_minutes>[0-5]\d)?)?"
)
YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?")
YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}|\.\d+)?")  # In seconds or milliseconds.

Day = tuple[int, int, int]  # Year, month and day.


def date_readings(cell: Cell) -> dict[str, str]:
    """The cell in ISO 8601, under each order of day and month that it fits. Zones become UTC."""
    text = str(cell)
    if unix := UNIX_TIME.fullmatch(text):
        return dict.fromkeys(ORDERS, _iso(datetime.fromtimestamp(int(unix[1]), UTC)))
    with suppress(ValueError, OverflowError):
        return dict.fromkeys(ORDERS, _iso(datetime.fromisoformat(text)))
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.casefold()))
    time = TIME.search(text)
    readings = {}
    for order, day in _days(TIME.sub(" ", text, count=1).strip(" ,")).items():
        with suppress(ValueError, OverflowError):
            readings[order] = _iso(_at_time(datetime(*day), time))
    return readings


def _days(text: str) -> dict[str, Day]:
    if match := YEAR_FIRST.fullmatch(text):
        return dict.fromkeys(ORDERS, (int(match[1]), int(match[2]), int(match[3])))
    if match := YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), _year(match[4])
        if match[2] == ".":  # No locale puts the month first with dots.
            return {"dmy": (year, second, first)}
        return {"dmy": (year, second, first), "mdy": (year, first, second)}
    day = _day_with_named_month(text)
    return dict.fromkeys(ORDERS, day) if day else {}


def _day_with_named_month(text: str) -> Day | None:
    pieces = re.findall(r"\d+|[^\d ,./-]+", FILLER.sub(" ", text))
    months = [MONTH_NUMBERS[piece] for piece in pieces if piece in MONTH_NUMBERS]
    numbers = [piece for piece in pieces if piece.isdecimal()]
    if (len(pieces), len(months), len(numbers)) != (3, 1, 2):
        return None
    day, year = sorted(numbers, key=len)
    return (_year(year), months[0], int(day)) if len(day) <= 2 and len(year) in (2, 4) else None


def _year(digits: str) -> int:
    year = int(digits)
    if len(digits) == 4:
        return year
    return year + (1900 if year >= CENTURY_PIVOT else 2000)


def _at_time(day: datetime, time: re.Match[str] | None) -> datetime:
    if not time:
        return day
    hour = int(time["hour"])
    if time["half"] and hour <= 12:
        hour = hour % 12 + (12 if time["half"] == "p" else 0)
    local = day.replace(hour=hour, minute=int(time["minute"]), second=int(time["second"] or 0))
    offset = timedelta(hours=int(time["zone_hours"] or 0), minutes=int(time["zone_minutes"] or 0))
    return local + offset if time["sign"] == "-" else local - offset


def _iso(moment: datetime) -> str:
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="seconds").removesuffix("T00:00:00")
