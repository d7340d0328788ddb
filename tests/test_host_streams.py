"""Standard streams of each kind that a caller can give a sandbox."""
import fcntl
import os
import pty
import socket
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import pytest

from rig.bundle import Bundle
from rig.runtime import Result, Runtime

Stream = int | IO[bytes]

READ_AFTER_ALARM = """
import os, signal
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    os.read(0, 100)
except KeyboardInterrupt:
    os.set_blocking(0, False)
    os.write(1, b"interrupted\\n")
os.set_blocking(0, True)
os.write(1, os.read(0, 100))
os.set_blocking(0, False)
"""


def start(glacis: Runtime, bundle: Bundle, stdin: Stream, stdout: Stream) -> "subprocess.Popen[bytes]":
    bundle.save()
    argv = glacis.argv(bundle, "run", "--bundle", str(bundle.folder), f"glacis-test-streams-{os.getpid()}")
    return subprocess.Popen(["timeout", "-s", "KILL", "60", *argv], stdin=stdin, stdout=stdout, stderr=stdout)


@pytest.fixture(params=["pipe", "socket", "terminal"])
def channel(request: pytest.FixtureRequest) -> Iterator[tuple[int, int]]:
    """An end to read from, and one to write to."""
    if request.param == "pipe":
        reader, writer = os.pipe()
    elif request.param == "socket":
        reader, writer = (end.detach() for end in socket.socketpair())
    else:
        writer, reader = pty.openpty()
    yield reader, writer
    os.close(reader)
    os.close(writer)


def test_a_blocked_read_is_interrupted_and_takes_nothing(
        glacis: Runtime, make_bundle: Callable[..., Bundle], channel: tuple[int, int]) -> None:
    reader, writer = channel
    with start(glacis, make_bundle("python3", "-c", READ_AFTER_ALARM), reader, subprocess.PIPE) as guest:
        assert guest.stdout and guest.stdout.readline() == b"interrupted\n"
        os.write(writer, b"line\n")
        assert guest.stdout.read() == b"line\n"
    assert os.get_blocking(reader)


def test_a_splice_from_standard_input_loses_nothing_in_silence(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    program = ("import os, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4, 4))\n"
               "with open('/tmp/copy', 'w') as copy:\n"
               "    while os.splice(0, copy.fileno(), 100): pass")
    with start(glacis, make_bundle("python3", "-c", program), subprocess.PIPE, subprocess.PIPE) as guest:
        assert b"File too large" in guest.communicate(b"too long")[1]


def test_output_waits_for_a_slow_reader(
        glacis: Runtime, make_bundle: Callable[..., Bundle], channel: tuple[int, int]) -> None:
    reader, writer = sorted(channel) if os.isatty(channel[0]) else channel
    size = 1 << 20
    with start(glacis, make_bundle("python3", "-c", f"import os; assert os.write(1, bytes({size})) == {size}"),
               subprocess.DEVNULL, writer) as guest, open(reader, "rb", closefd=False) as output:
        assert output.read(size) == bytes(size)
    assert guest.returncode == 0


def test_two_streams_into_one_file_share_the_callers_offset(
        glacis: Runtime, make_bundle: Callable[..., Bundle], scratch: Path) -> None:
    with (scratch / "log").open("wb", buffering=0) as log:
        log.write(b"before\n")
        start(glacis, make_bundle("sh", "-c", "echo a; echo b >&2; echo c"), subprocess.DEVNULL, log).wait()
        log.write(b"after\n")
    assert (scratch / "log").read_text() == "before\na\nb\nc\nafter\n"


def test_input_from_a_file_is_left_where_the_guest_stopped(
        glacis: Runtime, make_bundle: Callable[..., Bundle], scratch: Path) -> None:
    (scratch / "input").write_text("one\ntwo\n")
    with (scratch / "input").open("rb", buffering=0) as source:
        guest = start(glacis, make_bundle("sh", "-c", "head -1; cat /dev/stdin"), source, subprocess.PIPE)
        assert guest.communicate()[0] == b"one\none\ntwo\n"
        assert source.read() == b"two\n"


def test_a_stream_gives_no_more_access_than_the_caller_did(
        glacis: Runtime, make_bundle: Callable[..., Bundle], scratch: Path) -> None:
    (scratch / "input").write_text("text")
    with (scratch / "input").open("rb") as source:
        guest = start(glacis, make_bundle("sh", "-c", "exec 2>&1; echo >/dev/stdin"), source, subprocess.PIPE)
        assert b"Permission denied" in guest.communicate()[0]
    assert (scratch / "input").read_text() == "text"


def test_any_user_can_open_the_streams_by_name(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle("sh", "-c", "cat /dev/stdin >/dev/stdout; echo error >/dev/stderr")
    bundle.process["user"] = {"uid": 1000, "gid": 1000}
    assert glacis.run(bundle, stdin="input\n") == Result(0, "input\n", "error\n")


def test_the_streams_open_for_both_directions_and_keep_their_own(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle("sh", "-c", "cat <>/dev/stdin 1<>/dev/stdout; ! cat <>/dev/stdout 2>/dev/null")
    with start(glacis, bundle, subprocess.PIPE, subprocess.PIPE) as guest:
        assert guest.communicate(b"input") == (b"input", b"")
    assert guest.returncode == 0


def test_a_pipe_of_the_callers_has_a_size_and_takes_vmsplice(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    program = """
import ctypes, fcntl
assert fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 8192) == fcntl.fcntl(1, fcntl.F_GETPIPE_SZ) == 8192
text = ctypes.create_string_buffer(5)
vector = (ctypes.c_size_t * 2)(ctypes.addressof(text), 5)
assert [ctypes.CDLL(None).vmsplice(fd, vector, 1, 0) for fd in (0, 1)] == [5, 5]
"""
    with start(glacis, make_bundle("python3", "-c", program), subprocess.PIPE, subprocess.PIPE) as guest:
        assert guest.communicate(b"input") == (b"input", b"")


def test_writing_to_a_closed_pipe_raises_sigpipe(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as output:
        assert start(glacis, make_bundle("sh", "-c", "yes; exit $?"), subprocess.DEVNULL, output).wait() == 141


def test_a_stream_that_fills_and_drains_often_never_stalls(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    """Pipes of one page make the guest wait thousands of times, and one lost wake-up would stop it."""
    bundle = make_bundle("dd", "bs=8k", "status=none")
    size = 32 << 20
    with subprocess.Popen(["head", "-c", str(size), "/dev/zero"], stdout=subprocess.PIPE, pipesize=4096) as source:
        assert source.stdout
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        with start(glacis, bundle, source.stdout, writer), open(reader, "rb") as sink:
            os.close(writer)
            source.stdout.close()
            assert len(sink.read()) == size
