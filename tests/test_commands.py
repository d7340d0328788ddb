"""The command line, and a container's life from create to delete."""
import json
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from containers import (READY_THEN_WAIT, TIMEOUT, Container, assert_one_line, container_of, processes_naming, read_line,
                        run, started, status_of, wait_until)
from rig.bundle import Bundle
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]
TRAPS_TERM = ("sh", "-c", "trap 'echo caught; exit 9' TERM; echo ready; while :; do sleep 600 & wait; done")


def test_help_lists_each_command_and_each_has_its_own(glacis: Runtime) -> None:
    listing = run(*glacis.command, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines()]
    assert {"do", "run", "state", "delete"} <= set(names)
    for name in names:
        assert run(*glacis.command, "help", name).stdout.startswith(f"Usage: glacis {name} ")
        assert run(*glacis.command, name, "-h") == run(*glacis.command, "help", name)
    assert run(*glacis.command, "--version").stdout.startswith("glacis version ")


@pytest.mark.parametrize("arguments, message", [
    ("launch", 'no command "launch"'),
    ("run --fast x", "no flag --fast; see `glacis help run`"),
    ("craete x", 'no command "craete"; did you mean `glacis create`?'),
    ("help doctr", "did you mean `glacis doctor`?"),
    ("del x", "did you mean `glacis delete`?"),
    ("version", "did you mean `glacis --version`?"),
    ("x" * 100, "see `glacis help`"),
    ("run --bundel=. x", "no flag --bundel; did you mean --bundle?"),
    ("do --max_output 1k true", "did you mean --max-output?"),
    ("do --mem 1g true", "did you mean --memory?"),
    ("--strce list", "did you mean --strace?"),
    ("--bundle . run x", "--bundle is not a global flag; put it after the command"),
    ("state --force x", "no flag --force"),
    ("run x --bundle", "--bundle needs a value"),
    ("--log-format xml list", '--log-format takes text|json, not "xml"'),
    ("run", "usage: glacis run"),
    ("state a b", "usage: glacis state ID"),
    ("state ../x", "not a container id"),
    ("delete --force ..", "not a container id"),
    ("state absent", 'container "absent" does not exist'),
    ("delete absent", 'container "absent" does not exist'),
    ("kill absent LOUD", '"LOUD" is not a signal'),
    ("run --bundle /absent x", "/absent: no such file or directory"),
])
def test_a_wrong_command_line_gets_one_line(glacis: Runtime, scratch: Path, arguments: str, message: str) -> None:
    assert_one_line(run(*glacis.command, "--root", scratch, *arguments.split()), message)


def test_run_passes_streams_and_status(glacis: Runtime, make_bundle: MakeBundle) -> None:
    assert glacis.run(make_bundle("sh", "-c", "cat; echo err >&2; exit 7"), stdin="in") == Result(7, "in", "err\n")


def test_run_takes_the_working_directory_as_its_bundle(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("echo", "here")) as container:
        container.bundle.save()
        assert run(*container.argv("run"), cwd=container.bundle.folder) == Result(0, "here\n", "")
        assert container.leftovers() == []


def test_closed_standard_streams_reach_the_guest_as_null(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("sh", "-c", "cat; echo lost >&2; ls /proc/$$/fd")) as container:
        container.bundle.save()
        argv = container.argv("run", "-b", container.bundle.folder)
        assert run("sh", "-c", 'exec "$@" <&- 2>&- 7</dev/null', "sh", *argv) == Result(0, "0\n1\n2\n", "")


def test_create_waits_for_start(glacis: Runtime, make_bundle: MakeBundle, image: Path) -> None:
    with container_of(glacis, make_bundle("echo", "started")) as container:
        folder = container.bundle.folder
        container.bundle.config["annotations"] = {"owner": "tëst"}
        container.launch("create", "--pid-file", folder / "pid")
        state = container.state()
        assert state | {"created": ""} == {
            "ociVersion": "1.2.0", "id": container.id, "pid": state["pid"], "status": "created", "created": "",
            "bundle": str(folder), "rootfs": str(image), "owner": "root", "annotations": {"owner": "tëst"}}
        assert (folder / "pid").read_text() == str(state["pid"])
        assert container.output.read_text() == ""

        assert container.command("start") == Result(0, "", "")
        container.wait_until_stopped()
        assert (container.output.read_text(), container.state()["pid"]) == ("started\n", 0)
        assert_one_line(container.command("start"), "is stopped")
        assert container.command("delete") == Result(0, "", "")
        assert container.leftovers() == []


def test_a_running_container_keeps_its_id_and_needs_force(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        assert_one_line(container.run(), "already exists")
        assert_one_line(container.command("delete"), "is running", "--force")
        assert container.state()["status"] == "running"
        listing = glacis.argv(container.bundle, "list")
        assert run(*listing, "-q").stdout == f"{container.id}\n"
        assert json.loads(run(*listing, "--format=json").stdout) == [container.state()]
        assert run(*listing).stdout.splitlines()[1].split()[:3:2] == [container.id, "running"]

        assert container.pids("glacis") == [container.state()["pid"]]
        stubs = container.pids("glacis-stub")
        assert container.command("delete", "--force") == Result(0, "", "")
        assert container.leftovers() == []
        assert stubs and not any(Path(f"/proc/{pid}").exists() for pid in stubs)


def test_concurrent_deletes_all_succeed(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        with ThreadPoolExecutor(6) as pool:
            assert set(pool.map(lambda _: container.command("delete", "--force"), range(6))) == {Result(0, "", "")}


def test_run_forwards_signals(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*TRAPS_TERM)) as container, container.start_attached() as client:
        client.send_signal(signal.SIGUSR1)  # the first process has no handler for it, and so ignores it
        client.terminate()
        assert (client.communicate(timeout=TIMEOUT), client.returncode) == ((b"caught\n", b""), 9)


@pytest.mark.parametrize("spelling, status", [("", 9), ("sigterm", 9), ("15", 9), ("KILL", 137)])
def test_kill_signals_the_first_process(glacis: Runtime, make_bundle: MakeBundle, spelling: str, status: int) -> None:
    with container_of(glacis, make_bundle(*TRAPS_TERM)) as container, container.start_attached() as client:
        assert run(*container.argv("kill"), *spelling.split()) == Result(0, "", "")
        assert (client.communicate(timeout=TIMEOUT)[1], client.returncode) == (b"", status)


def test_kill_all_reaches_children_and_accepts_a_stopped_container(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "sh -c 'echo ready; exec sleep 600' & wait $! 2>/dev/null; echo $?")
    with container_of(glacis, bundle) as container:
        container.start_detached()
        assert container.command("kill", "--all") == Result(0, "", "")
        container.wait_until_stopped()
        assert container.output.read_text() == "ready\n143\n"
        assert container.command("kill", "--all") == Result(0, "", "")
        assert_one_line(container.command("kill"), "container not running")


@pytest.mark.parametrize("victim, message", [
    ("glacis", b""),
    ("glacis-sentry", b"glacis: the Sentry was killed by SIGKILL\n"),
    ("glacis-gofer", b"glacis: the Gofer was killed by SIGKILL\n"),
    ("glacis-net", b"glacis: the network Gofer was killed by SIGKILL\n"),
])
def test_the_death_of_any_process_ends_all(glacis: Runtime, make_bundle: MakeBundle, victim: str,
                                           message: bytes) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container, container.start_attached() as client:
        os.kill(container.pids(victim)[0], signal.SIGKILL)
        assert (client.communicate(timeout=TIMEOUT)[1], client.returncode) == (message, 137)
        assert container.leftovers() == []


def test_nothing_outlives_a_run_that_is_killed(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container, container.start_attached() as client:
        client.kill()
        wait_until(lambda: not container.leftovers())


def test_delete_needs_no_help_from_a_sandbox_that_is_stuck(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        for pid in processes_naming(container.id):
            os.kill(pid, signal.SIGSTOP)
        assert container.command("delete", "--force") == Result(0, "", "")
        assert container.leftovers() == []


def test_exec_says_when_the_container_ends_under_it(glacis: Runtime, make_bundle: MakeBundle) -> None:
    def polls(pid: int) -> bool:
        return Path(f"/proc/{pid}/syscall").read_text().startswith("7 ")

    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        [sentry] = container.pids("glacis-sentry")
        os.kill(sentry, signal.SIGSTOP)
        with started(*container.argv("exec"), "/bin/true", "awaited") as client:
            wait_until(lambda: any(polls(pid) for pid in processes_naming(f"{container.id}\0/bin/true\0awaited")
                                   if pid != client.pid))
            os.kill(sentry, signal.SIGKILL)
            assert client.communicate(timeout=TIMEOUT)[1] == (
                b"glacis: the container ended before the command could start\n")
            assert client.returncode == 255


def write_record(container: Container, **fields: object) -> Path:
    folder = container.bundle.folder / "state" / container.id
    folder.mkdir(parents=True)
    container.bundle.save()
    (folder / "saved-config.json").write_bytes((container.bundle.folder / "config.json").read_bytes())
    (folder / "state.json").write_text(json.dumps({"version": 1, "bundle": "/", "status": 2} | fields))
    return folder / "state.json"


def test_a_pid_that_was_used_again_is_left_alone(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("true")) as container:
        with started("cat") as bystander:
            write_record(container, glacis={"pid": bystander.pid, "startTime": 1})
            assert container.state()["status"] == "stopped"
            assert container.command("delete", "--force") == Result(0, "", "")
            assert bystander.poll() is None


def test_state_of_version_1_is_read_whole(glacis: Runtime, make_bundle: MakeBundle, scratch: Path) -> None:
    """Releases have written it so. Never change this record."""
    with container_of(glacis, make_bundle("true")) as container, started("cat") as process:
        (cgroup := scratch / "cgroup").mkdir()
        start_time = int(Path(f"/proc/{process.pid}/stat").read_text().split()[21])
        alive = {"pid": process.pid, "startTime": start_time}
        write_record(container, bundle="/srv/app", created=1_700_000_000_000_000_005, status=1, cgroups=[str(cgroup)],
                     **dict.fromkeys(["glacis", "glacis-sentry", "glacis-gofer", "glacis-net"], alive))
        state = container.state()
        assert [state[key] for key in ("pid", "status", "bundle", "created")] == [
            process.pid, "created", "/srv/app", "2023-11-14T22:13:20.000000005Z"]
        assert container.command("delete", "--force") == Result(0, "", "")
        assert process.wait() == -9 and not cgroup.exists()


def test_state_of_another_version_is_refused(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("true")) as container:
        record = write_record(container, version=2)
        assert_one_line(container.command("state"), "state.json: version: another release")
        record.unlink()  # as if its creation had been cut short
        assert container.state()["status"] == "stopped"


def test_errors_go_to_the_log_and_to_standard_error(glacis: Runtime, make_bundle: MakeBundle, scratch: Path) -> None:
    logging = glacis.with_options("--log", str(scratch / "log"), "--log-format", "json")
    result = logging.run(make_bundle("/absent"))
    assert_one_line(result, 'cannot run "/absent"')
    entry = json.loads((scratch / "log").read_text())
    assert (entry["level"], f"glacis: {entry['msg']}\n") == ("error", result.stderr)


def test_strace_goes_to_the_log_if_there_is_one(glacis: Runtime, make_bundle: MakeBundle, scratch: Path) -> None:
    assert "exit_group(" in glacis.with_options("--strace", "--no-patch").run(make_bundle("true")).stderr
    logging = glacis.with_options("--strace", "--log", str(scratch / "log"))
    assert logging.run(make_bundle("true")) == Result(0, "", "")
    assert "exit_group(" in (scratch / "log").read_text()


def test_exec_joins_the_container(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("sh", "-c", "echo shared >/tmp/x; echo ready; exec sleep 600")) as container:
        container.start_detached()
        assert container.exec("sh", "-c", "cat /tmp/x -; exit 3", stdin="in") == Result(3, "shared\nin", "")
        flags = ("-u", "5:6", "--cwd", "/etc", "-e", "LANG=C", "-e", "A=b")
        changed = container.exec("sh", "-c", "echo $(id -u) $(id -g) $PWD $LANG $A", flags=flags)
        assert changed.stdout == "5 6 /etc C b\n"
        assert container.exec("sh", "-c", "kill -9 $$").status == 137
        assert_one_line(container.exec("absent"), "no such file or directory")
        assert_one_line(container.exec("/etc/passwd"), "permission denied")

        process = container.bundle.folder / "process.json"
        process.write_text(json.dumps({"args": ["/usr/bin/env"], "cwd": "/", "user": {"uid": 0}}))
        assert container.exec(flags=("--process", str(process))) == Result(0, "HOME=/root\n", "")
        assert container.state()["status"] == "running"


def test_an_exec_lives_as_long_as_its_stand_in_and_its_container(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        argv = [*container.argv("exec"), "sh", "-c", "echo $$; exec sleep 600"]
        with started(*argv) as client:
            pid = int(read_line(client.stdout))
            client.kill()
            wait_until(lambda: container.exec("test", "-e", f"/proc/{pid}").status == 1)
        with started(*argv) as client:
            read_line(client.stdout)
            assert run(*container.argv("kill"), "KILL").status == 0
            assert client.wait(TIMEOUT) == 137


def test_pause_freezes_and_a_paused_container_can_be_deleted(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("sh", "-c", "echo ready; while :; do :; done")) as container:
        container.start_detached()
        stubs = container.pids("glacis-stub")

        def is_running() -> bool:
            threads = (thread.name for pid in stubs for thread in Path(f"/proc/{pid}/task").iterdir())
            return any(status_of(int(thread))["State"].startswith("R") for thread in threads)

        assert container.command("pause") == Result(0, "", "")
        assert (container.state()["status"], is_running()) == ("paused", False)
        assert_one_line(container.exec("true"), "is paused")
        assert container.command("resume") == Result(0, "", "")
        wait_until(is_running)
        assert container.command("pause") == Result(0, "", "")
