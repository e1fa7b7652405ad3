"""The program inside the sandbox. It takes its order from stdin, and reports on what was stdout."""

import _ast  # A fraction of the cost of importing ast, which would double that of a run.
import marshal
import os
import resource
import sys

_COUNTER = "_asserted_"


class CannotRun(Exception):
    """The tests are of a kind that this harness does not run."""


def main() -> None:
    secret, solution, tests, entry_point, seconds, memory, disk = marshal.loads(sys.stdin.buffer.read())
    report, nothing = os.dup(1), os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)
    limits = {"CPU": seconds, "AS": memory, "FSIZE": disk, "NOFILE": 256, "CORE": 0, "MSGQUEUE": 0}
    for name, limit in limits.items():
        resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (limit, limit))
    sys.path.append("/packages")
    write, leave = os.write, os._exit
    write(report, b"started\n")
    try:
        run(solution, tests, entry_point)
        outcome = secret
    except CannotRun as error:
        outcome = f"undecided {error}"
    except BaseException as error:
        outcome = f"failed {describe(error, tests)}"
    write(report, outcome[:1000].encode(errors="replace"))
    leave(0)


def run(solution: list[str], tests: str, entry_point: str) -> None:
    module = sys.modules["solution"] = type(sys)("solution")
    names, asserted = vars(module), set[None]()
    tree = compile(tests, "tests", "exec", _ast.PyCF_ONLY_AST)
    assert isinstance(tree, _ast.Module)
    count_assertions(tree)
    if "random" in tests:
        __import__("random").seed(0)
    if "unittest" in "".join([*solution, tests]):  # Its main would exit. The tests' cases are run below.
        vars(__import__("unittest"))["main"] = lambda *_, **__: None
    for piece in solution:
        try:
            exec(compile(piece, "solution", "exec"), names)
        except EOFError:  # It ends on a demonstration that asks for input, which nobody is there to type.
            continue
    names.update({_COUNTER: asserted.add, "__name__": "__main__"})
    exec(compile(tree, "tests", "exec"), names)
    for node in tree.body:
        if isinstance(node, _ast.FunctionDef) and node.name == "check" and entry_point:
            exec(f"check({entry_point})", names)
        elif isinstance(node, _ast.FunctionDef | _ast.AsyncFunctionDef) and node.name.startswith("test"):
            if isinstance(node, _ast.AsyncFunctionDef) or len(node.args.args) > len(node.args.defaults):
                raise CannotRun(f"{node.name} needs pytest to run it.")
            names[node.name]()
        elif isinstance(node, _ast.ClassDef):
            run_class(names[node.name])
    if not asserted:
        raise CannotRun("The tests ran no assertion.")


def run_class(kind: type) -> None:
    if (unittest := sys.modules.get("unittest")) and issubclass(kind, unittest.TestCase):
        result = unittest.defaultTestLoader.loadTestsFromTestCase(kind).run(unittest.TestResult())
        for case, trace in result.errors + result.failures:
            raise AssertionError(f"{case}: {trace.strip().splitlines()[-1]}")
        if result.skipped:
            raise CannotRun("A test was skipped.")
    elif kind.__name__.startswith("Test"):
        for name in dir(kind):
            if name.startswith("test"):
                getattr(kind(), name)()


def count_assertions(node: object) -> None:
    """Put a call of the counter before each statement that asserts, so that idle tests cannot pass."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if not isinstance(statements := getattr(node, field, None), list):
            continue
        for at, statement in reversed(list(enumerate(statements))):
            count_assertions(statement)
            called = getattr(getattr(statement, "value", None), "func", None)
            name = getattr(called, "attr", getattr(called, "id", ""))
            if isinstance(statement, _ast.Assert) or name.startswith("assert"):
                counting = compile(f"{_COUNTER}(None)", "tests", "exec", _ast.PyCF_ONLY_AST)
                statements[at:at] = vars(counting)["body"]


def describe(error: BaseException, tests: str) -> str:
    """The error, and the line of the tests that met it."""
    line, trace = "", error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == "tests":
            line = "".join(tests.split("\n")[trace.tb_lineno - 1 : trace.tb_lineno]).strip()
        trace = trace.tb_next
    said = ": ".join(filter(None, (type(error).__name__, str(error)[:120])))
    return f"{said}, at: {line}" if line else said


if __name__ == "__main__":
    main()
