"""Verifies that a reply is JSON, and fits the schema in its row or its prompt."""

import functools
import json
import re
from typing import Any

import jsonschema_rs
import orjson

from synth.gates.verifiers.base import PASSED, Case, Finding, Undecided, Verifier, failed
from synth.gates.verifiers.fences import blocks_of

SCHEMAS = ("json_schema", "schema", "response_format")
_ANY = b"{}"
_MOST_TRIES = 100
_MOST_RULES = 100_000

_OBJECT = re.compile(r'\{\s{0,200}"')
_ASKS = re.compile(
    r"\b(?:respond|reply|answer|response|output|return|give|provide|format|wrap|convert|extract|produce)\b"
    r"[^.\n]{0,80}?\b(?:in|as|to|into|with|be) (?:(?:an?|the|only|valid|single|strict|following) ){0,3}JSON\b"
    r"|\b(?:output|return|produce|generate) (?:(?:an?|only|valid|single) ){0,3}JSON\b"
    r"|\bin JSON format|\bJSON only\b"
    r"|(?:[以用]|按照?|输出|返回|转换?[成为]|必须是)[^。\n]{0,6}JSON",
    re.I,
)
_ASKS_TO_FIT = re.compile(
    r"\b(?:match|conform|follow(?!ing)|adher|according to|valid against|fit|satisf|compl[iy])"
    r"[^.\n]{0,40}schema"
    r"|(?:符合|按照?|遵循|遵守|满足)[^。\n]{0,16}(?:schema|模式|结构|格式)",
    re.I,
)
_ASKS_FOR_MORE = re.compile(
    r"\b(?:function|script|program|code|endpoint|how (?:do|can|to)|why|explain)\b"
    r"|\b(?:not|n't|never|no)\b[^.,\n]{0,30}JSON|函数|脚本|代码|程序|如何|怎么|为什么|解释|不要[^。，\n]{0,8}JSON",
    re.I,
)
_ASKS_FOR_A_LIST = re.compile(r"JSON ?(?:array|list|数组|列表)|(?:array|list) of (?:JSON )?objects", re.I)
_SENTENCE_END = re.compile(r"[.?!]\s|[。？！\n]")


class Json(Verifier[bytes]):
    needs = "a JSON schema, or a prompt that asks for JSON"

    def __init__(self, column: str | None) -> None:
        self.columns = (column, *SCHEMAS) if column else SCHEMAS

    def expected(self, case: Case) -> bytes | None:
        for name in self.columns:
            if schema := _schema_in(case.data([name]), name):
                return schema
        texts = case.request, case.system
        if not any(map(_asks_for_json, texts)):
            return None
        # Of several schemas, there is no telling which one is meant.
        schemas = next(filter(None, map(_schemas_in_text, texts)), [])
        return schemas[0] if len(schemas) == 1 else _ANY

    def check(self, expected: bytes, reply: str, case: Case) -> Finding:
        validator = _validator(expected)
        fenced = {block.language: block.code for block in blocks_of(reply)}
        try:
            value = orjson.loads(fenced.get("json") or fenced.get("") or reply)
            for item in value if isinstance(value, list) and _is_for_items(expected, case) else [value]:
                validator.validate(item)
        except orjson.JSONDecodeError as error:
            return failed("invalid json", f"{error.msg}, at line {error.lineno}, column {error.colno}")
        except jsonschema_rs.ValidationError as error:
            return failed(
                "schema mismatch", f"At /{'/'.join(map(str, error.instance_path))}: {error.message}"
            )
        except ValueError as error:
            raise Undecided(f"The reply cannot be validated: {error}") from None
        return PASSED


def _is_for_items(schema: bytes, case: Case) -> bool:
    """Whether the prompt asks for a list, and gives the schema of one of its items."""
    return orjson.loads(schema).get("type") == "object" and any(
        _ASKS_FOR_A_LIST.search(text) and schema in _schemas_in_text(text)
        for text in (case.request, case.system)
    )


def _asks_for_json(text: str) -> bool:
    if not re.search("json|schema", text, re.I):
        return False
    return any(
        (_ASKS.search(sentence) or _ASKS_TO_FIT.search(sentence))
        and not _ASKS_FOR_MORE.search(sentence.partition("{")[0])
        for sentence in _SENTENCE_END.split(text)
    )


def _schema_in(value: Any, column: str) -> bytes | None:
    """A column's schema, bare or as OpenAI's response_format. A column named schema may be a database's."""
    if isinstance(value, dict) and value.get("type") == "json_object":
        return _ANY
    for wrapper in ("json_schema", "schema"):
        if isinstance(value, dict) and isinstance(value.get(wrapper), dict):
            value = value[wrapper]
    if _is_schema(value):
        return _dumped(_without_padding(value))
    if column == "json_schema" and value is not None:
        raise Undecided('The column "json_schema" holds no JSON schema.')
    return None


def _without_padding(schema: Any) -> Any:
    """Parquet gives every row the keys of all rows, as nulls."""
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key == "const" else _without_padding(value)
        for key, value in schema.items()
        if value is not None or key == "const"
    }


def _is_schema(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return (
        not value.keys().isdisjoint(("$schema", "$ref", "anyOf", "oneOf", "allOf"))
        or value.get("type") in ("object", "array")
        or (isinstance(value.get("properties"), dict) and "type" not in value)
    )


def _schemas_in_text(text: str) -> list[bytes]:
    """The outermost JSON objects in a text that are schemas."""
    decoder, schemas, at = json.JSONDecoder(), [], 0
    for _ in range(_MOST_TRIES):
        if not (opening := _OBJECT.search(text, at)):
            break
        try:
            value, at = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            return []  # Whatever is inside a broken object is only a part of it.
        if _is_schema(value):
            schemas.append(_dumped(value))
    return schemas


def _dumped(schema: Any) -> bytes:
    try:
        return orjson.dumps(schema)
    except orjson.JSONEncodeError as error:
        raise Undecided(f"The schema cannot be used: {error}") from None


@functools.lru_cache(maxsize=256)
def _validator(text: bytes) -> jsonschema_rs.Validator:
    schema = orjson.loads(text)
    try:
        _check_size(schema)
        return jsonschema_rs.validator_for(schema, offline=True)  # No $ref is fetched, from a host or a file.
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        raise Undecided(f"The schema cannot be used: {str(error).splitlines()[0]}") from None


def _check_size(schema: dict[str, Any]) -> None:
    """Definitions that each name the next one twice make a short schema that takes for ever to apply."""
    named = {
        f"#/{section}/{name}": part
        for section in ("$defs", "definitions")
        if isinstance(schema.get(section), dict)
        for name, part in schema[section].items()
    }
    sizes: dict[int, int] = {}

    def size(part: Any) -> int:
        if isinstance(part, list):
            return sum(map(size, part))
        if isinstance(part, dict) and id(part) not in sizes:
            sizes[id(part)] = 1  # For a definition that names itself.
            inner = [part.get(key) for key in ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")]
            sizes[id(part)] += size([*inner, named.get(str(part.get("$ref")))])
        return sizes.get(id(part), 0)

    if any(size(part) > _MOST_RULES for part in named.values()):
        raise ValueError(f"it applies over {_MOST_RULES:,} rules to one value.")
