"""Numbers as people and spreadsheets write them."""

import re
from decimal import Decimal

from poikeras.data.metadata.cells import Cell

MARKS = {"point": ".", "comma": ","}
DIGITS = 15  # As many as a spreadsheet keeps.
# These two keep a plain decimal within the 31 bytes that TensorFlow is sure to parse.
LARGEST = 1e29
DECIMALS = 28
CURRENCY = (
    r"(?:[A-Z]{0,2}[$¢£¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|MXN|SEK|NOK|DKK|PLN"
    r"|kr\.?|zł|Kč)"
)
DECORATED = re.compile(
    rf"(?P<sign>[+-]?) ?(?:{CURRENCY} ?)?(?P<late_sign>-?)"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?)(?P<exponent>[eE][+-]?\d{1,3})?"
    rf" ?(?:(?P<percent>%)|{CURRENCY})?"
)
PLAIN_SIGNS = str.maketrans("−–’", "--'")


def _digits_pattern(mark: str, separators: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{separators}]\d\d)+[{separators}]\d{{3}}"
    return re.compile(rf"(?=.*\d)({thousands}|{lakhs}|\d*)(?:[{mark}](\d*))?")


PATTERNS = {"point": _digits_pattern(".", ",' "), "comma": _digits_pattern(",", ".' ")}


def number_readings(cell: Cell) -> dict[str, str]:
    """The cell as a plain decimal, under each decimal mark that it fits."""
    if isinstance(cell, tuple):
        return {}
    values = dict.fromkeys(MARKS, float(cell)) if isinstance(cell, Decimal) else _values(cell)
    return {mark: _plain(value) for mark, value in values.items() if abs(value) < LARGEST}


def _values(text: str) -> dict[str, float]:
    text = text.translate(PLAIN_SIGNS)
    if text.startswith("(") and text.endswith(")"):  # An accountant's minus.
        text = f"-{text[1:-1]}"
    match = DECORATED.fullmatch(text)
    if not match or (match["sign"] and match["late_sign"]):
        return {}
    sign = match["sign"] or match["late_sign"]
    values = {}
    for mark, pattern in PATTERNS.items():
        if digits := pattern.fullmatch(match["digits"]):
            whole = re.sub(r"\D", "", digits[1])
            value = float(f"{sign}0{whole}.{digits[2] or 0}{match['exponent'] or ''}")
            values[mark] = value / 100 if match["percent"] else value
    return values


def _plain(value: float) -> str:
    rounded = round(value, DECIMALS) or 0.0  # Never a negative zero.
    return format(Decimal(f"{rounded:.{DIGITS}g}"), "f")
