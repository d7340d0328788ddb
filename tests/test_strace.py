"""--strace: what a trace shows of each kind of argument and result, and that a guest cannot forge it."""
import re
from collections.abc import Callable
from pathlib import Path

import pytest

from rig.bundle import Bundle
from rig.runtime import Runtime, temporary_bundle

PROGRAM = r"""
import contextlib, ctypes, os, select, signal, socket
syscall = ctypes.CDLL(None).syscall
os.chdir("/tmp")

reader, writer = os.pipe2(os.O_CLOEXEC)
os.write(writer, b"tab\there\n")
os.read(reader, 100)
os.write(writer, b"x" * 100)
os.writev(writer, [b"ab", b"c"])
watcher = select.poll()
watcher.register(reader, select.POLLIN)
watcher.poll(0)

os.close(os.open("new", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640))
os.stat("new")
for name in ("missing", "\n[1] forged() = 0\033[2J"):
    with contextlib.suppress(OSError):
        os.access(name, os.R_OK | os.X_OK)
with contextlib.suppress(OSError):
    socket.socket(socket.AF_UNIX).connect("\0nobody")
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
signal.signal(signal.SIGUSR2, lambda *_: None)
os.kill(1, signal.SIGUSR2)
syscall(21, 8, 0x7000)
syscall(1000, 1, 2, 3, 4, 5, 6)

child = os.fork()
if child == 0:
    os.execve("/bin/sh", ["sh", "-c", "sleep 0.5; exit 7"], {"TOKEN": "sec" + "ret"})
os.waitpid(child, 0)
"""


@pytest.fixture(scope="module")
def trace(glacis: Runtime, image: Path) -> list[str]:
    with temporary_bundle(image, ["python3", "-IS", "-"]) as bundle:
        result = glacis.with_options("--strace").run(bundle, stdin=PROGRAM)
    assert (result.status, result.stdout) == (0, "")
    return [line for line in result.stderr.splitlines() if not line.startswith("glacis: ")]


@pytest.mark.parametrize("expected", [
    '[1] pipe2([3, 4], O_CLOEXEC) = 0',
    r'[1] write(4, "tab\there\n", 9) = 9',
    r'[1] read(3, "tab\there\n", 100) = 9',
    f'[1] write(4, "{"x" * 32}"..., 100) = 100',
    '[1] writev(4, [{iov_base="ab", iov_len=2}, {iov_base="c", iov_len=1}], 2) = 3',
    '[1] poll([{fd=3, events=POLLIN, revents=POLLIN}], 1, 0) = 1',
    '[1] openat(AT_FDCWD, "new", O_WRONLY|O_CREAT|O_EXCL|O_CLOEXEC, 0640) = 5',
    '[1] newfstatat(AT_FDCWD, "new", {st_mode=S_IFREG|0640, st_size=0}, 0) = 0',
    '[1] access("missing", R_OK|X_OK) = -1 ENOENT (No such file or directory)',
    r'[1] connect(5, {AF_UNIX, "\x00nobody"}, 9) = -1 ECONNREFUSED (Connection refused)',
    '[1] rt_sigprocmask(SIG_BLOCK, [SIGUSR1 SIGTERM], [], 8) = 0',
    '[1] access(0x8, 0x7000) = -1 EINVAL (Invalid argument)',
    '[1] wait4(2, {exited 7}, 0, NULL) = 2',
    '[2] exit_group(7) = ?',
    '[1] --- SIGUSR2, code 0, from 1 ---',
])
def test_shows_the_call(trace: list[str], expected: str) -> None:
    assert expected in trace


@pytest.mark.parametrize("pattern", [
    r'\[1\] mmap\(NULL, \d+, PROT_READ\|PROT_WRITE, MAP_PRIVATE\|MAP_ANONYMOUS, -1, 0\) = 0x[0-9a-f]+',
    r'\[1\] syscall_1000\(0x1, 0x2, 0x3, 0x4, 0x5, \w+\) = -1 ENOSYS \(Function not implemented\)',
    r'\[2\] execve\("/bin/sh", \["sh", "-c", "sleep 0.5; exit 7"\], 0x\w+\) = 0',
    r'\[1\] wait4\(2, 0x\w+, 0, NULL\) \.\.\.',
])
def test_shows_a_call_like(trace: list[str], pattern: str) -> None:
    assert any(re.fullmatch(pattern, line) for line in trace)


def test_each_line_is_one_printable_event(trace: list[str]) -> None:
    for line in trace:
        assert re.fullmatch(r"\[\d+\] (\w+\([ -~]*\) (= [ -~]+|\.\.\.)|--- SIG[ -~]+ ---)", line)
        assert not line.startswith("[1] forged")


def test_hides_the_environment(trace: list[str]) -> None:
    assert not any("secret" in line for line in trace)


def test_goes_to_the_log_file(glacis: Runtime, make_bundle: Callable[..., Bundle], scratch: Path) -> None:
    log = scratch / "log"
    result = glacis.with_options("--strace", "--log", str(log)).run(make_bundle("echo", "hello"))
    assert (result.status, result.stdout, result.stderr) == (0, "hello\n", "")
    assert '[1] write(1, "hello\\n", 6) = 6\n' in log.read_text()
