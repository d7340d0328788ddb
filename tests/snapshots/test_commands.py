"""`checkpoint` and `restore`, as a client of runc calls them."""
import os
import signal
import socket

import pytest

from containers import READY_THEN_WAIT, TIMEOUT, Container, assert_one_line, read_line, run, started, wait_until
from rig.runtime import Result
from snapshots.guest import DONE, STATE, Stage
from test_terminal import Screen, on_terminal

COUNT = "echo ready; i=0; while :; do i=$((i + 1)); echo $i >>/mnt/count; sleep 0.002; done"
CLIENTS_FLAGS = ("--work-path=/absent", "--tcp-established", "--ext-unix-sk", "--shell-job", "--file-locks",
                 "--manage-cgroups-mode=soft", "--empty-ns=network")


def is_frozen(container: Container) -> bool:
    files = (folder / name for folder in container.cgroups() for name in ("freezer.state", "cgroup.freeze"))
    return any(file.read_text() in ("FROZEN\n", "1\n") for file in files if file.exists())


def test_a_container_ends_at_its_checkpoint_and_goes_on_at_the_restore(stage: Stage) -> None:
    with stage.python("kept = [6]") as guest:
        assert guest.checkpoint(stage.image, *CLIENTS_FLAGS) == DONE
        assert guest.client.wait(TIMEOUT) == 128 + signal.SIGKILL
        assert_one_line(guest.container.command("state"), "does not exist")
    with stage.launch("restore", "--image-path", stage.image, "--no-subreaper", *CLIENTS_FLAGS) as guest:
        assert guest.ask("kept.append(7) or (kept, os.getpid())") == "([6, 7], 1)"
        assert guest.container.state()["status"] == "running"
        assert guest.container.exec("cat", "/proc/1/comm") == Result(0, "python3\n", "")
        assert guest.checkpoint(stage.image, "--leave-running") == DONE
        assert guest.ask("kept.append(8) or kept") == "[6, 7, 8]"
    with stage.restored() as guest:
        assert guest.ask("kept") == "[6, 7]"
        assert guest.client.communicate(b"print('last', file=sys.stderr) or exit(3)\n", TIMEOUT) == (b"", b"last\n")
        assert guest.client.returncode == 3


def test_a_detached_restore_runs_the_hooks_and_gives_out_a_pid(stage: Stage) -> None:
    stage.bundle.process["args"] = ["sh", "-c", "trap 'echo caught; exit' TERM; echo ready; sleep 600 & wait"]
    with stage.container() as container:
        container.start_detached()
        assert run(*container.argv("checkpoint"), cwd=stage.bundle.folder) == DONE
    log, pid_file = stage.bundle.folder / "hooks", stage.bundle.folder / "pid"
    stages = ["prestart", "createRuntime", "poststart", "poststop"]
    stage.bundle.config["hooks"] = {
        name: [{"path": "/bin/sh", "args": ["sh", "-c", f"echo {name} >>{log}"]}]
        for name in (*stages, "startContainer")}
    with stage.container() as container:
        container.launch("restore", "--detach", "--pid-file", pid_file, "--image-path", log.with_name("checkpoint"))
        assert int(pid_file.read_text()) == container.state()["pid"]
        os.kill(int(pid_file.read_text()), signal.SIGTERM)
        container.wait_until_stopped()
        assert container.output.read_text() == "caught\n"
    assert log.read_text().split() == stages


def test_a_paused_container_is_saved_and_stays_paused(stage: Stage) -> None:
    stage.bundle.process["args"] = ["sh", "-c", COUNT]
    count = stage.bundle.volume / "count"
    with stage.container() as container:
        container.start_detached()
        assert container.command("pause") == DONE
        assert container.command("checkpoint", "--image-path", stage.image, "--leave-running") == DONE
        assert container.state()["status"] == "paused"
        assert is_frozen(container)
        assert container.command("resume") == DONE
        count.write_text("")
        wait_until(count.read_text)
        assert container.command("pause") == container.command("checkpoint", "--image-path", stage.image) == DONE
    last = int(count.read_text().split()[-1])
    with stage.restored():
        wait_until(lambda: str(last + 2) in count.read_text().split())


def test_a_process_of_exec_goes_on_without_its_streams(stage: Stage) -> None:
    with stage.python() as guest, started(*guest.container.argv("exec"), "sh", "-c",
                                          "echo ready; cat; echo ended >/mnt/exec; exec sleep 600") as command:
        assert read_line(command.stdout) == "ready\n"
        assert guest.checkpoint(stage.image) == DONE
        assert command.wait(TIMEOUT) == 128 + signal.SIGKILL
    with stage.restored() as guest:
        wait_until((stage.bundle.volume / "exec").exists)
        assert guest.ask("os.getpid()") == "1"


def test_passed_descriptors_are_those_of_the_restore(stage: Stage) -> None:
    stage.bundle.process["args"] = ["sh", "-c", "echo first >&3; echo ready; read line; echo second >&3"]
    old, new = stage.bundle.folder / "old", stage.bundle.folder / "new"
    with stage.container() as container:
        argv = container.argv("run", "--bundle", container.bundle.folder, "--preserve-fds=1")
        with started("sh", "-c", f'exec "$@" 3>{old}', "sh", *argv) as client:
            assert read_line(client.stdout) == "ready\n"
            assert container.command("checkpoint", "--image-path", stage.image) == DONE
        argv = container.argv("restore", "--bundle", container.bundle.folder, "--image-path", stage.image,
                              "--preserve-fds=1")
        assert run("sh", "-c", f'exec "$@" 3>{new}', "sh", *argv) == DONE
    assert (old.read_text(), new.read_text()) == ("first\n", "second\n")


def test_an_interactive_shell_goes_on_at_another_terminal(stage: Stage) -> None:
    stage.bundle.process.update(args=["env", "PS1=prompt>", "bash", "--norc"], terminal=True)
    with stage.container() as container:
        where = ("--bundle", container.bundle.folder)
        with on_terminal(container.argv("run", *where)) as (screen, client):
            screen.type("kept=6; sh -c 'echo $((20 + 1)); exec sleep 600'\r")
            screen.until("21\r\n")
            assert container.command("checkpoint", "--image-path", stage.image) == DONE
            client.wait(TIMEOUT)
        with on_terminal(container.argv("restore", *where, "--image-path", stage.image)) as (screen, client):
            wait_until(lambda: '"running"' in container.command("state").stdout)
            screen.type("\x1a")
            screen.until("Stopped")
            screen.type("stty size; kill -9 %1; wait; exec sh -c \"exit $((kept * 7))\"\r")
            screen.until("30 100\r\n")
            assert client.wait(TIMEOUT) == 42
    stage.bundle.process["terminal"] = False
    assert_one_line(stage.restore(), "had a terminal")


def test_the_console_socket_gets_the_terminal_of_a_clone(stage: Stage) -> None:
    stage.bundle.process.update(args=["sh", "-c", "stty -echo; echo ready; read line; echo got $line; read line"],
                                terminal=True)
    with stage.launch("run") as guest:
        assert read_line(guest.client.stdout) == "ready\r\n"
        assert guest.checkpoint(stage.image) == DONE
    with stage.container() as container, socket.socket(socket.AF_UNIX) as receiver:
        receiver.bind(str(stage.bundle.folder / "console"))
        receiver.listen()
        container.launch("restore", "--detach", "--image-path", stage.image, "--console-socket", receiver.getsockname())
        with receiver.accept()[0] as connection, open(socket.recv_fds(connection, 100, 1)[1][0], "rb", 0) as master:
            screen = Screen(master.fileno())
            screen.type("this\r")
            assert screen.until("got this\r\n") == ""
        container.wait_until_stopped()


def test_only_a_container_that_runs_can_be_saved(stage: Stage) -> None:
    stage.bundle.process["args"] = READY_THEN_WAIT
    with stage.container() as container:
        assert_one_line(container.command("checkpoint", "--image-path", stage.image), "does not exist")
        container.launch("create")
        assert_one_line(container.command("checkpoint", "--image-path", stage.image), "is created")
        assert container.command("start") == DONE
        assert_one_line(container.command("checkpoint", "--image-path", "/dev/null/image"), "not a directory")
    assert_one_line(stage.restore(), "no such file or directory")
    stage.image.mkdir()
    assert_one_line(stage.restore(), f"has no {STATE}")


@pytest.mark.parametrize("flag", ["--pre-dump", "--parent-path=a", "--lazy-pages", "--page-server=a:1", "--status-fd=3",
                                  "--manage-cgroups-mode=strict", "--empty-ns=pid"])
def test_a_flag_that_cannot_be_honoured_is_refused_by_name(stage: Stage, flag: str) -> None:
    assert_one_line(run(*stage.runtime.command, "checkpoint", flag, "id"), flag.partition("=")[0])
