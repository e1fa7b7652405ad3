"""Rows' text as HTML. Markdown and code are laid out; nothing in the text can run, load or restyle."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import pygments
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

_LONGEST_COLOURED, _LONGEST_LINE = 6_000, 300  # Some lexers take quadratic time on a long line.
_WORD = re.compile(r"\w+")
_INDENTED = re.compile(r"\n(\t|  )")
_OPERAND = re.compile(r"[A-Za-z0-9()]")
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
# Any of Pygments' hundreds of lexers could be asked for by a row; these are its best-worn ones.
_LANGUAGES = frozenset(
    {"bash", "c", "c++", "cpp", "csharp", "css", "diff", "go", "html", "java", "javascript", "js", "json"}
    | {"kotlin", "php", "py", "python", "r", "ruby", "rust", "sh", "shell", "sql", "swift", "toml", "ts"}
    | {"typescript", "xml", "yaml"}
)


def markdown(text: str) -> Markup | None:
    """HTML in the text stays text, an image is not loaded, and only web and mail addresses become links.

    None where that would lose words, as of a table's surplus cells, or the indentation of unfenced code.
    """
    parser = _parser()
    tokens = parser.parse(text)
    parsed = " ".join(f"{token.info} {token.content}" for token in tokens)
    is_indented = any(token.type == "inline" and _INDENTED.search(token.content) for token in tokens)
    if is_indented or set(_WORD.findall(text)) - set(_WORD.findall(parsed)):
        return None
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def code(text: str, language: str) -> Markup:
    return Markup("<pre><code>{}</code></pre>").format(Markup(_coloured(text, language)) or text)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "breaks": True, "highlight": _coloured})
    # People judge what they see: a reference would vanish, and so would the backslashes of LaTeX.
    parser.enable("table").disable(["image", "reference", "entity", "escape"])
    for rule in ("link_open", "list_item_open"):
        parser.add_render_rule(rule, _opening)
    for rule in ("em_open", "em_close", "strong_open", "strong_close"):
        parser.add_render_rule(rule, _emphasis)
    return parser


def _opening(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    token = tokens[at]
    if address := token.attrs.pop("href", None):
        token.attrs |= {"href": address, "title": address, "rel": "noopener noreferrer", "target": "_blank"}
    elif token.info:  # A list that counts wrongly must not be put right.
        token.attrs["value"] = token.info
    return str(renderer.renderToken(tokens, at, options, env))


def _emphasis(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """The marks stay unless they plainly mean bold: 3*4*5 must not read as 345, nor __init__ as init."""
    token = tokens[at]
    before, after = ("".join(each.content for each in tokens[near : near + 1]) for near in (at - 1, at + 1))
    is_bold = token.markup == "**" and not (_OPERAND.match(before[-1:]) and _OPERAND.match(after[:1]))
    return str(renderer.renderToken(tokens, at, options, env)) + ("" if is_bold else token.markup)


def _coloured(text: str, language: str, _attributes: str = "") -> str:
    """Empty where the code is to stay plain."""
    too_long = len(text) > _LONGEST_COLOURED or any(len(line) > _LONGEST_LINE for line in text.split("\n"))
    if too_long or language.lower() not in _LANGUAGES:
        return ""
    lexer = get_lexer_by_name(language, stripnl=False)
    return str(pygments.highlight(text, lexer, HtmlFormatter(nowrap=True, classprefix="t-")))
