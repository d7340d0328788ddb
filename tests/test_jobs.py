"""Real programs give the same output and status under glacis as under runc."""
from collections.abc import Callable
from pathlib import Path

import pytest

from rig import jobs
from rig.bundle import Bundle
from rig.runtime import Result, Runtime


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "job" in metafunc.fixturenames:
        chosen = jobs.find("core") + (jobs.find("extended") if metafunc.config.getoption("extended_jobs") else [])
        metafunc.parametrize("job", chosen, ids=lambda job: f"{job.parent.name}/{job.stem}")


def run_job(runtime: Runtime, job: Path) -> Result:
    with jobs.bundle_for(job) as bundle:
        return runtime.run(bundle, timeout=120)


def test_job(job: Path, runc: Runtime, glacis: Runtime) -> None:
    expected = run_job(runc, job)
    if expected.status == jobs.CANNOT_RUN:
        pytest.skip("the image lacks this job's program")
    assert expected.status == 0 and expected.stdout, f"the job itself is broken: {expected}"
    actual = run_job(glacis, job)
    assert actual.stderr == expected.stderr
    assert actual.stdout == expected.stdout
    assert actual.status == 0


def test_streams_and_status_reach_the_caller(
        runc: Runtime, glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle("sh", "-c", "cat; echo error >&2; exit 42")
    assert glacis.run(bundle, stdin="input") == runc.run(bundle, stdin="input") == Result(42, "input", "error\n")


def test_uname_names_glacis_and_a_recent_linux(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    line = glacis.run(make_bundle("uname", "-a")).stdout
    system, _hostname, release = line.split()[:3]
    assert "glacis" in line
    assert system == "Linux" and int(release.partition(".")[0]) >= 6
