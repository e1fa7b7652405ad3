"""Runs a solution and its tests under bubblewrap."""

import contextlib
import marshal
import os
import platform
import secrets
import select
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import orjson

from synth.errors import InputError, SynthError
from synth.gates.verifiers import syscalls
from synth.gates.verifiers.base import PASSED, Finding, failed, undecided

SECONDS = 10
"""Of CPU time, and as many again of waiting. Time spent in the queue for a busy CPU counts as neither."""
_MEMORY, _DISK, _THREADS = 1 << 30, 64 << 20, 64
_TICK = 0.05
_KILLED = 128 + 9
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
_ENVIRONMENT = {"HOME": "/tmp", "LANG": "C.UTF-8", "PYTHONHASHSEED": "0", "MALLOC_ARENA_MAX": "1"}
_ENVIRONMENT |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Sandbox:
    """Raises `InputError` unless a trial run works. Code sees the system and this Python, both read-only."""

    def __init__(self, seconds: int = SECONDS) -> None:
        self._seconds = seconds
        bwrap = shutil.which("bwrap")
        if not bwrap or sys.platform != "linux" or platform.machine() not in syscalls.MACHINES:
            raise _refusal("it needs bubblewrap, on Linux for x86-64 or ARM64")
        self._command = [bwrap, *_walls()]
        self._harness = Path(__file__).with_name("harness.py").read_text(encoding="utf-8")
        try:
            trial = self.run(["one = 1"], "assert one == 1")
        except SynthError as error:
            raise _refusal(str(error)) from None
        if trial is not PASSED:
            raise _refusal(trial.detail)

    def run(self, solution: list[str], tests: str, entry_point: str = "") -> Finding:
        """Passes only if the harness, after the last test, reports a secret that is new for each run."""
        secret = secrets.token_hex(16)
        order = secret, solution, tests, entry_point, self._seconds, _MEMORY, _DISK
        info, info_end = os.pipe()
        with (
            os.fdopen(info, "rb") as started,
            os.fdopen(info_end, "wb") as starting,
            _file_of(marshal.dumps(order)) as stdin,
            _file_of(syscalls.program(platform.machine())) as rules,
            subprocess.Popen(
                [
                    *self._command,
                    *("--seccomp", str(rules.fileno()), "--info-fd", str(info_end)),
                    *("/python/bin/python", "-S", "-B", "-c", self._harness),
                ],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=(rules.fileno(), info_end),
                env=_ENVIRONMENT,
                start_new_session=True,  # Ctrl-C must not pass for a verdict.
            ) as process,
        ):
            try:
                starting.close()
                facts = started.read()
                stopped = self._watch(process, orjson.loads(facts)["child-pid"]) if facts else None
                if stopped:
                    return stopped
                report, errors = (text.decode(errors="replace") for text in process.communicate())
            finally:
                process.kill()
        return self._finding(report, secret, errors, process.returncode)

    def _watch(self, process: subprocess.Popen[bytes], pid: int) -> Finding | None:
        """Wait for the end, or for what the kernel's limits miss. Then say which that was."""
        assert process.stdout
        ended = select.poll()
        ended.register(process.stdout, select.POLLHUP)
        waited = 0.0
        while not ended.poll(1000 * _TICK):
            states = list(_thread_states(pid))
            waited += _TICK * {"R", "D"}.isdisjoint(states)
            if waited > self._seconds:
                return failed("timed out", f"It waited for {self._seconds} seconds.")
            if len(states) > _THREADS:
                return failed("tests failed", f"It started over {_THREADS} threads.")
        return None

    def _finding(self, report: str, secret: str, errors: str, status: int) -> Finding:
        started, _, outcome = report.partition("\n")
        if started != "started":
            raise SynthError(f"The sandbox did not start: {' '.join(errors.split())[-300:]}")
        if outcome == secret:
            return PASSED
        kind, _, detail = outcome.partition(" ")
        if kind in ("failed", "undecided"):
            return failed("tests failed", detail) if kind == "failed" else undecided(detail)
        if status == _KILLED:
            return failed("timed out", f"It was stopped after {self._seconds} seconds of CPU time.")
        return failed("tests failed", f"It ended with status {status} before the tests had finished.")


def _walls() -> list[str]:
    """Python is mounted under a name of its own, as its real folder may lie inside the home folder."""
    mounts = {path: path for path in _SYSTEM}
    mounts["/python/bin/python"] = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    mounts |= {f"/python/{name}": f"{sys.base_prefix}/{name}" for name in ("lib", "lib64")}
    mounts["/packages"] = sysconfig.get_path("platlib")
    return [
        *("--unshare-all", "--unshare-user", "--uid", "65534", "--gid", "65534", "--cap-drop", "ALL"),
        *("--hostname", "sandbox", "--die-with-parent", "--new-session", "--as-pid-1"),
        *(part for inside, outside in mounts.items() for part in ("--ro-bind-try", outside, inside)),
        *("--setenv", "LD_LIBRARY_PATH", "/python/lib", "--setenv", "PYTHONHOME", "/python"),
        *("--dev", "/dev", "--remount-ro", "/dev", "--size", str(_DISK), "--tmpfs", "/tmp"),
        *("--remount-ro", "/", "--chdir", "/tmp"),
    ]


@contextlib.contextmanager
def _file_of(data: bytes) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file


def _thread_states(pid: int) -> Iterator[str]:
    with contextlib.suppress(OSError):  # It has just ended.
        for thread in Path(f"/proc/{pid}/task").iterdir():
            yield (thread / "stat").read_bytes().rpartition(b") ")[2][:1].decode()


def _refusal(cause: str) -> InputError:
    return InputError(
        f"--run-tests runs code only in a sandbox, and none works here: {cause.rstrip('.')}. "
        "Install bubblewrap 0.7 or later and allow user namespaces, or leave out --run-tests."
    )
