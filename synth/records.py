"""The row that every reader, gate, method, judge and writer passes along."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import orjson

Message: TypeAlias = dict[str, Any]
"""An OpenAI-style chat message: `role`, `content` (text, parts or None), and any other keys."""

RowId: TypeAlias = str | int
Kind: TypeAlias = Literal["chat", "prompt", "pair", "candidates", "document"]

REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
"""Where a message may hold its reasoning, beside its content."""


@dataclass(frozen=True, slots=True)
class Drop:
    """Why a row is not in the data.

    `reason` is one of a few short labels, so that drops can be counted; `detail` is about this row.
    A failed row could not be read or decided; any other was decided against.
    """

    gate: str
    reason: str
    detail: str | None = None
    duplicate_of: RowId | None = None
    similarity: float | None = None
    failed: bool = False


@dataclass(slots=True, eq=False)
class Record:
    """One row.

    | kind | holds |
    |---|---|
    | chat | `messages`, a conversation; with `label`, a KTO row |
    | prompt | `messages`, still unanswered |
    | pair | `messages` (the prompt), `chosen` and `rejected` (the replies alone) |
    | candidates | `messages` (the prompt) and `responses`, unranked replies |
    | document | `text` |
    """

    id: RowId
    messages: list[Message] = field(default_factory=list)
    kind: Kind = "chat"
    tools: list[Any] | None = None
    chosen: list[Message] | None = None
    rejected: list[Message] | None = None
    responses: list[list[Message]] | None = None
    text: str | None = None
    label: bool | None = None
    slice: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    """The user's other columns."""
    meta: dict[str, Any] = field(default_factory=dict)
    """Ours (origin, scores), written under `synth`."""
    drop: Drop | None = None
    """Set by whichever step turns the row down. Later steps leave such a row alone."""
    seq: int = 0
    """The row's place in its run. Unlike `id`, which is the user's, it is unique."""

    @property
    def conversation(self) -> list[Message]:
        """The turns that are meant to be good: for a pair, the prompt and the chosen reply."""
        return self.messages + self.chosen if self.chosen else self.messages

    @property
    def prompt(self) -> str:
        """The text of the user's turns."""
        return _said_by("user", self.messages)

    @property
    def answer(self) -> str:
        """The text of the assistant's turns in `conversation`."""
        return _said_by("assistant", self.conversation)

    def to_row(self) -> dict[str, Any]:
        """The row as it stands in data.jsonl or dropped.jsonl."""
        row: dict[str, Any] = {"id": self.id}
        if self.kind == "pair":
            row.update(prompt=self.messages, chosen=self.chosen, rejected=self.rejected)
        elif self.kind == "candidates":
            row.update(prompt=self.messages, responses=self.responses)
        elif self.kind == "document":
            row["text"] = self.text
        else:
            row["messages"] = self.messages
        if self.tools is not None:
            row["tools"] = self.tools
        if self.label is not None:
            row["label"] = self.label
        if self.slice is not None:
            row["slice"] = self.slice
        row.update(self.columns)
        if self.meta:
            row["synth"] = self.meta
        if self.drop:
            row["drop"] = self.drop
        return row


def standing(records: Iterable[Record]) -> list[Record]:
    """The rows that nothing has turned down."""
    return [record for record in records if record.drop is None]


def sides_of(record: Record) -> list[list[Message]]:
    """A pair's answers as A and B. The chosen one is A."""
    if record.chosen is not None and record.rejected is not None:
        return [record.chosen, record.rejected]
    return record.responses or []


def text_of(message: Message) -> str:
    """The text of a message, whether its content is a string, a list of parts or absent."""
    content = message.get("content")
    if isinstance(content, str):
        return content
    return "\n".join(
        part["text"] for part in content or () if isinstance(part, dict) and isinstance(part.get("text"), str)
    )


def media_of(message: Message) -> list[dict[str, Any]]:
    """The parts of a message that are not text. Parquet gives even a picture a `text`, of null."""
    content = message.get("content")
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    return [part for part in parts if part.get("text") is None and part.get("type") != "text"]


def reasoning_of(message: Message) -> Any:
    """The reasoning beside a message's content, or None."""
    return next(filter(None, map(message.get, REASONING_KEYS)), None)


def calls_of(message: Message) -> str:
    """A message's tool calls as JSON. Empty if it makes none."""
    return orjson.dumps(calls).decode() if (calls := message.get("tool_calls")) else ""


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}


def system(text: str) -> Message:
    return {"role": "system", "content": text}


def _said_by(role: str, messages: list[Message]) -> str:
    return "\n".join([text_of(message) for message in messages if message["role"] == role])
