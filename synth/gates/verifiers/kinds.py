"""Each kind of constraint: how it is measured, and how it is asked for in English and in Chinese."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson

from synth.errors import InputError, require
from synth.text import CJK, in_language, prose_of

Terms = tuple[str, ...]

_NAMES = (
    "en English 英文,zh Chinese 中文,ar Arabic 阿拉伯语,bg Bulgarian 保加利亚语,bn Bengali 孟加拉语,"
    "de German 德语,es Spanish 西班牙语,fa Persian 波斯语,fi Finnish 芬兰语,fr French 法语,"
    "gu Gujarati 古吉拉特语,he Hebrew 希伯来语,hi Hindi 印地语,it Italian 意大利语,ja Japanese 日语,"
    "kn Kannada 卡纳达语,ko Korean 韩语,ml Malayalam 马拉雅拉姆语,mr Marathi 马拉地语,ne Nepali 尼泊尔语,"
    "pa Punjabi 旁遮普语,pl Polish 波兰语,pt Portuguese 葡萄牙语,ru Russian 俄语,sw Swahili 斯瓦希里语,"
    "ta Tamil 泰米尔语,te Telugu 泰卢固语,th Thai 泰语,uk Ukrainian 乌克兰语,ur Urdu 乌尔都语,"
    "vi Vietnamese 越南语"
)
LANGUAGES = {code: (en, zh) for code, en, zh in map(str.split, _NAMES.split(","))}
"""A language's code, and its name in English and in Chinese."""

_LETTER = f"[^\\W_{CJK}]"
_PART = f"(?:{_LETTER}|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"  # Vowel signs do not end a word.
_WORD = re.compile(f"[{CJK}]|{_PART}++(?:(?:['’-]|(?<=\\d)[.,](?=\\d)){_PART}++)*+")
_SENTENCE_END = re.compile(r"""[。！？।]++|(?<![.!?])[.!?]++["'”’)*]*+(?!\S)(?! [a-z])|\n""")
_NO_END = re.compile(
    r"\b(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|vs|e\.g|i\.e|(?:[A-Z]\.){1,3}[A-Z])\.|^[ \t]*+\d++\.", re.M
)
_BLANK_LINE = re.compile(r"\n[ \t\r]*+\n")
_DIVIDER = re.compile(r"(?<!\S)\*\*\*(?!\S)")
_BULLET = re.compile(r"^[ \t]*+(?:[-*+][ \t]++|[•·][ \t]*+)(?![-*][ \t]*+[-*]?[ \t]*+$)\S", re.M)
_HIGHLIGHT = re.compile(r"\*\*[^\s*][^\n*]*+\*\*|\*[^\s*][^\n*]*+\*")
_PLACEHOLDER = re.compile(r"\[[^\[\]\n]++\](?!\()")
_TITLE = re.compile(r"<<[ \t]*+[^<>\s][^<>\n]*+>>|\A[#* ]*+《[^《》\n]++》")
_FENCED = re.compile(r"```(?:json)?(.*)```", re.S | re.I)
_HAN = re.compile(f"[{CJK}]")
_QUOTES = ('""', "“”", "「」")


@dataclass(frozen=True)
class Kind:
    measure: Callable[[str, Terms, int], int]
    """From the text, the terms and the lower bound: a count, or whether the text complies."""
    en: str
    zh: str

    @property
    def counted(self) -> bool:
        return "{amount}" in self.en or "{place}" in self.en

    @property
    def has_terms(self) -> bool:
        return "{terms}" in self.en


def _count(pattern: re.Pattern[str]) -> Callable[..., int]:
    return lambda text, *_: len(pattern.findall(text))


def _filled(pattern: re.Pattern[str], text: str) -> list[str]:
    """The parts between the pattern's matches that hold a word."""
    return [part.strip() for part in pattern.split(text) if _WORD.search(part)]


def _uses(text: str, term: str, *, inflected: bool = False) -> int:
    """As a whole word in any case, or if `inflected` as the start of one. Chinese has no word edges."""
    term = term.strip()
    before = f"(?<!{_LETTER})" if re.match(_LETTER, term[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, term[-1]) and not inflected else ""
    return len(re.findall(before + re.escape(term) + after, text, re.I))


def _plain(text: str) -> str:
    """For comparing phrases: without case, emphasis, outer quotes and differences of spacing."""
    return " ".join(text.casefold().replace("’", "'").replace("*", "").split()).strip('"“” ')


def _sections(text: str, terms: Terms, _: int) -> int:
    marker, number = re.escape(terms[0].strip()), r"(\d+|[IVX]+\b|[一二三四五六七八九十]+)"
    return len(set(re.findall(rf"{marker} ?{number}|第{number}{marker}", text)))


def _paragraph_start(text: str, terms: Terms, place: int) -> bool:
    opening = "".join(_filled(_BLANK_LINE, text)[place - 1 : place]).lstrip("\"'“‘*#_ ")
    return bool(_uses(opening[: len(terms[0]) + 1], terms[0])) and _plain(opening).startswith(
        _plain(terms[0])
    )


def _postscript(text: str, terms: Terms, _: int) -> bool:
    marker = re.escape(terms[0].strip().rstrip(".")).replace(r"\.", r"\. ?")
    return bool(re.search(rf"(?<=[\s*_(。])(?<!P\. ){marker}(?![a-z])", text, re.I))


def _is_json(text: str, *_: object) -> bool:
    try:
        orjson.loads(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
    except orjson.JSONDecodeError:
        return False
    return True


def _two_responses(text: str, *_: object) -> bool:
    parts = [part.strip() for part in text.split("******") if part.strip()]
    return len(parts) == len(set(parts)) == 2


def _is_in(text: str, terms: Terms, _: int) -> bool:
    if (code := terms[0]) in ("en", "zh"):
        return in_language(text, code, may_quote=False) and (code == "en" or bool(_HAN.search(text)))
    if code not in LANGUAGES:
        raise InputError(f'Cannot tell whether a text is in "{code}". Known: {", ".join(LANGUAGES)}.')
    return bool(_identifier().classify(prose_of(text)[:2000].lower())[0] == code)


@functools.cache
def _identifier() -> Any:
    library = require("py3langid", "verify")
    library.set_languages(list(LANGUAGES))
    return library


KINDS = {
    # In Chinese each character is a word (字), and punctuation is not counted.
    "words": Kind(_count(_WORD), "Use {amount} word{s}.", "回答的字数为{amount}字。"),
    "sentences": Kind(
        lambda text, *_: len(_filled(_SENTENCE_END, _NO_END.sub("", text))),
        "Write {amount} sentence{s}.",
        "回答要有{amount}句话。",
    ),
    "paragraphs": Kind(
        lambda text, *_: len(_filled(_BLANK_LINE, text)),
        "Write {amount} paragraph{s}, with a blank line between paragraphs.",
        "回答要有{amount}个段落，段落之间空一行。",
    ),
    "divided_paragraphs": Kind(
        lambda text, *_: len(_filled(_DIVIDER, text)),
        "Write {amount} paragraph{s}, with the divider *** between paragraphs.",
        "回答要有{amount}个段落，段落之间用单独一行 *** 分隔。",
    ),
    "bullets": Kind(
        _count(_BULLET),
        'Give {amount} bullet point{s}, each on a line that starts with "- ".',
        "列出{amount}个要点，每个要点单独一行，以“- ”开头。",
    ),
    "highlights": Kind(
        _count(_HIGHLIGHT),
        "Highlight {amount} phrase{s} with asterisks, *like this*.",
        "用星号标出{amount}处重点，例如 *重点*。",
    ),
    "placeholders": Kind(
        _count(_PLACEHOLDER),
        "Include {amount} placeholder{s} in square brackets, such as [name].",
        "包含{amount}个用方括号表示的占位符，例如 [姓名]。",
    ),
    "sections": Kind(
        _sections,
        "Write {amount} section{s}, each headed by {terms} and its number.",
        "回答分为{amount}节，每节以{terms}加序号开头。",
    ),
    "capital_words": Kind(
        lambda text, *_: sum(map(str.isupper, _WORD.findall(text))),
        "Write {amount} word{s} wholly in capital letters.",
        "使用{amount}个全部大写的英文单词。",
    ),
    "keyword_count": Kind(
        lambda text, terms, least: _uses(text, terms[0], inflected=least > 0),
        "Use the word {terms} {amount} time{s}.",
        "{terms}一词要出现{amount}次。",
    ),
    "letter_count": Kind(
        lambda text, terms, _: text.lower().count(terms[0].lower()),
        "Use the character {terms} {amount} time{s}.",
        "字符{terms}要出现{amount}次。",
    ),
    # `least` is the paragraph's place, from 1.
    "paragraph_start": Kind(
        _paragraph_start, "Start paragraph {place} with the word {terms}.", "第{place}段要以{terms}开头。"
    ),
    "keywords": Kind(
        lambda text, terms, _: all(_uses(text, term, inflected=True) for term in terms),
        "Include these words: {terms}.",
        "回答中必须包含以下词语：{terms}。",
    ),
    "forbidden_words": Kind(
        lambda text, terms, _: not any(_uses(text, term) for term in terms),
        "Do not use these words: {terms}.",
        "回答中不要出现以下词语：{terms}。",
    ),
    "starts_with": Kind(
        lambda text, terms, _: _plain(text).startswith(_plain(terms[0])),
        "Start your reply with the exact phrase {terms}.",
        "回答必须以{terms}开头。",
    ),
    "ends_with": Kind(
        lambda text, terms, _: _plain(text).rstrip(".。").endswith(_plain(terms[0]).rstrip(".。")),
        "End your reply with the exact phrase {terms}.",
        "回答必须以{terms}结尾。",
    ),
    "one_of": Kind(
        lambda text, terms, _: sum(bool(_uses(text, term.rstrip(".。") or term)) for term in terms) == 1,
        "Answer with just one of these: {terms}.",
        "只用以下选项之一作答：{terms}。",
    ),
    "postscript": Kind(
        _postscript, "Add a postscript that starts with {terms}.", "在最后另起一行，加上以{terms}起头的附言。"
    ),
    "language": Kind(_is_in, "Write your entire reply in {terms}.", "请全部用{terms}回答。"),
    "uppercase": Kind(
        lambda text, *_: text.isupper(),
        "Write your entire reply in capital letters.",
        "全部用大写英文字母回答。",
    ),
    "lowercase": Kind(
        lambda text, *_: text.islower(),
        "Write your entire reply in lowercase letters.",
        "全部用小写英文字母回答。",
    ),
    "no_commas": Kind(
        lambda text, *_: not re.search("[,，،]", text), "Do not use any commas.", "回答中不要使用任何逗号。"
    ),
    "title": Kind(
        lambda text, *_: bool(_TITLE.search(text)),
        "Include a title in double angle brackets, such as <<title>>.",
        "加上一个用双尖括号括起来的标题，例如 <<标题>>。",
    ),
    "quoted": Kind(
        lambda text, *_: len(text) > 1 and text[0] + text[-1] in _QUOTES,
        "Wrap your entire reply in double quotation marks.",
        "把整个回答放在双引号里。",
    ),
    "json": Kind(_is_json, "Give your entire reply in JSON format.", "整个回答必须是 JSON 格式。"),
    "two_responses": Kind(
        _two_responses,
        "Give two different responses, separated by six asterisks: ******.",
        "给出两个不同的回答，中间用六个星号 ****** 分隔。",
    ),
}
