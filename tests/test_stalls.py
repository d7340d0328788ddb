"""Nothing that one process does, nor a log that nobody reads, holds up the whole sandbox."""
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from containers import READY_THEN_WAIT, TIMEOUT, container_of, run, wait_until
from rig.bundle import Bundle
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]

# The dump's file grows when it comes to the one byte that was set. Reading the untouched gigabytes then takes seconds.
KILL_DURING_A_DUMP = """
import mmap, os, resource, signal
os.chdir("/tmp")
resource.setrlimit(resource.RLIMIT_CORE, (-1, -1))
if not (child := os.fork()):
    memory = mmap.mmap(-1, 3 << 30, mmap.MAP_PRIVATE)
    memory[64 << 20] = 1
    os.abort()
while not os.path.exists("core") or os.path.getsize("core") < 64 << 20:
    pass
os.kill(child, signal.SIGKILL)
print(os.waitpid(child, 0)[1], os.path.getsize("core") < 3 << 30)
"""

# The other thread's call is served while the buffer is filled in part. Each piece of it is the same memory.
CALL_DURING_A_LONG_READ = """
import ctypes, mmap, os, threading
size, buffer = 1 << 30, mmap.mmap(-1, 4 << 20, mmap.MAP_PRIVATE)
{source}
for attempt in range(10):
    buffer[0], last = 1, bytearray(b"?" * (1 << 20))
    reader = threading.Thread(target=os.preadv, args=(fd, [buffer] * 255 + [last], offset))
    reader.start()
    while buffer[0]:
        pass
    os.stat("/tmp")
    if last[0]:
        os._exit(0)
    reader.join()
raise SystemExit("the read always ended first")
"""


# On Linux too, a process that was killed stops at its exit for such a tracer.
INIT_UNDER_A_TRACER = """
import ctypes, os, signal
SEIZE, TRACE_EXIT = 0x4206, 0x40
if not os.fork():
    assert ctypes.CDLL(None).ptrace(SEIZE, 1, None, TRACE_EXIT) == 0
    print("ready", flush=True)
signal.pause()
"""


@dataclass(frozen=True)
class FullPipe:
    path: Path
    fd: int

    def drain(self) -> bytes:
        text = b""
        with suppress(BlockingIOError):
            while True:
                text += os.read(self.fd, 1 << 20)
        return text


@pytest.fixture
def full_pipe(scratch: Path) -> Iterator[FullPipe]:
    os.mkfifo(scratch / "log")
    pipe = FullPipe(scratch / "log", os.open(scratch / "log", os.O_RDWR | os.O_NONBLOCK))
    with suppress(BlockingIOError):
        while True:
            os.write(pipe.fd, bytes(4096))
    yield pipe
    os.close(pipe.fd)


@pytest.mark.parametrize("flags, note", [
    (("--strace", "--log"), b" lines were lost ---\n"), (("--audit-log",), b'"event":"dropped"'),
])
def test_a_stalled_log_loses_lines_and_says_so(glacis: Runtime, make_bundle: MakeBundle, full_pipe: FullPipe,
                                               flags: tuple[str, ...], note: bytes) -> None:
    with container_of(glacis.with_options(*flags, str(full_pipe.path)), make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        wait_until(lambda: container.exec("true").status == 0 and note in full_pipe.drain())


def test_a_warning_to_a_full_stream_is_dropped(glacis: Runtime, make_bundle: MakeBundle, full_pipe: FullPipe) -> None:
    bundle = make_bundle("python3", "-IS", "-c", "import ctypes; ctypes.CDLL(None).syscall(9999); raise SystemExit(7)")
    bundle.save()
    with container_of(glacis.with_options("--debug"), bundle) as container, full_pipe.path.open("wb") as stream:
        ended = subprocess.run(container.argv("run", "--bundle", bundle.folder), stderr=stream, timeout=TIMEOUT)
        assert ended.returncode == 7


def test_sigkill_cuts_a_core_dump_short(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("python3", "-IS", "-c", KILL_DURING_A_DUMP)
    bundle.process["rlimits"].append({"type": "RLIMIT_CORE", "soft": 0, "hard": 2 ** 64 - 1})
    assert glacis.run(bundle) == Result(0, "9 True\n", "")


def test_a_tracer_cannot_keep_init_from_being_killed(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("python3", "-IS", "-c", INIT_UNDER_A_TRACER)) as container:
        container.start_detached()
        assert run(*container.argv("kill"), "KILL") == Result(0, "", "")
        container.wait_until_stopped()


@pytest.mark.parametrize("source", [
    "fd, offset = os.memfd_create('sparse'), 0; os.ftruncate(fd, size)",
    "zeroes = mmap.mmap(-1, size, mmap.MAP_PRIVATE); fd = os.open('/proc/self/mem', os.O_RDONLY);"
    "offset = ctypes.addressof(ctypes.c_char.from_buffer(zeroes))",
], ids=["hole", "memory"])
def test_a_long_read_lets_others_in(glacis: Runtime, make_bundle: MakeBundle, source: str) -> None:
    program = CALL_DURING_A_LONG_READ.format(source=source)
    assert glacis.run(make_bundle("python3", "-IS", "-c", program)) == Result(0, "", "")
