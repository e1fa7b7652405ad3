"""Numbers that are written out in words, in English and Chinese."""

import re

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_ONES.split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_WORD_UNITS = {"hundred": 100, "thousand": 10**3, "million": 10**6}
_HAN_DIGITS = {han: value for value, han in enumerate("零一二三四五六七八九")} | {"两": 2}
_HAN_UNITS = {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8}

_WORD, _DIGIT = "|".join(_WORDS), "".join(_HAN_DIGITS)
_HAN = f"[{_DIGIT}十][{_DIGIT}{''.join(_HAN_UNITS)}]{{0,20}}"
_ENGLISH = re.compile(
    rf"\b(?:{_WORD})(?:(?:[ -]|(?<=red) and )(?:{_WORD}|{'|'.join(_WORD_UNITS)})\b){{0,12}}\b", re.I
)
_CHINESE = re.compile(
    rf"(?<!第)(?!十分(?![之钟]))(?P<sign>负|零下)?(?:(?P<bottom>{_HAN}|百)分之)?(?P<top>{_HAN})(?:点(?P<decimals>[{_DIGIT}]{{1,9}}))?"
)
_STATES_ONE = re.compile(r"(?:^|\bis |[是为剩:*] ?)(?:one\b(?! of)|一(?![共些样定般起下半]))", re.I)


def in_digits(text: str) -> str:
    """The text with digits for its numerals. A lone "one" is seldom a count, and mostly stays as it is."""

    def written(match: re.Match[str]) -> str:
        at = match.start()
        if match[0].lower() in ("one", "一") and not _STATES_ONE.search(text[max(at - 4, 0) : at + 6]):
            return match[0]
        return str(_english(match[0])) if match.re is _ENGLISH else _chinese(match)

    text = _ENGLISH.sub(written, text)
    return _CHINESE.sub(written, text)


def han_value(numeral: str) -> int:
    """Of a whole number in Chinese numerals."""
    parts: list[int] = []
    digit, place = 0, 1
    for han in numeral:
        if unit := _HAN_UNITS.get(han):
            parts, digit, place = _scaled([*parts, digit], unit), 0, unit // 10  # 一百五 is 150.
        elif not (digit := _HAN_DIGITS[han]):
            place = 1
    return sum(parts) + digit * place


def _chinese(match: re.Match[str]) -> str:
    decimals = "".join(str(_HAN_DIGITS[han]) for han in match["decimals"] or "")
    number = f"{'-' if match['sign'] else ''}{han_value(match['top'])}{decimals and '.'}{decimals}"
    if not (bottom := match["bottom"]):
        return number
    return f"{number}%" if bottom == "百" else f"{number}/{han_value(bottom)}"


def _english(numeral: str) -> int:
    parts: list[int] = []
    for word in re.findall("[a-z]+", numeral.casefold()):
        parts = _scaled(parts, _WORD_UNITS[word]) if word in _WORD_UNITS else [*parts, _WORDS.get(word, 0)]
    return sum(parts)


def _scaled(parts: list[int], unit: int) -> list[int]:
    """A unit multiplies the smaller parts before it, as "thousand" does in "two hundred thousand"."""
    return [
        *(part for part in parts if part >= unit),
        (sum(part for part in parts if part < unit) or 1) * unit,
    ]
