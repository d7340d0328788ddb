"""A guest's terminal, relayed to the caller's own or to one that is sent over --console-socket."""
import os
import select
import signal
import socket
import termios
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pytest

from containers import READY_THEN_WAIT, TIMEOUT, Client, assert_one_line, container_of, started, status_of, wait_until
from rig.bundle import Bundle
from rig.runtime import Runtime

MakeBundle = Callable[..., Bundle]
REPORT_RESIZE = "trap 'stty size; exit 5' WINCH; tty; stty size; while :; do sleep 600 & wait; done"


class Screen:
    """The master of a terminal."""

    def __init__(self, master: int) -> None:
        self.master = master
        self.unread = b""

    def type(self, text: str) -> None:
        os.write(self.master, text.encode())

    def until(self, text: str) -> str:
        while text.encode() not in self.unread:
            assert select.select([self.master], [], [], TIMEOUT)[0], self.unread
            self.unread += os.read(self.master, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()


@contextmanager
def on_terminal(argv: Sequence[str | Path]) -> Iterator[tuple[Screen, Client]]:
    """Runs a command on a terminal of 30 by 100, and checks that it leaves the modes as they were."""
    master, slave = os.openpty()
    with open(master, "rb", 0), open(slave, "rb", 0):
        termios.tcsetwinsize(master, (30, 100))
        modes = termios.tcgetattr(slave)
        with started("setsid", "--ctty", *argv, streams=slave) as client:
            yield Screen(master), client
        assert termios.tcgetattr(master) == modes


@pytest.fixture(params=["do", "run", "exec"])
def on_a_tty(request: pytest.FixtureRequest, glacis: Runtime,
             make_bundle: MakeBundle) -> Iterator[Callable[..., list[str]]]:
    """Gives the command line that runs a program with a terminal, in each of the three ways."""
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        def command(*argv: str) -> list[str]:
            if request.param == "do":
                return [*glacis.command, "do", *argv]
            if request.param == "exec":
                container.start_detached()
                return [*container.argv("exec", "--tty"), *argv]
            container.bundle.process.update(args=argv, terminal=True)
            container.bundle.save()
            return container.argv("run", "--bundle", container.bundle.folder)
        yield command


def test_the_size_and_its_changes_reach_the_guest(on_a_tty: Callable[..., list[str]]) -> None:
    with on_terminal(on_a_tty("sh", "-c", REPORT_RESIZE)) as (screen, client):
        assert screen.until("30 100\r\n") == "/dev/pts/0\r\n"
        termios.tcsetwinsize(screen.master, (40, 120))
        assert screen.until("40 120\r\n") == ""
        assert client.wait(TIMEOUT) == 5


def test_a_shell_has_job_control(on_a_tty: Callable[..., list[str]]) -> None:
    with on_terminal(on_a_tty("env", "PS1=prompt>", "bash", "--norc")) as (screen, client):
        for key, status in (("\x03", 130), ("\x1a", 148)):
            screen.until("prompt>")
            screen.type("python3 -c 'from signal import *; signal(SIGINT, SIG_DFL); print(6 * 7); pause()'\r")
            screen.until("42\r\n")
            screen.type(key)
            screen.until("prompt>")
            screen.type("echo status $?\r")
            screen.until(f"status {status}\r\n")
        screen.type("kill -9 %1; wait; exec sh -c 'exit 3'\r")
        assert client.wait(TIMEOUT) == 3


def test_no_output_is_lost_at_the_end(on_a_tty: Callable[..., list[str]]) -> None:
    with on_terminal(on_a_tty("seq", "100000")) as (screen, client):
        assert screen.until("\n100000\r\n").split() == [str(number) for number in range(1, 100000)]
        assert client.wait(TIMEOUT) == 0


def test_do_leaves_a_redirected_stream_as_it_is(glacis: Runtime, scratch: Path) -> None:
    redirect = ["sh", "-c", f'exec "$@" >{scratch}/output', "sh"]
    with on_terminal([*redirect, *glacis.command, "do", "sh", "-c", "tty; echo shown >&2"]) as (screen, client):
        screen.until("shown\r")
        assert client.wait(TIMEOUT) == 0
    assert (scratch / "output").read_bytes() == b"/dev/pts/0\n"


def test_do_without_a_terminal_of_its_own_stops_and_ends_as_a_job(glacis: Runtime) -> None:
    redirect = ["sh", "-c", 'exec "$@" </dev/null', "sh"]
    argv = [*redirect, *glacis.command, "do", "sh", "-c", "(echo ready; exec sleep 600); :"]
    with on_terminal(argv) as (screen, client):
        screen.until("ready")
        screen.type("\x1a")
        wait_until(lambda: status_of(client.pid)["State"].startswith("T"))
        client.send_signal(signal.SIGCONT)
        screen.type("\x03")
        assert client.wait(TIMEOUT) == 130


def test_an_error_goes_to_the_caller_and_not_to_the_new_terminal(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("absent")) as container, socket.socket(socket.AF_UNIX) as receiver:
        container.bundle.process["terminal"] = True
        receiver.bind(str(container.bundle.folder / "console"))
        receiver.listen()
        assert_one_line(container.run("--detach", "--console-socket", receiver.getsockname()), 'cannot run "absent"')


def test_the_console_socket_gets_a_master_whose_closing_hangs_up(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "trap 'touch /mnt/hung-up' HUP; stty size; read line; echo got $line; read line")
    bundle.process.update(terminal=True, consoleSize={"height": 11, "width": 22})
    with container_of(glacis, bundle) as container, socket.socket(socket.AF_UNIX) as receiver:
        assert_one_line(container.run("--detach"), "needs --console-socket")
        receiver.bind(str(bundle.folder / "console"))
        receiver.listen()
        # This returns only if the container keeps none of the command's streams open.
        assert container.run("--detach", "--console-socket", bundle.folder / "console").status == 0
        with receiver.accept()[0] as connection:
            screen = Screen(socket.recv_fds(connection, 100, 1)[1][0])
        with open(screen.master, "rb", 0):
            screen.until("11 22\r\n")
            screen.type("this\r")
            assert screen.until("got this\r\n") == "this\r\n"
        container.wait_until_stopped()
        assert (bundle.volume / "hung-up").exists()
