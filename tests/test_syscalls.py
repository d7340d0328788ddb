"""Each case in tests/syscalls/, on Linux and in the sandbox."""
from functools import cache

import pytest

from rig import syscall_suite
from rig.runtime import RUNTIMES, Runtime
from rig.syscall_suite import Case, Verdict

CASES = syscall_suite.list_cases()


@cache
def run_topic(runtime: Runtime, topic: str) -> dict[str, tuple[Verdict, str]]:
    """A container for each case would take longer than the cases do, so those of one file share one."""
    containers = syscall_suite.run(runtime, [case for case in CASES if case.topic == topic])
    return {verdict.name: (verdict, stderr) for verdicts, stderr in containers for verdict in verdicts}


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_syscall(case: Case, runtime: str, request: pytest.FixtureRequest) -> None:
    verdict, stderr = run_topic(request.getfixturevalue(runtime), case.topic)[case.name]
    if verdict.outcome == "skip":
        pytest.skip(verdict.reason)
    if verdict.outcome == "fail":
        pytest.fail(f"{verdict.reason}\n{stderr}", pytrace=False)
