"""A container's state under commands that race, and as an earlier release wrote it."""
import json
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from containers import READY_THEN_WAIT, Container, container_of, run, wait_until
from rig.bundle import Bundle
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]
FIXTURES = Path(__file__).parent / "states"


def at_once(*commands: Callable[[], Result]) -> list[Result]:
    with ThreadPoolExecutor(len(commands)) as pool:
        return [future.result() for future in [pool.submit(command) for command in commands]]


def create(container: Container) -> Result:
    """Its streams stay with the container, so they lead to a file."""
    argv = container.argv("create", "--bundle", container.bundle.folder)
    return run("sh", "-c", f'exec "$@" >>{container.output} 2>&1', "sh", *argv)


def test_one_of_several_creations_and_starts_wins(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.bundle.save()
        assert sorted(result.status or 0 for result in at_once(*[lambda: create(container)] * 4)) == [0, 1, 1, 1]
        assert container.output.read_text() == f'glacis: container "{container.id}" already exists\n' * 3
        assert [result.status for result in at_once(*[lambda: container.command("start")] * 4)].count(0) == 1
        wait_until(lambda: container.output.read_text().endswith("exists\nready\n"))
        assert container.state()["status"] == "running"


@pytest.mark.parametrize("rival", [("kill",), ("kill", "--all"), ("exec",), ("pause",), ("ps",)], ids=" ".join)
def test_delete_wins_any_race(glacis: Runtime, make_bundle: MakeBundle, rival: tuple[str, ...]) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        argv = [*container.argv(*rival), *(["sleep", "600"] if rival == ("exec",) else [])]
        first, deleted, last = at_once(lambda: run(*argv), lambda: container.command("delete", "--force"),
                                       lambda: run(*argv))
        assert deleted == Result(0, "", "")
        assert {first.status, last.status} <= {0, 1, 137, 255}
        wait_until(lambda: not container.leftovers())


def test_delete_thaws_what_was_frozen_after_it_read_the_state(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        record = container.bundle.folder / "state" / container.id / "state.json"
        before = record.read_text()
        assert container.command("pause") == Result(0, "", "")
        record.write_text(before)
        assert container.command("delete", "--force") == Result(0, "", "")


@pytest.mark.parametrize("removed", ["saved-config.json", "control"])
def test_delete_finishes_a_removal_that_was_killed(glacis: Runtime, make_bundle: MakeBundle, removed: str) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        (container.bundle.folder / "state" / container.id / removed).unlink()
        assert container.command("delete", "--force") == Result(0, "", "")


def test_a_partly_deleted_container_is_shown_and_not_run(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.bundle.save()
        assert create(container).status == 0
        (container.bundle.folder / "state" / container.id / "saved-config.json").unlink()
        assert container.state()["status"] == "created"
        listing = run(*container.argv("list", "--format", "json")[:-1])
        assert ([row["id"] for row in json.loads(listing.stdout)], listing.stderr) == ([container.id], "")
        refusal = f'glacis: container "{container.id}" is partly deleted; `glacis delete --force` finishes that\n'
        assert container.command("start").stderr == container.exec("true").stderr == refusal


def test_creation_and_deletion_race_cleanly(glacis: Runtime, make_bundle: MakeBundle) -> None:
    """The block's end checks that nothing is left of the containers that lost."""
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.bundle.save()
        for _ in range(8):
            created, *deleted = at_once(lambda: create(container), *[lambda: container.command("delete", "-f")] * 2)
            assert created.status in (0, 1) and deleted == [Result(0, "", "")] * 2


def test_a_reader_never_sees_half_a_state(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container, ThreadPoolExecutor(1) as pool:
        container.start_detached()
        record = container.bundle.folder / "state" / container.id / "state.json"
        changes = pool.submit(lambda: [container.command(verb) for verb in ("pause", "resume") * 4])
        while not changes.done():
            assert json.loads(record.read_text())["version"] == 1
        assert changes.result() == [Result(0, "", "")] * 8


def test_a_state_of_format_1_opens(glacis: Runtime, scratch: Path) -> None:
    """Its pids are above any that Linux gives out."""
    shutil.copytree(FIXTURES / "format-1", scratch / "old")
    command = (*glacis.command, "--root", str(scratch))
    state = json.loads(run(*command, "state", "old").stdout)
    assert state.items() >= {"id": "old", "status": "stopped", "bundle": "/srv/app", "rootfs": "/srv/app/rootfs",
                             "created": "2026-01-01T00:00:00.000000000Z", "annotations": {"team": "a"}}.items()
    assert run(*command, "delete", "old") == Result(0, "", "")
    assert not any(scratch.iterdir())


def test_delete_takes_nothing_from_a_bundle_below_the_root(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("true")
    bundle.save()
    assert run(*glacis.command, "--root", bundle.folder.parent, "delete", bundle.folder.name).status == 1
    assert (bundle.folder / "config.json").exists()


def test_delete_takes_no_file_that_only_has_a_name_like_ours(glacis: Runtime, tmp_path: Path) -> None:
    folder = tmp_path / "debian"
    folder.mkdir()
    names = {"control", "keeper", "state.json.bak", "state.json..new"}
    for name in (*names, "state.json.12.new"):
        (folder / name).touch()
    assert run(*glacis.command, "--root", tmp_path, "delete", folder.name).status == 1
    assert {path.name for path in folder.iterdir()} == names


def test_the_json_log_stays_json_whatever_a_message_holds(glacis: Runtime, tmp_path: Path) -> None:
    script = r'''"$@" state "$(printf 'x\377')" 2>/dev/null'''
    assert run("sh", "-c", script, "sh", *glacis.command, "--log", tmp_path / "log", "--log-format=json").status == 1
    assert r"x\xff" in json.loads((tmp_path / "log").read_text())["msg"]


def test_a_pid_file_is_no_file_that_was_put_there_first(glacis: Runtime, make_bundle: MakeBundle,
                                                        scratch: Path) -> None:
    (scratch / "other").write_text("kept")
    with container_of(glacis, make_bundle("true")) as container:
        container.bundle.save()
        argv = container.argv("run", "--bundle", container.bundle.folder, "--pid-file", scratch / "pid")
        assert run("sh", "-c", f'ln {scratch}/other {scratch}/pid.$$.new && exec "$@"', "sh", *argv).status == 0
    assert (scratch / "other").read_text() == "kept" and (scratch / "pid").read_text().isdigit()


def test_a_created_container_is_ended_by_sigterm(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.launch("create")
        assert run(*container.argv("kill"), "USR1") == Result(0, "", "")
        assert container.state()["status"] == "created"
        assert run(*container.argv("kill"), "TERM") == Result(0, "", "")
        container.wait_until_stopped()
        assert container.output.read_text() == ""
