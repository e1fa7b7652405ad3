"""The program that symbolic.py starts. It reads two formulas a line, and writes whether they are equal."""

import contextlib
import importlib
import json
import re
import resource
import signal
import sys
from typing import Any

CPU_SECONDS = 3
MEMORY = 1 << 30

# SymPy turns text into an expression by running it as Python. Names and arithmetic are all that it needs.
_HARMLESS = re.compile(
    r"(?:(?:Symbol|Integer|Float|Function) ?\((?:'[\w.+-]*'|\d+) ?\)|[-+*/(), IE]|pi|oo)*+"
)


def main() -> None:
    sys.path[:] = sys.argv[1:]
    library = importlib.import_module("math_verify")
    _keep_text_from_running()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))

    def parse(formula: str) -> Any:
        latex = re.sub(r"(?<!\\)sqrt\(([^()]*)\)|√(\d+)", r"\\sqrt{\1\2}", formula)
        latex = re.sub(r"(?<![\\a-z])pi\b|π", r"\\pi ", latex)
        return library.parse(rf"\boxed{{{latex}}}", [library.LatexExtractionConfig()], parsing_timeout=None)

    print(flush=True)
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # Counts CPU time, so load changes no verdict.
        verdict = library.verify(*map(parse, json.loads(line)), timeout_seconds=None)
        print(json.dumps(bool(verdict)), flush=True)


def _keep_text_from_running() -> None:
    parser: Any = importlib.import_module("sympy.parsing.sympy_parser")
    evaluate = parser.eval_expr

    def guarded(code: object, *names: object) -> object:
        if not (isinstance(code, str) and _HARMLESS.fullmatch(code)):
            raise ValueError("Not arithmetic.")
        return evaluate(code, *names)

    parser.eval_expr = guarded


if __name__ == "__main__":
    main()
