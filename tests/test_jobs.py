"""Real programs give the same output and status under glacis as under runc.

A job is an executable in tests/jobs/core/ or, for --extended-jobs, tests/jobs/extended/. It starts in an empty
volume, sees tests/jobs/ at /srv, prints nothing that varies, and exits with 77 if the image lacks its program.
"""
from collections.abc import Callable
from pathlib import Path

import pytest

from rig import image as images
from rig.bundle import VOLUME, Bundle
from rig.runtime import Result, Runtime, temporary_bundle

JOBS = Path(__file__).parent / "jobs"
CANNOT_RUN = 77


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "job" in metafunc.fixturenames:
        groups = ["core", "extended"] if metafunc.config.getoption("extended_jobs") else ["core"]
        jobs = sorted(path for group in groups for path in (JOBS / group).iterdir() if path.is_file())
        metafunc.parametrize("job", jobs, ids=lambda job: f"{job.parent.name}/{job.stem}")


def run_job(runtime: Runtime, job: Path) -> Result:
    extended = job.parent.name == "extended"
    image = images.EXTENDED if extended else images.BASE
    with temporary_bundle(image.path(), [f"/srv/{job.relative_to(JOBS)}"]) as bundle:
        bundle.bind("/srv", JOBS)
        bundle.process["cwd"] = VOLUME
        if extended:
            bundle.make_root_writable()
        return runtime.run(bundle, timeout=120)


def test_job(job: Path, runc: Runtime, glacis: Runtime) -> None:
    expected = run_job(runc, job)
    if expected.status == CANNOT_RUN:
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
