"""The fenced blocks of a Markdown text."""

from typing import NamedTuple

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("zero").enable(["fence", "list", "blockquote"]).disable("inline")


class Block(NamedTuple):
    language: str
    """In lower case, and empty if the fence names none."""
    code: str


def blocks_of(text: str) -> list[Block]:
    if "```" not in text and "~~~" not in text:
        return []
    fences = (token for token in _BLOCKS.parse(text) if token.type == "fence")
    return [Block("".join(fence.info.lower().split()[:1]), fence.content) for fence in fences]
