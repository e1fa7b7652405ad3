"""Verifies code: that it parses, and on request that it passes its row's tests."""

import ast
import re
import textwrap
import threading
import tomllib
import warnings
from collections.abc import Callable, Iterator

import orjson
import yaml

from synth.gates.verifiers.base import PASSED, SKIPPED, Case, Finding, Undecided, Verifier, failed
from synth.gates.verifiers.fences import Block, blocks_of
from synth.gates.verifiers.sandbox import Sandbox

TESTS = ("test", "tests", "test_list", "test_code", "unit_tests")
_SETUP = ("test_setup_code", "test_imports")
_PYTHON = ("python", "py", "python3")
_LONGEST = 500_000

_OPENS_AS_PYTHON = re.compile(r"\s*+(?:def \w+\(|class \w+[(:]|import \w[\w., ]*+\n|from [\w.]+ import )")
_DEFINES = re.compile(r"^(?:(?:async )?def|class|import|from) |^\w+ = lambda", re.M)
_DEFINED = re.compile(r"^(?:(?:async )?def|class) (\w+)", re.M)
_IMPORTED = re.compile(r"^from [\w.]+ import (\w+)", re.M)
_OPENINGS = {
    "elif": "if _: pass\n",
    "else": "if _: pass\n",
    "except": "try: pass\n",
    "finally": "try: pass\n",
}
_NOTEBOOK_LINE = re.compile(r"^[!%]+[a-z].*", re.M)
_PARSING = threading.Lock()  # Python 3.11 cannot build two syntax trees at once.


def _parse_python(code: str) -> None:
    with _PARSING, warnings.catch_warnings(action="ignore"):
        ast.parse(_as_a_file(code))


def _as_a_file(code: str) -> str:
    return textwrap.dedent(_NOTEBOOK_LINE.sub("", code))


def _parse_json(code: str) -> None:
    """One value, or one on each line."""
    lines = code.strip().split("\n")
    for value in lines if all(line.startswith("{") for line in lines) else [code]:
        orjson.loads(value)


_PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(_PYTHON, _parse_python),
    **dict.fromkeys(("yaml", "yml"), lambda code: list(yaml.parse(code, yaml.SafeLoader))),
    "json": _parse_json,
    "toml": tomllib.loads,
}


class Code(Verifier[list[Block]]):
    """Without a sandbox, it only parses."""

    def __init__(self, column: str | None, sandbox: Sandbox | None) -> None:
        self._tests = (*TESTS, column) if column else TESTS
        self._sandbox = sandbox
        self.columns = (*self._tests, *_SETUP, "entry_point")
        self.needs = "tests" if sandbox else "Python, JSON, YAML or TOML code in its reply"

    def applies(self, case: Case) -> bool:
        if self._sandbox:
            return bool(self._tests_of(case))
        return case.reply is None or super().applies(case)

    def expected(self, case: Case) -> list[Block] | None:
        """The blocks to parse. A row with tests expects code, even if its reply has none."""
        reply, has_tests = case.reply or "", bool(self._tests_of(case))
        if len(reply) > _LONGEST:
            raise Undecided(f"The reply has over {_LONGEST:,} characters.")
        if not (blocks := blocks_of(reply)):
            if whole := _completed(case.request, reply):
                return [Block("python", whole)]
            blocks = [Block("", reply)]
        named = [
            Block("python", code) if not language and _OPENS_AS_PYTHON.match(code) else Block(language, code)
            for language, code in blocks
        ]
        known = [block for block in named if block.language in _PARSERS and ">>> " not in block.code[:8]]
        # A reply that mends the user's code may first quote it.
        known = [b for b in known[:-1] if not (b.code.strip() in case.request and _fault_in(b))] + known[-1:]
        if self._sandbox and has_tests:
            return known or [Block("python", code) for language, code in blocks if not language]
        return known or None

    def check(self, expected: list[Block], reply: str, case: Case) -> Finding:
        for block in expected:
            if (fault := _fault_in(block)) and not _is_excerpt(block, alone=len(expected) == 1):
                return failed("syntax error", fault)
        if not self._sandbox:
            return PASSED
        if not (tests := self._tests_of(case)):
            return SKIPPED
        if fault := _fault_in(Block("python", tests)):
            raise Undecided(f"The tests do not parse. {fault}")
        if not (parts := [b.code for b in expected if b.language in _PYTHON and not _fault_in(b)]):
            return failed("tests failed", "The reply has no Python code.")
        return self._sandbox.run(_program(parts, case.request), tests, "".join(case.texts(["entry_point"])))

    def _tests_of(self, case: Case) -> str:
        def lines(names: tuple[str, ...]) -> list[str]:
            value = case.data(names)
            return [line for line in (value if isinstance(value, list) else [value]) if isinstance(line, str)]

        return "\n".join([*lines(_SETUP), *tests]) if (tests := lines(self._tests)) else ""


def _program(parts: list[str], request: str) -> list[str]:
    """The pieces to run. A prompt that is itself code comes first, for its imports and helpers."""
    if whole := _completed(request, parts[0]):
        return [whole]
    parts = list(map(_as_a_file, parts))
    parts = list(_without_examples(parts)) or parts
    return [request, *parts] if _is_stub(request) else parts


def _without_examples(parts: list[str]) -> Iterator[str]:
    """An example of use defines nothing, or imports the solution from a file that is not there."""
    defined: set[str] = set()
    for part in parts:
        if _DEFINES.search(part) and defined.isdisjoint(_IMPORTED.findall(part)):
            defined.update(_DEFINED.findall(part))
            yield part


def _is_excerpt(block: Block, *, alone: bool) -> bool:
    """Whether it is Python that lacks only the `if` or `try` before it or, beside other code, its body."""
    code = _as_a_file(block.code).strip()
    opening = next((text for word, text in _OPENINGS.items() if code.startswith(word)), "")
    body = "" if alone or "\n" in code else "\n    pass"
    return block.language in _PYTHON and not _fault_in(Block("python", opening + code + body))


def _completed(request: str, reply: str) -> str | None:
    """The two together, if the prompt opens a function and the reply is its body."""
    is_body = reply.lstrip("\n")[:1] in (" ", "\t")
    is_open = is_body and (_OPENS_AS_PYTHON.match(request) or _is_stub(request))
    return f"{request.rstrip()}\n{reply}" if is_open else None


def _is_stub(request: str) -> bool:
    return (
        len(request) <= _LONGEST
        and bool(_DEFINES.search(request))
        and not _fault_in(Block("python", request))
    )


def _fault_in(block: Block) -> str | None:
    try:
        _PARSERS[block.language](block.code)
    except (SyntaxError, ValueError, yaml.YAMLError) as error:
        return f"{block.language}: {' '.join(str(error).replace('<unknown>, ', '').split())}"
    except (RecursionError, MemoryError):
        return f"{block.language}: nested too deeply"
    return None
