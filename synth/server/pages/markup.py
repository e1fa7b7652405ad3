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
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
# Any of Pygments' hundreds of lexers could be asked for by a row; these are its best-worn ones.
_LANGUAGES = frozenset(
    {"bash", "c", "c++", "cpp", "csharp", "css", "diff", "go", "html", "java", "javascript", "js", "json"}
    | {"kotlin", "php", "py", "python", "r", "ruby", "rust", "sh", "shell", "sql", "swift", "toml", "ts"}
    | {"typescript", "xml", "yaml"}
)


def markdown(text: str) -> Markup:
    """HTML in the text stays text, an image is not loaded, and only web and mail addresses become links."""
    return Markup(_parser().render(text))


def code(text: str, language: str) -> Markup:
    return Markup("<pre><code>{}</code></pre>").format(Markup(_coloured(text, language)) or text)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_SAFE_LINK.match(url))


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"html": False, "breaks": True, "highlight": _coloured})
    # A reference definition would vanish from the page, and a person must see all that a row says.
    parser.enable(["table", "strikethrough"]).disable(["image", "reference", "entity"])
    for rule in ("link_open", "th_open", "td_open"):
        parser.add_render_rule(rule, _opening)
    return parser


def _opening(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    token = tokens[at]
    token.attrs.pop("style", None)  # A column's alignment, which the content security policy would refuse.
    if token.tag == "a":
        token.attrs |= {
            "rel": "noopener noreferrer nofollow",
            "target": "_blank",
            "title": token.attrs["href"],
        }
    return str(renderer.renderToken(tokens, at, options, env))


def _coloured(text: str, language: str, _attributes: str = "") -> str:
    """Empty where the code is to stay plain."""
    too_long = len(text) > _LONGEST_COLOURED or any(len(line) > _LONGEST_LINE for line in text.split("\n"))
    if too_long or language.lower() not in _LANGUAGES:
        return ""
    lexer = get_lexer_by_name(language, stripnl=False)
    return str(pygments.highlight(text, lexer, HtmlFormatter(nowrap=True, classprefix="t-")))
