"""A guest's inotify watches on a volume hear of what the host does there."""
import os
import signal
from collections.abc import Callable

from containers import TIMEOUT, container_of
from conversation import Ask, conversation
from rig.bundle import Bundle
from rig.runtime import Runtime

MODIFY, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE, DELETE_SELF = 0x2, 0x8, 0x40, 0x80, 0x100, 0x200, 0x400
IGNORED = 0x8000


def watch(ask: Ask, path: str, mask: int) -> None:
    ask("(fd := (libc := __import__('ctypes').CDLL(None)).inotify_init())")
    assert ask(f"libc.inotify_add_watch(fd, b'{path}', {mask})") == "1"


def expect(ask: Ask, mask: int, name: str = "") -> None:
    """Waits for one event, whose name is short."""
    event = f"(event := os.read(fd, {32 if name else 16}))"
    assert ask(f"int.from_bytes({event}[4:8], 'little'), event[16:].rstrip(bytes(1)).decode()") == str((mask, name))


def test_a_directory(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    with conversation(glacis, bundle) as ask:
        watch(ask, ".", CREATE | CLOSE_WRITE | MOVED_FROM | MOVED_TO | DELETE)
        (bundle.volume / "new").write_text("text")
        (bundle.volume / "new").rename(bundle.volume / "moved")
        ask("os.unlink('moved')")
        (bundle.volume / "last").touch()
        expect(ask, CREATE, "new")
        expect(ask, CLOSE_WRITE, "new")
        expect(ask, MOVED_FROM, "new")
        expect(ask, MOVED_TO, "moved")
        expect(ask, DELETE, "moved")
        expect(ask, CREATE, "last")


def test_a_file(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    log = bundle.volume / "log"
    log.touch()
    with conversation(glacis, bundle) as ask:
        ask("read('log')")
        watch(ask, "log", MODIFY | DELETE_SELF)
        with log.open("a") as stream:
            stream.write("line")
        expect(ask, MODIFY)
        assert ask("read('log')") == "line"
        log.unlink()
        expect(ask, DELETE_SELF)
        expect(ask, IGNORED)


def test_a_backlog_of_removals_comes_whole_and_in_order(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    count = 4000
    bundle = make_bundle("python3", "-c", f"""
import ctypes, os, struct
libc = ctypes.CDLL(None)
fd = libc.inotify_init()
watches = [libc.inotify_add_watch(fd, b"/mnt/%d" % i, {DELETE_SELF}) for i in range({count})]
print("ready", flush=True)
events = [struct.unpack("iI8x", os.read(fd, 16)) for _ in range(2 * {count})]
print([watch for watch, mask in events if mask == {DELETE_SELF}] == watches)
""")
    files = [bundle.volume / str(i) for i in range(count)]
    for file in files:
        file.touch()
    with container_of(glacis, bundle) as container, container.start_attached() as client:
        [sentry] = container.pids("glacis-sentry")
        os.kill(sentry, signal.SIGSTOP)
        for file in files:
            file.unlink()
        os.kill(sentry, signal.SIGCONT)
        assert client.communicate(timeout=TIMEOUT)[0] == b"True\n"


def test_a_write_brings_back_no_mode_that_the_host_revoked(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    file = bundle.volume / "program"
    file.touch()
    file.chmod(0o6777)
    with conversation(glacis, bundle) as ask:
        ask("(fd := os.open('program', os.O_WRONLY))")
        file.chmod(0o600)
        assert ask("os.write(fd, b'a')") == "1"
    assert file.stat().st_mode & 0o7777 == 0o600
