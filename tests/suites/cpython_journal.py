"""Runs CPython's regression tests in a guest, and appends each outcome to a journal as soon as it is known.

A report written at the end would be lost with the first case that hangs or crashes.
"""
import faulthandler
import json
import os
import runpy
import sys
import traceback
import unittest
from typing import Any

CASE_TIMEOUT = 90
JOURNAL = sys.argv[1]
RUNNER = os.getpid()
TRACEBACKS = os.dup(sys.stderr.fileno())


def note(test: unittest.TestCase, outcome: str, reason: str) -> None:
    if os.getpid() == RUNNER:
        whole_case = getattr(test, "test_case", test)
        with open(JOURNAL, "a") as journal:
            print(json.dumps([whole_case.id(), outcome, reason[:300]]), file=journal)


def describe(error: Any) -> str:
    frames = [frame for frame in traceback.extract_tb(error[2]) if "/unittest/" not in frame.filename]
    place = f"{os.path.basename(frames[-1].filename)}:{frames[-1].lineno}: " if frames else ""
    return place + traceback.format_exception_only(error[1])[-1].splitlines()[0]


class JournalResult(unittest.TextTestResult):
    def startTest(self, test: unittest.TestCase) -> None:
        note(test, "start", "")
        faulthandler.dump_traceback_later(CASE_TIMEOUT, exit=True, file=TRACEBACKS)
        super().startTest(test)

    def addSuccess(self, test: unittest.TestCase) -> None:
        note(test, "pass", "")
        super().addSuccess(test)

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        note(test, "pass", "")
        super().addExpectedFailure(test, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        note(test, "skip", str(reason))
        super().addSkip(test, reason)

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        note(test, "fail", describe(err))
        super().addFailure(test, err)

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        note(test, "fail", describe(err))
        super().addError(test, err)

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            note(test, "fail", describe(err))
        super().addSubTest(test, subtest, err)


if __name__ == "__main__":
    # The regression runner derives its result class from this name.
    setattr(unittest, "TextTestResult", JournalResult)
    del sys.argv[1]
    runpy.run_module("test", run_name="__main__", alter_sys=True)
