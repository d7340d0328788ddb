"""--overlay: the root acts as a plain Linux filesystem does, within a cap, and the host's stays as it is."""
from collections.abc import Callable
from pathlib import Path

import pytest

import overlay_cases
from containers import READY_THEN_WAIT, assert_one_line, container_of, wait_until
from overlays import WORK, fingerprint, give_own_root, run_by_ordinary_user
from rig import checked, syscall_suite
from rig.bundle import Bundle
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]
Run = Callable[..., Result]

FILE_CASES = [case.name for case in syscall_suite.list_cases() if case.name.endswith("@volume")]
PASSED = Result(0, f"{len(overlay_cases.CASES)}\n", "")
needs_checked_build = pytest.mark.skipif(not checked.BINARY.exists(), reason="glacis-checked is not built")


def bundle_of_cases(make_bundle: MakeBundle) -> Bundle:
    bundle = make_bundle("python3", "-c", Path(overlay_cases.__file__).read_text(), WORK)
    give_own_root(bundle, overlay_cases.populate)
    return bundle


def bundle_of_script(make_bundle: MakeBundle, script: str) -> Bundle:
    bundle = make_bundle("sh", "-ec", script)
    give_own_root(bundle, lambda work: (work / "big").write_bytes(b"x" * (4 << 20)))
    return bundle


@pytest.fixture(params=["root", "user"])
def run_on_overlay(request: pytest.FixtureRequest, glacis: Runtime) -> Run:
    """Runs a bundle with --overlay, and checks that its root is untouched."""
    def run(bundle: Bundle, *flags: str) -> Result:
        runtime = glacis if request.param == "root" else run_by_ordinary_user(glacis, bundle)
        before = fingerprint(bundle.folder / "root")
        result = runtime.with_options(*flags or ["--overlay"]).run(bundle)
        assert fingerprint(bundle.folder / "root") == before
        return result

    return run


def test_the_cases_hold_on_linux(runc: Runtime, make_bundle: MakeBundle) -> None:
    assert runc.run(bundle_of_cases(make_bundle)) == PASSED


def test_the_cases_hold_on_an_overlay(run_on_overlay: Run, make_bundle: MakeBundle) -> None:
    assert run_on_overlay(bundle_of_cases(make_bundle)) == PASSED


@needs_checked_build
def test_the_cases_bear_yields_and_leave_nothing(make_bundle: MakeBundle) -> None:
    with checked.checked(yield_=1) as build:
        result = build.runtime.with_options("--overlay").run(bundle_of_cases(make_bundle), timeout=120)
        assert build.journal().problems(result.stderr) == []
    assert result == PASSED


def failures_on_overlay(runtime: Runtime) -> tuple[list[syscall_suite.Verdict], str]:
    verdicts, stderr = syscall_suite.run_container(runtime, FILE_CASES, privileged=False, on_overlay=True)
    return [verdict for verdict in verdicts if verdict.outcome == "fail"], stderr


def test_the_syscall_tests_of_files_pass(glacis: Runtime) -> None:
    assert failures_on_overlay(glacis)[0] == []


@needs_checked_build
@pytest.mark.usefixtures("glacis")
def test_the_syscall_tests_of_files_bear_yields_and_leave_nothing() -> None:
    with checked.checked(cases=1, yield_=1) as build:
        failures, stderr = failures_on_overlay(build.runtime)
        assert [*failures, *build.journal().problems(stderr)] == []


def test_the_cap_holds_and_room_comes_back(run_on_overlay: Run, make_bundle: MakeBundle) -> None:
    bundle = bundle_of_script(make_bundle, """
        df --output=size,used . | tail -1 | xargs
        head -c 2M /dev/zero 2>&1 >full || stat -c %s full
        mkdir $(seq 20) 2>&1 | grep -c 'No space left' >/dev/null
        head -c 2M /dev/zero >/tmp/elsewhere
        rm full; head -c 900K /dev/zero >fits""")
    assert run_on_overlay(bundle, "--overlay", "--overlay-size=1m") == Result(
        0, f"1024 0\nhead: error writing 'standard output': No space left on device\n{(1 << 20) - 4096}\n", "")


def test_only_a_write_copies_a_file(run_on_overlay: Run, make_bundle: MakeBundle) -> None:
    bundle = bundle_of_script(make_bundle, """
        chmod 600 big; touch big; ln big again; mv big moved; : <>moved
        python3 -c 'import mmap, os; mmap.mmap(os.open("moved", os.O_RDONLY), 0, prot=mmap.PROT_READ)'
        echo more | tee -a moved 2>&1 >/dev/null || wc -c <again
        truncate -s 3 moved; cat again""")
    assert run_on_overlay(bundle, "--overlay", "--overlay-size=1m") == Result(
        0, f"tee: moved: No space left on device\n{4 << 20}\nxxx", "")


def test_an_annotation_turns_it_on_and_lowers_the_cap(run_on_overlay: Run, make_bundle: MakeBundle) -> None:
    bundle = bundle_of_script(make_bundle, "rm big; df --output=fstype,size . | tail -1 | xargs")
    bundle.config["annotations"] = {"dev.glacis.overlay": "true", "dev.glacis.overlay-size": "2m"}
    assert run_on_overlay(bundle, "--overlay=false") == Result(0, "overlay 2048\n", "")


@pytest.mark.parametrize("name, value", [("overlay", "false"), ("overlay-size", "2g")])
def test_an_annotation_cannot_loosen_it(glacis: Runtime, make_bundle: MakeBundle, name: str, value: str) -> None:
    bundle = make_bundle("true")
    bundle.config["annotations"] = {f"dev.glacis.{name}": value}
    assert_one_line(glacis.with_options("--overlay").run(bundle), name, "loosen")


def test_an_annotation_cannot_cap_a_layer_that_is_not_there(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("true")
    bundle.config["annotations"] = {"dev.glacis.overlay-size": "2m"}
    assert_one_line(glacis.run(bundle), "overlay-size", "without an overlay")


def test_a_root_among_the_read_only_paths_stays_so(run_on_overlay: Run, make_bundle: MakeBundle) -> None:
    bundle = bundle_of_script(make_bundle, "touch /new")
    bundle.config["linux"]["readonlyPaths"].append("/")
    assert "Read-only file system" in run_on_overlay(bundle).stderr


def test_mount_points_are_made_in_the_layer(run_on_overlay: Run, make_bundle: MakeBundle) -> None:
    bundle = bundle_of_script(make_bundle, "pwd; echo kept >/far/end/file; touch /new 2>&1 || cat /work/link/file")
    (bundle.folder / "root/work/link").symlink_to("../far/end")
    bundle.bind(f"{WORK}/link", bundle.volume, writable=True)
    bundle.process["cwd"] = "/not/there"
    bundle.config["root"]["readonly"] = True
    assert run_on_overlay(bundle) == Result(
        0, "/not/there\ntouch: cannot touch '/new': Read-only file system\nkept\n", "")
    assert (bundle.volume / "file").read_text() == "kept\n"


def test_the_gofers_own_mounts_keep_the_root_and_protected_paths(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle(*READY_THEN_WAIT)
    give_own_root(bundle, lambda _: None)
    (bundle.volume / "fixed").mkdir()
    bundle.config["linux"]["readonlyPaths"].append("/mnt/fixed")
    with container_of(glacis.with_options("--overlay"), bundle) as container:
        container.start_detached()
        (gofer,) = container.pids("glacis-gofer")
        mounts = [line.split() for line in Path(f"/proc/{gofer}/mountinfo").read_text().splitlines()]
    assert [fields[4] for fields in mounts if not fields[5].startswith("ro")] == ["/annex/mnt"]
    assert {"/lower", "/annex/mnt/fixed"} <= {fields[4] for fields in mounts}


def test_a_change_on_the_host_shows_unless_the_guest_has_made_one(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle(*READY_THEN_WAIT)
    work = give_own_root(bundle, lambda work: [(work / name).write_text("old\n") for name in "abc"])
    with container_of(glacis.with_options("--overlay"), bundle) as container:
        container.start_detached()
        assert container.exec("sh", "-c", "echo guest >a; rm b; cat c").stdout == "old\n"
        for name in "abc":
            (work / name).unlink()
        # The host may give these the numbers of the old ones, in another order.
        for name in "dcba":
            (work / name).write_text("new\n")
        wait_until(lambda: container.exec("sh", "-c", "grep . *").stdout == "a:guest\nc:new\nd:new\n")
