"""Finds the final answer of a worked solution."""

import re
import unicodedata

from synth.gates.verifiers.numerals import in_digits
from synth.gates.verifiers.values import NUMBER, OPTION, equal

_TAIL = 4000
"""Characters at the end of a text in which its final answer is looked for."""
_BRIEF = 80

_RESPELLINGS = [
    (re.compile(pattern), spelling)
    for pattern, spelling in [
        (r"\\[,!]|(?<!\\)\\(?=[$% ])|\^ ?\{?\\circ\}?", ""),
        (r"\{,\}", ","),
        (r"(?<=\d) (?=000\b)|(?<=\d):00\b(?!:)", ""),
        (r"(?<=\d) ?(?:×|x|\\times) ?10\^(?:\{(-?\d\d?)\}|(-?\d\d?)\b)", r"e\1\2"),
        (r"(?<=\d)( m| ?(?:[cdkm]m|ft|yd|m/s)| in| units)\^(?:[23]|\{[23]\})", r"\1"),
    ]
]
"""Of spacing, thousands, full hours, powers of ten and square units."""
_POWER = re.compile("⁻?[⁰¹²³⁴-⁹]+")
_THOUGHT_END = "</think>"

_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BETWEEN_BOXES = re.compile(
    r"(?:\\[()]|[$ ]){0,4}(?:,|,? ?(?:and|or)|[或和、])(?:\\[()]|[$ ]){0,4}(?:[a-z](?:_\d)? ?= ?)?"
)
_RETRACTION = re.compile(r"\bI made an? (?:mistake|error)|\bCorrection:|更正:|我算错了")
_ASIDE = re.compile(
    r"^[#*>( ]{0,8}(?:(?:(?:Quick|Sanity|Double)[ -])?Check|Verif(?:y|ication)|Note|验算|检验|验证|注意?)"
    r"\**(?::|$).*(?:\n(?:[-*] .*|.*=.*|[\\\[\]$]*)$){0,20}",
    re.I | re.M,
)
_COURTESY = re.compile(
    r"(?:I )?hope th|let me know|feel free|希望(?:这|能|对|以上)|如果?还?有(?:其他|任何|疑问)", re.I
)
_MARK = re.compile(
    r"^####(?=[^\n]{1,80}\Z)(?! ?[a-z]{3})|<answer>"
    r"|\banswer(?:\*\*)?(?: is\b(?! (?:not|found|given by|[a-z]{3,12}ed by)\b):?| ?[:=])"
    r"|答案(?:\*\*)?(?:[是为]:?|:)|答:|故选",
    re.I | re.M,
)
_FORMULA = re.compile(
    r"\$\$([^$]{1,500})\$\$|\\\[(.{1,500}?)\\\]|\\\((.{1,500}?)\\\)"
    r"|(?<![\\\d])\$(?! ?[\d.,]+(?: [a-z]{2}|[\u4e00-\u9fff]))([^$\n]{1,500})\$(?!\d)",
    re.S,
)
_BARE_FORMULA = re.compile(
    r"(?<![\d.:^/])(?:\d{1,9}(?::\d{1,9}|\^\d{1,9}|\^\{-?\d{1,9}\})|[\d.]{0,9}(?:√\d{1,9}|π)(?:/\d{1,9})?)"
)
_NEXT_ROOT = re.compile(
    r"\b([a-z])(?:_?\d)? ?= ?([^=*$, ]{1,40}?)(?:\\\)|[*$ ]){0,4}(?:,|or|and|[或和])"
    r"(?:\\\(|[*$ ]){0,4}\1(?:_?\d)? ?= ?"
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


def _read(text: str, question: str, *, is_solution: bool) -> str | None:
    text = _normal(text.rpartition(_THOUGHT_END)[2].strip()[-_TAIL:])
    text = _RETRACTION.split(text)[-1]
    if boxed := _last_boxes(text):
        return ", ".join(dict.fromkeys(map(_value_in, boxed))) or None
    asked = {match["top"] for match in NUMBER.finditer(_normal(question[-_TAIL:]))}
    answer = _unboxed(text, asked, is_solution)
    if answer is None or answer in asked:  # Only then, since prose is full of words such as "two".
        spelt = in_digits(text)
        if spelt != text and (is_solution or _is_bare(spelt)):
            in_words = _unboxed(spelt, asked, is_solution)
            return in_words if answer is None or _closes_in_words(text) else answer
    return answer


def _closes_in_words(text: str) -> bool:
    return not re.search(r"\d", "".join(_closing(text)[-1:]))


def _unboxed(text: str, asked: set[str], is_solution: bool) -> str | None:
    for mark in reversed(list(_MARK.finditer(text))):
        rest = text[mark.end() :].partition("</answer>")[0].lstrip("*: \n")
        formula = _FORMULA.match(rest)
        stated = formula[0] if formula and "\n" in formula[0] else _SENTENCE_END.split(rest, 1)[0]
        if len(rest) - len(stated) <= 4 * _BRIEF and (answer := _result(stated, asked, first=True)):
            return answer
    if not (is_solution or _WORKING.search(text) or _is_bare(text) or _is_brief(text)):
        return None
    return next(filter(None, (_result(each, asked, first=False) for each in _closing(text)[::-1])), None)


def _closing(text: str) -> list[str]:
    """The last sentences, but for checks of the result, notes and courtesies."""
    text = _ASIDE.sub("", text).strip() or text
    on_one_line = _FORMULA.sub(lambda formula: " ".join(formula[0].split()), text)
    sentences = filter(str.strip, _SENTENCE_END.split(on_one_line))
    return [sentence for sentence in sentences if not _COURTESY.match(sentence)][-3:]


def _normal(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _POWER.sub(r"^{\g<0>}", text).replace("，", ", "))
        text = text.replace("−", "-").replace("⁄", "/")
    for pattern, spelling in _RESPELLINGS:
        text = pattern.sub(spelling, text)
    return text


def _last_boxes(text: str) -> list[str]:
    """What is in the last box, after those that are listed with it, as two roots are."""
    boxed: list[str] = []
    for box in reversed(list(_BOX.finditer(text))):
        end = _closing_brace(text, box.end())
        if not end or (boxed and not _BETWEEN_BOXES.fullmatch(text, end + 1)):
            break
        boxed.insert(0, text[box.end() : end].strip())
        text = text[: box.start()]
    return list(filter(None, boxed))


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for at in range(start, len(text)):
        if not (depth := depth + (text[at] == "{") - (text[at] == "}")):
            return at
    return None


def _is_bare(text: str) -> bool:
    """Whether a text is a number or a formula, and nothing else."""
    outside = re.sub(r"\\(?:text|begin|end)\{[^{}]*\}", "", text)
    return bool(_MATHEMATICAL.search(text)) and not _PROSE.search(outside)


def _is_brief(text: str) -> bool:
    return len(text.encode()) <= _BRIEF and len(NUMBER.findall(_FORMULA.sub(" 0 ", text))) == 1


def _result(sentence: str, asked: set[str], *, first: bool) -> str | None:
    """The result that a sentence states. Of several, the `first` or else the last that is new."""
    sentence = _NEXT_ROOT.sub(r"\1 = \2 or ", sentence.replace("** or **", " or "))
    for bold in reversed(_BOLD.findall(sentence)):
        if not bold.endswith(":") and (answer := _result(bold, asked, first=first)):
            return answer
    sentence = sentence.replace("**", "").strip().removesuffix(".")
    if first and (option := OPTION.fullmatch(sentence)) and option[2]:
        return f"({option[1]}) {_result(option[2], set(), first=False) or option[2]}"
    if not _FORMULA.search(sentence) and _is_bare(sentence):
        return _value_in(sentence) or None
    formulas = list(_FORMULA.finditer(sentence))
    prose = _FORMULA.sub(lambda formula: "_" * len(formula[0]), sentence)
    found = [(each.span(), _value_in(each[each.lastindex or 0])) for each in formulas]
    for pattern in (_BARE_FORMULA, NUMBER):
        found += [(each.span(), each[0]) for each in pattern.finditer(prose, prose.rfind("=") + 1)]
        prose = pattern.sub(lambda each: "_" * len(each[0]), prose)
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
    return right.replace(" or ", ", ") if left and is_one and is_solved else formula
