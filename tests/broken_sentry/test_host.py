"""A broken Sentry tries every host call, and each descriptor that it was left."""
import fcntl
import json
import os
import pty
import re
import signal
import socket
import stat
import struct
import termios
from collections.abc import Callable
from errno import ENOSYS, EPERM, ESRCH
from pathlib import Path

import pytest

from broken_sentry.sentry import ARGUMENTS, FORBIDDEN, LOG, NUMBERS, Sentry, control
from broken_sentry.site import PROGRAM, Site
from containers import TIMEOUT, assert_one_line, read_line, run, started
from rig.bundle import Bundle
from rig.runtime import Runtime

URETPROBE, UPROBE = 335, 336  # no filter sees these
X32_BIT = 1 << 30
GETPID_32 = 20
OWN_FAILURE = 125


def ending_of(sentry: Sentry) -> tuple[int, str]:
    _, errors = sentry.client.communicate(timeout=TIMEOUT)
    return sentry.client.returncode, errors.decode()


def test_only_the_listed_calls_reach_the_host(site: Site, glacis: Runtime) -> None:
    rules = json.loads(run(*glacis.command, "confinement", "--format=json").stdout)["glacis-sentry"]["syscalls"]
    free = {NUMBERS[rule["name"]] for rule in rules if rule["action"] == "allow" and not rule["arguments"]}
    declined = {NUMBERS[rule["name"]] for rule in rules if rule["action"] == "enosys" and not rule["arguments"]}
    with site.launch() as sentry:
        # -1 is no descriptor, address or valid set of flags, and no rule allows it.
        results = {number: sentry.call(number, *[-1] * ARGUMENTS) for number in set(range(1024)) - free - {URETPROBE}}
    assert results.pop(UPROBE) < 0
    assert {number: result for number, result in results.items() if result != FORBIDDEN} == dict.fromkeys(
        declined, -ENOSYS)


@pytest.mark.parametrize("number, entry32", [(GETPID_32, True), (X32_BIT | NUMBERS["getpid"], False)],
                         ids=["32-bit", "x32"])
def test_another_entry_ends_the_sandbox(site: Site, number: int, entry32: bool) -> None:
    with site.launch() as sentry:
        with pytest.raises(EOFError):
            sentry.exchange(number, entry32=entry32)
        status, errors = ending_of(sentry)
    assert status == OWN_FAILURE and "the Sentry was killed by SIG" in errors  # SIGSEGV without a 32-bit entry


def test_it_reaches_no_process_outside(site: Site) -> None:
    with site.launch() as sentry:
        user = os.stat(f"/proc/{site.container.pids('glacis-sentry')[0]}").st_uid
        with started("setpriv", f"--reuid={user}", "sh", "-c", "echo ready; exec cat") as neighbour:
            assert read_line(neighbour.stdout) == "ready\n"
            vector = struct.pack("2Q", sentry.arena, 1)
            for pid in (neighbour.pid, *site.container.pids("glacis-gofer"), *site.container.pids("glacis-net")):
                assert sentry.call("tgkill", pid, pid, 0) == -ESRCH
                assert sentry.call("process_vm_readv", pid, sentry.arena, 1, sentry.arena, 1, memory=vector) == -ESRCH
            assert sentry.call("kill", neighbour.pid, signal.SIGKILL) == -ESRCH


def test_it_inherits_no_file_and_no_stack_guard(site: Site) -> None:
    leak = ("sh", "-c", f'exec "$@" 7<{site.outside} 8>>{site.outside}/file', "sh")
    logs = site.bundle.folder
    with site.launch(f"--log={logs}/log", f"--audit-log={logs}/audit", prefix=leak) as sentry:
        held = [os.readlink(fd) for fd in Path(f"/proc/{site.container.pids('glacis-sentry')[0]}/fd").iterdir()]
        assert [name for name in held if name.startswith("/") and not name.startswith("/memfd:")] == []
        assert not sentry.has_inherited_stack_guard


def test_it_cannot_take_a_real_time_priority(site: Site) -> None:
    """No filter can read the policy that sched_setattr asks for."""
    allowance = ("prlimit", "--rtprio=1")
    if run(*allowance, "true").status:
        pytest.skip("raising RLIMIT_RTPRIO needs CAP_SYS_RESOURCE")
    with site.launch(prefix=allowance) as sentry:
        attributes = struct.pack("IIQiI3Q", 48, os.SCHED_FIFO, 0, 0, 1, 0, 0, 0)
        assert sentry.call("sched_setattr", 0, sentry.arena, 0, memory=attributes) == -EPERM
        limits = Path(f"/proc/{site.container.pids('glacis-sentry')[0]}/limits").read_text()
        assert re.search(r"Max realtime priority +0 +0", limits)  # a control group may have refused it too


def test_it_cannot_type_at_a_terminal_or_change_it(site: Site) -> None:
    master, slave = pty.openpty()
    with open(master, "rb"), open(slave, "rb"), site.launch(stderr=slave) as sentry:
        before = termios.tcgetattr(slave)
        assert stat.S_ISCHR(sentry.examine(sentry.stderr)[2])
        for request in (termios.TIOCSTI, termios.TIOCSTI | 1 << 32, termios.TCSETS, termios.TIOCSWINSZ,
                        termios.TIOCSCTTY, termios.TIOCSETD, termios.FIOASYNC):
            assert sentry.call("ioctl", sentry.stderr, request, sentry.arena, memory=bytes(64)) == FORBIDDEN
        for command in (fcntl.F_SETFL, fcntl.F_SETOWN):
            assert sentry.call("fcntl", sentry.stderr, command, 0) == FORBIDDEN
        assert termios.tcgetattr(slave) == before


def test_a_stream_that_would_lead_elsewhere_never_reaches_it(make_bundle: Callable[..., Bundle], scratch: Path) -> None:
    bundle = make_bundle("true")
    bundle.save()
    argv = (PROGRAM, "--root", scratch / "state", "run", "--bundle", bundle.folder, "streams")
    folder = os.open(scratch, os.O_RDONLY)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unix, socket.socket(type=socket.SOCK_DGRAM) as udp:
        for fd, kind in ((folder, "directory"), (unix.fileno(), "socket"), (udp.fileno(), "socket")):
            result = run("bash", "-c", f'exec "$@" <&{fd}', "bash", *argv, pass_fds=[fd])
            assert_one_line(result, "cannot pass on standard input", kind)
    os.close(folder)


def test_what_it_logs_stays_one_line_of_text(site: Site) -> None:
    with site.launch() as sentry:
        for packet in (b"", b"\0", b"\xff" * 5000, b"\1\x1b[2J\nglacis: forged"):
            sentry.send(LOG, packet, sentry.listener)
        sentry.say_last(control("FAILED", -(1 << 31), b"%n\x1b]0;\r\n" * 1000), LOG, LOG)
        assert sentry.client.wait(TIMEOUT) == OWN_FAILURE and sentry.client.stderr
        lines = sentry.client.stderr.read().split(b"\n")[:-1]
    assert len(lines) == 4 and all(line.startswith(b"glacis: ") for line in lines)
    assert min(b"".join(lines)) >= ord(" ")


@pytest.mark.parametrize("packet", [b"x", control("EXEC"), b"\xff" * 8, control("DONE", 0, bytes(200_000))],
                         ids=["short", "misdirected", "unknown", "long"])
def test_nonsense_to_the_stand_in_ends_the_sandbox(glacis: Runtime, scratch: Path, packet: bytes) -> None:
    with Site(scratch, rootless=False).launch() as sentry:
        sentry.say_last(packet)
        assert sentry.client.wait(TIMEOUT) == OWN_FAILURE


def test_it_can_neither_fool_nor_outlast_later_commands(site: Site) -> None:
    with site.launch() as sentry:
        with started(*site.container.argv("exec"), "true") as command:
            connection = sentry.accept_command()
            sentry.send(connection, control("FAILED", 1, b"\x1b[2J\nforged"), LOG)
            line = read_line(command.stderr)
            assert command.wait(TIMEOUT) and "forged" in line and "\x1b" not in line
        assert site.container.state()["status"] == "running"
        assert run(*site.container.argv("kill"), "KILL").status == 0
        assert sentry.client.wait(TIMEOUT) == 128 + signal.SIGKILL
