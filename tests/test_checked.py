"""Real sandboxes under the test build: yields at every wait, a count of what is left, and faults in turn."""
import os
import random
import struct
from collections.abc import Sequence
from pathlib import Path

import pytest

import fault_commands
import fault_trials
from fault_trials import Fault, Outcome
from rig import checked, jobs, syscall_suite
from rig.checked_suite import SuiteRun, in_parallel, run_topics

pytestmark = pytest.mark.usefixtures("glacis", "checked_build")

SEED = int(os.environ.get("GLACIS_SEED", "1"))
ALL_FAULTS = bool(os.environ.get("GLACIS_ALL_FAULTS"))
FAULTS_IN = os.environ.get("GLACIS_FAULTS_IN")
PREFIX = os.environ.get("GLACIS_CASES", "")

# The vDSO starts over at each tick of the clock, so a tracer that steps as slowly as this build never gets through.
CASES = [case for case in syscall_suite.list_cases()
         if case.name.startswith(PREFIX) and "stepping_goes_through_the_vdso" not in case.name]


@pytest.fixture(scope="session")
def checked_build() -> None:
    if not checked.BINARY.exists():
        pytest.skip("glacis-checked is not built: run tools/test")


@pytest.fixture(scope="module")
def suite() -> list[SuiteRun]:
    """One run of all syscall tests, which also finds the sites that each reaches."""
    return run_topics(CASES, yield_=SEED, faults="")


def sample(faults: Sequence[Fault], count: int) -> Sequence[Fault]:
    if FAULTS_IN:
        return [fault for fault in faults if FAULTS_IN in checked.functions_in(fault.place)]
    return faults if ALL_FAULTS else random.Random(SEED).sample(faults, min(count, len(faults)))


def assert_sound(outcomes: dict[Fault, Outcome]) -> None:
    made = sum(outcome.made for outcome in outcomes.values())
    print(f"made {made} of {len(outcomes)} faults")
    problems = [f"{fault}\n    {problem}" for fault, outcome in outcomes.items() for problem in outcome.problems]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
    assert made > len(outcomes) // 2


@pytest.mark.parametrize("unfinished, complaint", [
    ("\0\0", ""), ("@left Go\0\0", ""), ("@si\0@\0", ""), ("==1==ERR\0\0\n", "==1==ERR\0\0")])
def test_a_killed_writer_spoils_only_its_own_record(unfinished: str, complaint: str, scratch: Path) -> None:
    text = f"@fault 1\n{unfinished}@fault 2\n".encode()
    (scratch / "journal").write_bytes(struct.pack("Q", len(text)).ljust(checked.HEAD_SIZE, b"\0") + text)
    journal = checked.Journal(scratch / "journal")
    assert (journal.records, journal.complaints) == ({"fault": ["1", "2"]}, complaint)


@pytest.mark.parametrize("topic", sorted({case.topic for case in CASES}))
def test_syscalls_bear_yields_and_leave_nothing(topic: str, suite: list[SuiteRun]) -> None:
    failures = [failure for run in suite if run.cases[0].topic == topic for failure in run.failures()]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)


@pytest.mark.parametrize("name", ["bash_pipelines.sh", "git.sh", "python_multiprocessing.py", "python_subprocess.py"])
def test_a_job_bears_yields_and_leaves_nothing(name: str) -> None:
    with checked.checked(yield_=SEED) as build, jobs.bundle_for(jobs.FOLDER / "core" / name) as bundle:
        result = build.runtime.run(bundle, timeout=120)
        journal = build.journal()
    assert journal.problems(result.stderr) == []
    assert result.status == 0 and "Sentry" in journal.counted()


def test_a_fault_in_a_syscall_is_told_or_absorbed(suite: list[SuiteRun]) -> None:
    # The races take any errno for an answer, so they would show nothing.
    trials = {trial.fault: trial for trial in fault_trials.plan(
        (run for run in suite if run.cases[0].topic != "races"), SEED)}
    outcomes = fault_trials.run([trials[fault] for fault in sample(list(trials), 96)])
    assert_sound({trial.fault: outcome for trial, outcome in outcomes.items()})


@pytest.mark.parametrize("story", [
    pytest.param(story, marks=[pytest.mark.long] * (story is fault_commands.through_a_snapshot and not ALL_FAULTS))
    for story in fault_commands.STORIES])
def test_a_fault_in_a_command_is_reported_and_leaves_nothing(story: fault_commands.Story) -> None:
    earlier = fault_commands.STORIES[:fault_commands.STORIES.index(story)]
    known = {fault.key for other in earlier for fault in fault_commands.survey(other)}
    faults = sample([fault for fault in fault_commands.survey(story) if fault.key not in known], 24)
    assert_sound(dict(zip(faults, in_parallel(lambda fault: fault_commands.run(story, fault), faults))))
