"""A copy of the project, in which glacis is built with one guard out at a time. The project itself is never edited."""
import os
import shutil
import subprocess
import threading
from pathlib import Path

from guards.guard import Guard
from rig import CACHE, PROJECT

PROGRAMS = ("glacis", "tests/broken-sentry", "tests/flood", "tests/platform/hostile-guest", "tests/syscall-tests",
            "tests/unit-tests")
CHECKED_PROGRAM = "tests/checked/glacis-checked"


class BuildFailed(Exception):
    pass


def needs_checked_build(guard: Guard) -> bool:
    return guard.test.startswith("test_checked.py")


class Workshop:
    """It is kept in the test cache, so that the next run compiles only what has changed."""

    def __init__(self, with_checked_build: bool) -> None:
        self.folder = CACHE / "guards"
        self._in_use = threading.Lock()
        listed = subprocess.check_output(["git", "-c", f"safe.directory={PROJECT}", "ls-files", "-z", "--cached",
                                          "--others", "--exclude-standard"], cwd=PROJECT, text=True)
        for name in listed.split("\0"):
            if (PROJECT / name).is_file():
                self._restore(name)
        steps = "configure -Ddebug=false" + "; configure_sanitized" * with_checked_build
        self._run("bash", "-c", f"source tools/steps.sh; {steps}")

    def _restore(self, name: str) -> None:
        copy = self.folder / name
        if not copy.exists() or copy.read_bytes() != (PROJECT / name).read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, copy)

    def _run(self, *argv: str) -> None:
        # An edit may leave a variable unused, so warnings are no errors here.
        ended = subprocess.run(argv, cwd=self.folder, env={**os.environ, "CI": "false"}, stdout=subprocess.PIPE,
                               stderr=subprocess.STDOUT, text=True)
        if ended.returncode:
            raise BuildFailed(ended.stdout)

    def _make(self, build: str, programs: tuple[str, ...], destination: Path) -> None:
        self._run("ninja", "-C", f"build/{build}", *programs)
        for program in programs:
            (destination / build / program).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.folder / "build" / build / program, destination / build / program)

    def build(self, destination: Path, with_checked_build: bool, without: Guard | None = None) -> None:
        """Fills a folder that can serve as GLACIS_BUILD."""
        edited = without.files_without_it(PROJECT) if without else {}
        with self._in_use:
            try:
                for name, text in edited.items():
                    (self.folder / name).write_text(text)
                self._make(".", PROGRAMS, destination)
                if with_checked_build:
                    self._make("sanitized", (CHECKED_PROGRAM,), destination)
            finally:
                for name in edited:
                    self._restore(name)
