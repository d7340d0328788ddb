"""Streams, the terminal and signals pass as they would for a local command."""
import select
import signal
import uuid

import pytest

from containers import TIMEOUT, assert_one_line, processes_naming, read_line, wait_until
from do.caller import Caller
from rig.runtime import Result
from test_terminal import on_terminal

WITH_AND_WITHOUT_A_RELAY = pytest.mark.parametrize("cap", ["none", "1m"])


@WITH_AND_WITHOUT_A_RELAY
def test_streams_and_the_status_pass_through(caller: Caller, cap: str) -> None:
    text = "0123456789" * 50000
    result = caller.do("--max-output", cap, "sh", "-c", "cat; echo error >&2; exit 3", stdin=text)
    assert result == Result(3, text, "error\n")


def test_output_that_is_lost_is_a_failure(caller: Caller) -> None:
    result = caller.run("sh", "-c", "glacis do --max-output=1m echo lost >/dev/full")
    assert result.status == 125 and "cannot write the command's output" in result.stderr


def test_a_signal_ends_the_wait_for_a_reader(root: Caller) -> None:
    with root.start("do", "--max-output=1m", "sh", "-c", "trap '' HUP; head -c 75000 /dev/zero") as client:
        wait_until(lambda: select.select([client.stdout], [], [], 0)[0])

        def ends_by_a_signal() -> bool:
            client.send_signal(signal.SIGHUP)
            return client.poll() is not None

        wait_until(ends_by_a_signal)
        assert client.returncode == -signal.SIGHUP


@WITH_AND_WITHOUT_A_RELAY
def test_two_streams_share_a_log_in_order(caller: Caller, cap: str) -> None:
    script = "for i in 1 2 3; do echo out; echo error >&2; done"
    caller.run("sh", "-c", f"(echo before; glacis do --memory=none --max-output={cap} sh -c '{script}'; echo after) "
                           ">log 2>&1")
    assert (caller.folder / "log").read_text() == "before\n" + "out\nerror\n" * 3 + "after\n"


@pytest.mark.parametrize("cap", ["none", "1k"])
def test_a_pipeline_ends_when_its_reader_does(caller: Caller, cap: str) -> None:
    result = caller.run("bash", "-c", f"set -o pipefail; glacis do --max-output={cap} yes | head -1")
    assert (result.status, result.stdout) == (128 + signal.SIGPIPE, "y\n")


@WITH_AND_WITHOUT_A_RELAY
def test_a_reader_sees_the_guest_close_its_output(caller: Caller, cap: str) -> None:
    with caller.start("do", "--max-output", cap, "sh", "-c", "exec >&-; read line") as client:
        assert read_line(client.stdout) == ""
        assert client.poll() is None


def test_the_guest_has_a_terminal_when_the_caller_does(caller: Caller) -> None:
    argv = caller.shell("env", "TERM=vt100", "glacis", "do", "--memory=none", "--max-output=1k", "sh", "-c",
                        "tty; stty size; echo $TERM; read line; seq 9999; exit 1")
    with on_terminal(argv) as (screen, client):
        shown = screen.until("vt100\r\n")
        assert shown == "/dev/pts/0\r\n30 100\r\n"
        screen.type("\r")
        shown += "vt100\r\n" + screen.until("\r\nglacis: output truncated")
        assert (len(shown), client.wait(TIMEOUT)) == (1024, 1)


@pytest.mark.parametrize("start", ["{} </dev/null", "setsid --wait {} </dev/null", "set -m; {} & wait $!"])
def test_the_guest_cannot_read_what_is_typed_for_another(caller: Caller, start: str) -> None:
    guest = "glacis do --memory=none sh -c 'echo ready; read line || read line <&1 || read line <&2'"
    with on_terminal(caller.shell("sh", "-c", start.format(guest) + "; head -3 | tr a-z A-Z")) as (screen, client):
        screen.until("ready")
        screen.type("first\rsecond\rthird\r" * 2)
        screen.until("FIRST\r\nSECOND\r\nTHIRD\r\n")
        assert client.wait(TIMEOUT) == 0


def test_with_json_the_guest_does_not_get_the_keyboard(caller: Caller) -> None:
    check = ("--json", "sh", "-c", "! test -t 0 && ! read line && ! echo >&0")
    with caller.session() as name:
        for argv in ("do", *check), ("exec", check[0], name, *check[1:]):
            with on_terminal(caller.shell("glacis", *argv)) as (screen, client):
                screen.until('"exit_code"')
                assert client.wait(TIMEOUT) == 0


def test_an_end_of_file_that_is_typed_ahead_is_no_hang_up(caller: Caller) -> None:
    script = "read line; glacis do --memory=none sh -c 'sleep 0.2; echo alive'"
    with on_terminal(caller.shell("sh", "-c", script)) as (screen, client):
        screen.type("\r\4")
        screen.until("alive")
        assert client.wait(TIMEOUT) == 0


def test_output_to_a_terminal_stays_one(caller: Caller) -> None:
    with on_terminal(caller.shell("sh", "-c", "glacis do sh -c 'test -t 1 -a -t 2' </dev/null")) as (_, client):
        assert client.wait(TIMEOUT) == 0


def test_a_person_learns_why_the_working_folder_is_missing(caller: Caller) -> None:
    caller.make("../home/script", "")
    with on_terminal(caller.at(caller.base / "home").shell("glacis", "do", "sh", "script")) as (screen, client):
        screen.until("glacis: the working folder was left out, as it is a home folder")
        assert client.wait(TIMEOUT) == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_it_and_nothing_is_left(limited: Caller, number: int) -> None:
    marker = uuid.uuid4().hex
    with limited.start("do", "sh", "-c", "sleep 600 & echo ready; exec sleep 600", marker) as client:
        assert read_line(client.stdout) == "ready\n"
        assert processes_naming(marker)
        client.send_signal(number)
        assert client.wait(TIMEOUT) == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not processes_naming(marker))


def test_a_handler_gets_its_signal(caller: Caller) -> None:
    with caller.start("do", "sh", "-c", "trap 'exit 7' USR1; echo ready; sleep 600 & wait") as client:
        assert read_line(client.stdout) == "ready\n"
        client.send_signal(signal.SIGUSR1)
        assert client.wait(TIMEOUT) == 7


def test_a_signal_that_the_caller_ignores_is_not_passed_on(caller: Caller) -> None:
    argv = ("do", "sh", "-c", "trap 'exit 7' USR1; echo ready; sleep 600 & wait")
    with caller.within("env", "--ignore-signal=HUP").start(*argv) as client:
        assert read_line(client.stdout) == "ready\n"
        client.send_signal(signal.SIGHUP)
        client.send_signal(signal.SIGUSR1)
        assert client.wait(TIMEOUT) == 7


def test_the_program_is_no_init_and_orphans_are_reaped(caller: Caller) -> None:
    script = "orphan=$(sleep 0 & echo $!); while kill -0 $orphan 2>/dev/null; do :; done; kill -TERM $$"
    assert caller.sh(script) == Result(128 + signal.SIGTERM, "", "")


@pytest.mark.parametrize("prepare, message", [
    ("exec </", "cannot pass on standard input: is a directory"),
    ("ulimit -f 1000", "under a limit on file size (ulimit -f)"),
])
def test_what_the_caller_passes_down_is_named_as_the_cause(caller: Caller, prepare: str, message: str) -> None:
    result = caller.run("sh", "-c", f"{prepare}; exec glacis do true")
    assert_one_line(result, message)
    assert result.status == 125
