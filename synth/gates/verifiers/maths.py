"""The final answer of a worked solution, and whether two of them are the same."""

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction

from synth.gates.verifiers import symbolic

_TAIL = 4000
"""Characters at the end of a text in which its final answer is looked for."""
_BRIEF = 80

_DIGITS = r"(?:\d{1,3}(?:,\d{3}){1,20}(?!\d)|\d{1,200})(?:\.\d{1,60})?|\.\d{1,60}"
_SCALES = {"%": -2, "percent": -2, "thousand": 3, "万": 4, "million": 6, "亿": 8, "billion": 9}
"""As powers of ten."""
_NUMBER = re.compile(
    rf"(?P<sign>(?<![\da-z)])-)?[$€£¥]?(?<![\d.a-z])(?:(?P<whole>\d{{1,9}}) (?=\d{{1,9}}/\d))?"
    rf"(?P<top>{_DIGITS})(?:e(?P<power>[+-]?\d{{1,2}}))?(?: ?/ ?(?P<bottom>{_DIGITS}))?(?!\d)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)}))?",
    re.I,
)
_UNIT = re.compile(r"(?: (?!pi\b|or\b|and\b)[a-z]{2,20}){0,3}|°| ?[\u4e00-\u9fff]{1,4}", re.I)
_LATEX_SPACING = re.compile(r"\\[,!]|\\(?=[$%])|\^ ?\{?\\circ\}?")
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf|mbox)\{([^{}]*)\}")
_LATEX_FRACTION = re.compile(r"(\d?) ?\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_POWER = re.compile("[⁰¹²³⁴-⁹]+")
_THOUGHT_END = "</think>"

_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_MARK = re.compile(
    r"^####(?=[^\n]{1,80}\Z)(?! ?[a-z]{3})|<answer>"
    r"|\banswer(?:\*\*)?(?: is\b:?| ?[:=])|答案(?:\*\*)?(?:[是为]:?|:)|答:",
    re.I | re.M,
)
_FORMULA = re.compile(
    r"\$\$([^$]{1,500})\$\$|\\\[(.{1,500}?)\\\]|\\\((.{1,500}?)\\\)"
    r"|(?<![\\\d])\$(?! ?[\d.,]+(?: [a-z]{2}|[\u4e00-\u9fff]))([^$\n]{1,500})\$(?!\d)",
    re.S,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|[。\n]")
_BOLD = re.compile(r"\*\*([^*\n]{1,80})\*\*")
_PROSE = re.compile(
    r"(?<![\\a-z])(?:(?!sqrt|sin|cos|tan|log|exp)[a-z]{3}|(?:is|it|so|or|to|of|in|be|we|at|by|no)\b)"
    r"|[^\x00-\x7fπ√∞×÷·°€£¥≤≥±]",
    re.I,
)
_MATHEMATICAL = re.compile(r"[\d\\^+=π∞]|\A\(?[a-zA-Z]\)?\Z")
_WORKING = re.compile(r"\d ?[+*×÷=] ?[$(]?\d|= ?[$\\-]?\d|\\frac|\\sqrt")
_IS = (" is ", " equals ", "= ", "=", "是", "为", "等于")
_OR = re.compile(r" ?(?:or|或者?) ?")


def final_answer(text: str, question: str = "") -> str | None:
    r"""The number or formula that a text ends on, or None if it has no mathematical final answer.

    That is the last \boxed{}, else what follows `####` or "the answer is", else the result in the closing
    sentence of a text that is brief or shows working. Numbers that only repeat the `question` come last.
    """
    return _read(text, question, is_solution=False)


def answer_given(text: str, question: str = "") -> str | None:
    """`final_answer` for a text that is known to answer a sum, so that any closing number counts."""
    return _read(text, question, is_solution=True)


def same_answer(reference: str, text: str, question: str = "") -> bool | None:
    """Whether `text` reaches the final answer of `reference`. None if the reference has none.

    Plain numbers are compared at once. Formulas need the `verify` extra, and may block for some seconds.
    """
    if (expected := final_answer(reference, question)) is None:
        return None
    found = answer_given(text, question)
    return found is not None and equal(expected, found) is True


def equal(expected: str, found: str) -> bool | None:
    """Whether two final answers have one value. None if that cannot be worked out within the limits."""
    if expected == found:
        return True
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
        if not (match := _NUMBER.match(answer)) or not _UNIT.fullmatch(answer, match.end()):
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


def _read(text: str, question: str, *, is_solution: bool) -> str | None:
    text = _normal(text.rpartition(_THOUGHT_END)[2].strip()[-_TAIL:])
    if boxed := _last_box(text):
        return _value_in(boxed) or None
    asked = {match["top"] for match in _NUMBER.finditer(_normal(question[-_TAIL:]))}
    for mark in reversed(list(_MARK.finditer(text))):
        rest = text[mark.end() :].partition("</answer>")[0].lstrip("*: \n")
        formula = _FORMULA.match(rest)
        stated = formula[0] if formula and "\n" in formula[0] else _SENTENCE_END.split(rest, 1)[0]
        if len(rest) - len(stated) <= 4 * _BRIEF and (answer := _result(stated, asked, first=True)):
            return answer
    if not (is_solution or _WORKING.search(text) or _is_bare(text) or _is_brief(text)):
        return None
    on_one_line = _FORMULA.sub(lambda formula: " ".join(formula[0].split()), text)
    closing = [sentence for sentence in _SENTENCE_END.split(on_one_line) if sentence.strip()][-3:]
    return next(filter(None, (_result(sentence, asked, first=False) for sentence in closing[::-1])), None)


def _normal(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _POWER.sub(r"^{\g<0>}", text).replace("，", ", "))
        text = text.replace("−", "-").replace("⁄", "/")
    return _LATEX_SPACING.sub("", text).replace("{,}", ",")


def _last_box(text: str) -> str | None:
    if not (boxes := list(_BOX.finditer(text))):
        return None
    depth, start = 1, boxes[-1].end()
    for at in range(start, len(text)):
        if not (depth := depth + (text[at] == "{") - (text[at] == "}")):
            return text[start:at].strip()
    return None


def _is_bare(text: str) -> bool:
    """Whether a text is a number or a formula, and nothing else."""
    outside = re.sub(r"\\(?:text|begin|end)\{[^{}]*\}", "", text)
    return bool(_MATHEMATICAL.search(text)) and not _PROSE.search(outside)


def _is_brief(text: str) -> bool:
    return len(text.encode()) <= _BRIEF and len(_NUMBER.findall(_FORMULA.sub(" 0 ", text))) == 1


def _result(sentence: str, asked: set[str], *, first: bool) -> str | None:
    """The result that a sentence states. Of several, the `first` or else the last that is new."""
    for bold in reversed(_BOLD.findall(sentence)):
        if not bold.endswith(":") and (answer := _result(bold, asked, first=first)):
            return answer
    sentence = sentence.replace("**", "").strip().removesuffix(".")
    if not _FORMULA.search(sentence) and _is_bare(sentence):
        return _value_in(sentence) or None
    formulas = list(_FORMULA.finditer(sentence))
    prose = _FORMULA.sub(lambda formula: "_" * len(formula[0]), sentence)
    found = [(each.span(), _value_in(each[each.lastindex or 0])) for each in formulas]
    found += [(each.span(), each[0]) for each in _NUMBER.finditer(prose, prose.rfind("=") + 1)]
    found.sort()
    if len(found) > 1 and _OR.fullmatch(sentence, found[-2][0][1], found[-1][0][0]):
        return f"{found[-2][1]}, {found[-1][1]}"  # Two roots, or a guess that must not pass for either.
    if found and not first and found[-1][0][1] == len(sentence) and sentence[: found[-1][0][0]].endswith(_IS):
        return found[-1][1] or None
    values = [value for _, value in (found if first else found[::-1]) if value]
    new = [value for value in values if value.strip("$%") not in asked and not value.isalpha()]
    return next(iter(new or values), None)


def _value_in(formula: str) -> str:
    """The right side of "x = 4" or "2 + 2 = 4". Other equations are answers as they stand."""
    formula = formula.strip().removesuffix(".")
    left, _, right = (part.strip() for part in formula.rpartition("="))
    is_one = not re.search(r", |[<>]|\\[lg]e|\bor\b", left)
    is_solved = "=" in left or len(left) == 1 or not re.search(r"(?<![\\a-z])[a-z](?![a-z])", left)
    return right if left and is_one and is_solved else formula
