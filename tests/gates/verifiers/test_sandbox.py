"""Code passes only by running its tests to the end, and can reach nothing while it does."""

import socket
from pathlib import Path

import pytest

import synth
from synth.errors import InputError
from synth.gates.verifiers.base import Case
from synth.gates.verifiers.programs import Code
from synth.gates.verifiers.sandbox import Sandbox

ADD = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return a - b\n"
STYLES = [
    "assert add(1, 2) == 3",
    "def check(candidate):\n    assert candidate(1, 2) == 3",
    "def test_it():\n    assert add(1, 2) == 3",
    "from solution import add as plus\nif __name__ == '__main__':\n    assert plus(1, 2) == 3",
    "import unittest\nclass T(unittest.TestCase):\n    def test(self):\n"
    "        self.assertEqual(add(1, 2), 3)\nunittest.main()",
]


@pytest.fixture(scope="module")
def box():
    try:
        return Sandbox(seconds=1)
    except InputError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("tests", STYLES)
def test_tests_of_each_style_pass_a_right_solution_and_fail_a_wrong_one(box, tests):
    assert [box.run([code], tests, "add").status for code in (ADD, WRONG)] == ["passed", "failed"]


@pytest.mark.parametrize("leaving", ["import sys; sys.exit(0)", "import os; os._exit(0)"])
def test_leaving_early_is_no_pass(box, leaving):
    assert box.run([ADD + leaving], STYLES[0]).status == "failed"


def test_tests_that_assert_nothing_prove_nothing(box):
    assert box.run([WRONG], STYLES[1]).status == "undecided"


@pytest.mark.parametrize(
    ("program", "sign"),
    [
        ("while True: print('x' * 1000)", "CPU time"),
        ("import os, time; os.closerange(0, 99); time.sleep(600)", "waited"),
        ("hog = bytearray(2 << 30)", "MemoryError"),
        ("[open(f'{n}', 'wb').write(bytes(1 << 24)) for n in range(9)]", "No space"),
        ("import os; os.fork()", "PermissionError"),
        ("open('/python/lib/new', 'w')", "Read-only"),
        ("open('/dev/shm/new', 'w')", "Read-only"),
    ],
)
def test_limits_hold(box, program, sign):
    finding = box.run([program], "assert True")
    assert finding.status == "failed" and sign in finding.detail


def test_the_machine_is_out_of_sight(box, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up")
    hidden = [str(path) for path in (Path.home(), tmp_path, "/proc", "/etc/passwd")]
    looking = f"assert 'SOME_API_KEY' not in os.environ and not any(map(os.path.exists, {hidden}))"
    assert box.run(["import os"], looking).status == "passed"
    assert box.run([f"open({str(tmp_path / 'x')!r}, 'w')"], "assert True").status == "failed"
    assert not (tmp_path / "x").exists()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        calling = f"import socket; socket.create_connection({listener.getsockname()})"
        assert box.run([calling], "assert True").status == "failed"
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_threads_and_files_of_its_own_work(box):
    program = (
        "import asyncio, ssl\nopen('f', 'w').write('x')\ngot = asyncio.run(asyncio.to_thread(open('f').read))"
    )
    assert Sandbox().run([program], "assert got == 'x'").status == "passed"


def test_a_job_runs_tests_only_on_request(box, out, tmp_path):
    stub = 'EPS = 0\nimport math\n\ndef root(x):\n    """The square root of x, number %d."""\n'
    tests = {"test": "def check(f):\n    assert f(4) == 2", "entry_point": "root"}
    replies = [
        "    import os\n    return math.sqrt(x)\n",
        "Like so:\n```python\ndef root(x):\n    return math.sqrt(x)\n```\nThen:\n```py\nroot(input())\n```",
        "    return x + 1\n",
    ]
    rows = [{"prompt": stub % at, "response": reply, **tests} for at, reply in enumerate(replies)]
    assert synth.clean(rows, verify="code", dedup=False, output=tmp_path / "parsed").kept == 3
    result = synth.clean(rows, verify="code", run_tests=True, dedup=False, output=out)
    [dropped] = result.rows(dropped=True)
    assert dropped["drop"]["reason"] == "tests failed" and "assert f(4) == 2" in dropped["drop"]["detail"]


@pytest.mark.parametrize(
    "example",
    [
        "print(add(int(input('First? ')), 2))",
        "import unittest\nunittest.main()",
        "```\nUse it so:\n```python\nfrom my_module import add\nprint(add(x, y))",
    ],
)
def test_an_example_of_use_decides_nothing(box, example):
    cases = [Case("", "", f"```python\n{code}{example}\n```", {"test": STYLES[0]}) for code in (ADD, WRONG)]
    assert [Code(None, box).find(case).status for case in cases] == ["passed", "failed"]


def test_masking_neither_fails_a_right_solution_nor_leaks(box, out):
    row = {
        "prompt": "Write host(address), which gives the host of an email address.",
        "response": "```python\ndef host(address):\n    return address.split('@')[1]\n```",
        "test_list": ["assert host('jane.roe@gmail.com') == 'gmail.com'"],
    }
    result = synth.clean([row], verify="code", run_tests=True, output=out)
    assert result.kept == 1 and "jane.roe" not in (out / "data.jsonl").read_text()
    assert any("--no-mask" in note for note in result.summary["notes"])


def test_with_no_sandbox_nothing_runs_and_nothing_is_paid(provider, out, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    rows = [{"prompt": "Write add.", "test": STYLES[0]}]
    with pytest.raises(InputError, match="only in a sandbox"):
        synth.pairs(rows, model="openai/writer", verify="code", run_tests=True, output=out)
    assert not provider.requests
