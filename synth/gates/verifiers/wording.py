"""Reads constraints from the words of a prompt, in English and Chinese.

A constraint that is read wrongly drops a good row, so a sentence is passed over at the first doubt: if it
is quoted, conditional, a question about something, or may be about only a part of the reply.
"""

import re
from collections.abc import Iterator

from synth.gates.verifiers.constraints import Constraint
from synth.gates.verifiers.kinds import LANGUAGES
from synth.gates.verifiers.numerals import han_value

_LONG, _LONGEST_SENTENCE = 1500, 400
_NUMERALS = "one two three four five six seven eight nine ten eleven twelve"
_VALUES = {word: value for value, word in enumerate(_NUMERALS.split(), 1)} | {"once": 1, "twice": 2}
_CODES = {name.lower(): code for code, names in LANGUAGES.items() for name in names}

_N = (
    rf"(?:(?<![\d.,])(?:\d{{1,2}},\d{{3}}|\d{{1,5}})|\b(?:{'|'.join(_VALUES)})\b"
    "|[一二两三四五六七八九十百千]{1,6})"
)
_RELATIONS = {
    "at least|no (?:less|fewer) than|a minimum of|至少|不少于|不得少于|不低于": (0, None),
    "at most|no (?:more|longer) than|a maximum of|不超过|不[要得能]超过|不多于|最多": (None, 0),
    "less than|fewer than|under": (None, -1),
    "more than": (1, None),
    "exactly|恰好|正好": (0, 0),
}
"""Words before a number, and how far from it they put the lower and the upper bound."""

_PARTS = {
    "AMOUNT": rf"(?P<amount>(?:{'|'.join(_RELATIONS)})[ 要有用写]{{0,2}}{_N}"
    rf"|(?:between )?{_N}(?: to | and |-|到|至){_N}"
    rf"|{_N} or (?:more|less|fewer)|{_N}(?= ?[个句]?[字话](?:以内|以上)))",
    "REPLY": r"(?:your|the) (?:(?:entire|whole) )?(?:response|answer|reply|output)",
    "MUST": r"(?:should|must|needs to|has to)(?: also)?",
    "NEVER": r"(?:do not|don't|never|avoid|refrain from|without|(?:should|must) not|cannot|not allowed to)",
    "USE": r"(?:us(?:e|ing)|includ(?:e|ing)|contain|mention(?:ing)?)",
    "TERMS": r"(?P<terms>‹\d+›(?:(?:,? (?:and|or) |, |[、和或及])‹\d+›)*|(?<=: )[\w-]+(?:, [\w-]+)+(?=\.?$))",
    "TERM": r"(?P<terms>‹\d+›)",
    "END": r"(?= in (?:your|the) (?:entire |whole )?(?:response|answer|reply)|[.,;!]|$| and )",
    "LANGUAGE": rf"(?P<language>{'|'.join(_CODES)})",
    "回答": r"(?:整个|你的)?(?:回答|回复|全文|答案)",
    "不要": r"(?:不要|不得|不能|禁止|请勿|避免)",
}


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], text), re.I)


_WHOLE = (
    r"(?:REPLY MUST (?:be|have|contain)|(?:^|please |and )(?:answer|respond|reply) (?:in|with|using)"
    r"|keep (?:REPLY|it)(?: to)?|limit REPLY to|^(?:use|write))"
)
_CASE = r"(?:in all|(?:REPLY|answer|respond|reply|written)(?: MUST be)? in|use (?:only|all)|only use)"
_ORDERS = [
    ("words", rf"{_WHOLE} AMOUNT words\b(?: long)?END"),
    ("words", r"(?:^请?(?:把|将)?回答的?(?:字数|长度)?|^字数"
     r"|^请?用(?=.{1,12}字(?:以内|以上)?(?:来|进行)?回答)|^)"
     r"(?:请|要|必须|应|为|需|控制|限制|在){0,4}AMOUNT ?个?字"
     r"(?P<side>以内|以上)?(?:来|进行)?(?:回答)?(?=[，。]|$)"),
    ("sentences", rf"{_WHOLE} AMOUNT sentences?\b(?: long)?END"),
    ("sentences", r"^(?:回答(?:要有|必须|应)?|请?用)AMOUNT ?句话"
     r"(?P<side>以内|以上)?(?:来?回答)?(?=[，。]|$)"),
    ("bullets", r"AMOUNT (?:markdown )?bullet points?\b"),
    ("bullets", r"AMOUNT ?个要点(?=.*(?:‹\d+›开头|项目符号|无序列表))"),
    ("placeholders", r"AMOUNT placeholders?\b(?=.*(?:square bracket|\[))"),
    ("placeholders", r"AMOUNT ?个(?=.*(?:方括号|\[)).{0,8}占位符"),
    ("highlights", r"highlight AMOUNT (?:text )?(?:section|phrase|part)s?\b(?=.*(?:markdown|\*))"),
    ("keyword_count", r"USE the (?:key)?word TERM (?:for )?AMOUNT(?: times?|(?<=ce))"),
    ("keyword_count", r"the (?:key)?word TERM MUST appear AMOUNT(?: times?|(?<=ce))"),
    ("keyword_count", r"TERM(?:一词|这个词)(?:要|必须)?出现AMOUNT ?次"),
    ("keywords", r"(?:include|contain) (?:the |these )?(?:following )?(?:key)?words?:? TERMSEND"),
    ("keywords", r"(?:必须|要|需|请)包含(?:以下|下列)?(?:关键词|词语)：?TERMS(?=[，。]|$)"),
    ("lowercase", rf"{_CASE} lower ?case(?: letters)?(?: only)?END|全部(?:使?用)?小写"),
    ("uppercase", rf"{_CASE} (?:capital|upper ?case) letters(?: only)?END"
     r"|全部(?:使?用)?大写(?:英文)?字母"),
    ("title", r"\btitle\b.{0,30}double (?:angular|angle) brackets|双尖括号.{0,8}标题|标题.{0,8}双尖括号"),
    ("quoted", r"(?:wrap|put) REPLY (?:with|in) double quot|double quot\w+ marks around REPLY"
     r"|回答(?:放在|用)双引号"),
    ("json", r"(?:entire|whole) (?:response|answer|reply|output) (?:MUST be |is )?(?:wrapped )?in JSON"
     r"|整个回答必须是 ?JSON"),
    ("postscript", r"post ?script\b.{0,30}(?:start(?:s|ing)|begin(?:s|ning)) with "
     r"(?P<terms>‹\d+›|P\.(?:P\.)?S\b\.?)"),
    ("ends_with", r"(?:(?:end|finish) REPLY|REPLY MUST end) with"
     r"(?: (?:the|this) (?:exact )?(?:phrase|sentence|question))?:? TERMEND"),
    ("ends_with", r"^请?(?:回答(?:必须|要|请)?)?以TERM结尾"),
    ("starts_with", r"(?:(?:start|begin) REPLY|REPLY MUST (?:start|begin)) with"
     r"(?: the (?:exact )?(?:phrase|word))?:? TERMEND"),
    ("starts_with", r"^请?回答(?:必须|要|请)?以TERM开头"),
    ("two_responses", r"(?:two|2) different (?:responses|answers).{0,60}(?<!\*)\*{6}(?!\*)"
     r"|两个不同的回答.{0,20}\*{6}"),
]  # fmt: skip
_BANS = [
    ("no_commas", r"(?:NEVER (?:USE )?(?:any )?|there should be no )commas?END|no commas are allowed"),
    ("no_commas", r"^请?(?:回答中)?不要(?:使?用|出现|包含)(?:任何)?逗号"),
    ("forbidden_words", r"NEVER USE (?:the |these )?(?:following )?(?:key)?words?:? TERMSEND"),
    ("forbidden_words", r"不要(?:使?用|出现|包含|提到)(?:以下|下列)?(?:关键词|词语)?：?TERMS"
     r"(?:这.?个词|一词)?(?=[，。]|$)"),
    ("language", r"(?:REPLY MUST be (?:entirely|completely|only) in"
     r"|(?:entire|whole) (?:response|reply) (?:MUST be )?in"
     r"|(?:entirely|completely) in(?=.{0,25}no other language)|only(?: in| the)?(?=.{0,40}no other language))"
     r" LANGUAGE(?: language)?END"),
    ("language", r"^请?(?:全部|只)使?用LANGUAGE(?:回答|回复|作答)"),
]  # fmt: skip
_RULES = [(kind, _pattern(text), rules is _BANS) for rules in (_ORDERS, _BANS) for kind, text in rules]

_QUOTED = re.compile(
    r'"([^"\n]{1,400})"|“([^“”]{1,400})”|「([^「」]{1,400})」|(?<!\w)\'([^\'\n]{1,80})\'(?!\w)'
)
_CODE = re.compile(r"```.*?(?:```|\Z)|^>.*?$", re.S | re.M)
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\b[A-Za-z]\.) ++|(?<=[。？！；])|\n|(?<=›) (?=[A-Z])")
_NEGATION = re.compile(
    r"\b(?:not|never|avoid|without|no need)\b|n't\b(?! forget)|不[要必用需能得]|无需|避免|别", re.I
)
_DOUBT = re.compile(
    r"\b(?:each|every|per|if|unless|except|when|either|otherwise|may|might|said|says|told|why|whether"
    r"|first|second|last|headings?|function|program|script that|variables?)\b"
    r"|每(?!个要点单独)|如果|除非|除了|否则|或者|为什么|是否|说[，：]|第.[段句部]|函数|变量",
    re.I,
)
_HANDLES_TEXT = re.compile(
    r"\b(?:translate|proofread|paraphrase|classify|rewrite|summari[sz]e)\b[^\n:]{0,80}:|(?:翻译|润色|改写|总结)[^\n：]{0,30}：",
    re.I,
)
_NAMES_A_PART = re.compile(r"\b(?:words?|phrases?|titles?|names?)\b|单词|标题|名", re.I)
_REPEATS = re.compile(r"\brepeat\b|重复|复述", re.I)
_HAS_PARTS = re.compile(r"\b(?:two|three|\d) (?:different|versions)|两个不同|个版本", re.I)


def constraints_in(prompt: str) -> list[Constraint]:
    """The constraints on a whole reply that a prompt states beyond doubt."""
    text = _CODE.sub("\n", prompt.replace("’", "'")).strip()
    if len(text) > _LONG:  # The middle of a long prompt is material, and no instruction.
        text = "\n".join(
            line for line in (text.partition("\n")[0], text.rpartition("\n")[2]) if len(line) < _LONG
        )
    quotes: list[str] = []

    def set_aside(quote: re.Match[str]) -> str:
        quotes.append(quote[quote.lastindex or 0].strip())
        return f"‹{len(quotes) - 1}›"

    text = _QUOTED.sub(set_aside, text.replace("‹", "<"))
    if (passage := _HANDLES_TEXT.search(text)) and not text[passage.end() :].lstrip().startswith("‹"):
        text = text[: passage.end() - 1]
    sentences = (sentence.strip() for sentence in _SENTENCE_END.split(text))
    found = [
        constraint
        for sentence in sentences
        if 0 < len(sentence) <= _LONGEST_SENTENCE and not _DOUBT.search(sentence)
        for constraint in _stated(sentence, quotes)
    ]
    if _REPEATS.search(text):  # The repeated request would break what it forbids.
        found = [each for each in found if each.kind in ("title", "keywords", "postscript", "ends_with")]
    if _HAS_PARTS.search(text):
        found = [each for each in found if each.most is None]
    return list(dict.fromkeys(found))


def _stated(sentence: str, quotes: list[str]) -> Iterator[Constraint]:
    for kind, pattern, is_ban in _RULES:
        starts = [0] if sentence.isascii() else [0, *(comma.end() for comma in re.finditer("，", sentence))]
        for start in starts:
            clause = sentence[start:]
            if not (match := pattern.search(clause)) or (start and not _may_follow(sentence[:start], kind)):
                continue
            if not is_ban and _NEGATION.search(clause, 0, match.start()):
                continue
            if kind in ("lowercase", "uppercase") and _NAMES_A_PART.search(clause, 0, match.start()):
                continue
            parts = match.groupdict()
            terms = _terms(parts.get("terms") or "", quotes)
            if language := parts.get("language"):
                terms = (_CODES[language.casefold()],)
            if kind == "keywords" and re.search(" or |或", match["terms"]):
                continue
            try:
                yield Constraint(kind, *_bounds(parts.get("amount"), parts.get("side")), terms)
            except ValueError:  # As in "less than 0", or an empty quote.
                continue


def _may_follow(before: str, kind: str) -> bool:
    """A length after a comma may belong to the last thing named, as in 写一篇文章并起个标题，不超过十个字."""
    return kind not in ("words", "sentences") or not re.search("标题|题目|摘要|名字|口号|并|和|个|条", before)


def _terms(listed: str, quotes: list[str]) -> tuple[str, ...]:
    if "‹" in listed:
        terms = (quotes[int(at)] for at in re.findall(r"\d+", listed))
        # A stop or a comma inside the quotes is the sentence's, unless the term is an abbreviation.
        return tuple(term if term.count(".") > 1 else term.rstrip(",.") for term in terms)
    return tuple(filter(None, listed.split(", ")))


def _bounds(amount: str | None, side: str | None) -> tuple[int | None, int | None]:
    if not amount:
        return None, None
    numbers = [_value(number.lower()) for number in re.findall(_N, amount, re.I)]
    for words, offsets in _RELATIONS.items():
        if re.match(words, amount, re.I):
            least, most = (None if offset is None else numbers[0] + offset for offset in offsets)
            return least, most
    if len(numbers) == 2:
        return numbers[0], numbers[1]
    return (numbers[0], None) if side == "以上" or amount.lower().endswith("more") else (None, numbers[0])


def _value(number: str) -> int:
    if number[0].isdecimal():
        return int(number.replace(",", ""))
    return _VALUES[number] if number.isascii() else han_value(number)
