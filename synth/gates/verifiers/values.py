"""Whether two final answers have one value: as options, as plain numbers, or else as formulas."""

import re
from dataclasses import dataclass
from fractions import Fraction

from synth.gates.verifiers import symbolic

_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,20}(?!\d)|\d{1,200})(?:\.\d{1,60})?|\.\d{1,60}"
_SCALES = {"%": -2, "percent": -2, "thousand": 3, "万": 4, "million": 6, "亿": 8, "billion": 9}
"""As powers of ten."""
NUMBER = re.compile(
    rf"(?P<sign>(?<![\da-z)])-)?[$€£¥]?(?<![\d.a-z])(?:(?P<whole>\d{{1,9}}) (?=\d{{1,9}}/\d))?"
    rf"(?P<top>{_DIGITS})(?:e(?P<power>[+-]?\d{{1,2}}))?(?: ?/ ?(?P<bottom>{_DIGITS}))?(?!\d)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)}))?",
    re.I,
)
_UNIT = re.compile(
    r"(?: (?!pi\b|or\b|and\b)(?:[a-z]{2,20}|[mglsh]\b)(?:/[a-z]{1,9})?){0,3}| ?°[CF]?| ?[\u4e00-\u9fff]{1,4}",
    re.I,
)
OPTION = re.compile(r"\(?([A-H])(?:\)|\.(?= )|\Z) ?(.*)")
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf|mbox)\{([^{}]*)\}")
_LATEX_FRACTION = re.compile(r"(\d?) ?\\[dt]?frac\{(\d+)\}\{(\d+)\}")


def equal(expected: str, found: str) -> bool | None:
    """Whether two final answers have one value. None if that cannot be worked out within the limits."""
    if expected == found:
        return True
    options = [OPTION.fullmatch(_LATEX_TEXT.sub(r"\1", answer)) for answer in (expected, found)]
    if options[0] and options[1]:
        return options[0][1] == options[1][1]
    if options[1] and options[1][2]:  # As in "(B) 12", against 12.
        found = options[1][2]
    if (a := _Number.of(expected)) and (b := _Number.of(found)):
        return a.equals(b)
    return symbolic.equal(expected, found)


@dataclass(frozen=True)
class _Number:
    value: Fraction
    scale: int

    @staticmethod
    def of(answer: str) -> "_Number | None":
        """The answer as a plain number, whatever its currency or unit."""
        answer = _LATEX_FRACTION.sub(r"\1 \2/\3", _LATEX_TEXT.sub(r" \1", answer))
        answer = " ".join(answer.split()).replace("- ", "-").replace("$-", "-$")
        if not (match := NUMBER.match(answer)) or not _UNIT.fullmatch(answer, match.end()):
            return None
        top, bottom = (Fraction((match[part] or "1").replace(",", "")) for part in ("top", "bottom"))
        if not bottom:
            return None
        value = int(match["whole"] or 0) + top / bottom * Fraction(10) ** int(match["power"] or 0)
        return _Number(-value if match["sign"] else value, _SCALES.get((match["scale"] or "").lower(), 0))

    def equals(self, other: "_Number") -> bool:
        """A question may ask for per cent or for millions, so 25% is both 0.25 and 25."""
        if _close(self.value * Fraction(10) ** self.scale, other.value * Fraction(10) ** other.scale):
            return True
        return 0 in (self.scale, other.scale) and _close(self.value, other.value)


def _close(a: Fraction, b: Fraction) -> bool:
    """Equal, or a fraction and its decimals to six places."""
    if a.denominator == 1 or b.denominator == 1:
        return a == b
    return abs(a - b) * 10**6 < min(Fraction(1), 10 * abs(a))
