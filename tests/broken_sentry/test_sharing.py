"""A broken Sentry misuses the Unix sockets and FIFOs that it shares with processes outside."""
import os
import select
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EBADF, ECONNREFUSED, EINVAL, ENFILE, EOPNOTSUPP, EROFS
from pathlib import Path

import pytest

from broken_sentry.gofer import NONE, Gofer, Reply, entry, target, u32
from broken_sentry.site import READ_ONLY, VOLUME, Site
from containers import TIMEOUT, status_of

ROOT_IDS = bytes(8)


@contextmanager
def listening(folder: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        listener.settimeout(TIMEOUT)
        yield listener
        assert select.select([listener], [], [], 0)[0] == []


def connect(gofer: Gofer, handle: int) -> Reply:
    return gofer.ask("CONNECT", target(handle), ROOT_IDS, u32(socket.SOCK_STREAM))


def bind(gofer: Gofer, directory: int, name: str) -> Reply:
    return gofer.ask("BIND", entry(directory, name), struct.pack("4I", 0o777, 0, 0, NONE), u32(socket.SOCK_STREAM))


def open_fifo(gofer: Gofer, handle: int, waits: bool = False) -> Reply:
    return gofer.ask("OPEN_FIFO", struct.pack("=QIB", handle, os.O_RDWR, waits))


@pytest.mark.parametrize("option", ["--volume-ipc=private", "--allow=127.0.0.1:1"])
def test_what_is_private_stays_so(site: Site, option: str) -> None:
    os.mkfifo(site.volume / "fifo")
    with listening(site.volume), site.launch(option) as sentry:
        gofer = Gofer(sentry, site)
        volume = gofer.attach(VOLUME)
        replies = (connect(gofer, gofer.hold(volume, site.volume / "socket")), bind(gofer, volume, "new"),
                   open_fifo(gofer, gofer.hold(volume, site.volume / "fifo")))
        assert {reply.error for reply in replies} == {EOPNOTSUPP}


def test_only_sockets_and_fifos_of_a_volume_are_reached(site: Site) -> None:
    (site.volume / "link").symlink_to(site.outside / "socket")
    with listening(site.outside), site.launch() as sentry:
        gofer = Gofer(sentry, site)
        volume = gofer.attach(VOLUME)
        link = gofer.hold(volume, site.volume / "link")
        assert connect(gofer, link).error == ECONNREFUSED
        for handle in (volume, link, gofer.hold(volume, site.volume / "file")):
            assert open_fifo(gofer, handle).error == EINVAL
        assert {bind(gofer, volume, name).error for name in ("", "../new", "/new")} == {EINVAL}
        assert bind(gofer, gofer.attach(READ_ONLY), "new").error == EROFS


def test_few_opens_of_a_fifo_wait(site: Site) -> None:
    """Each takes a thread of the Gofer's."""
    os.mkfifo(site.volume / "fifo")
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        fifo = gofer.hold(gofer.attach(VOLUME), site.volume / "fifo")
        assert [open_fifo(gofer, fifo, waits=True).error for _ in range(260)] == [0] * 256 + [ENFILE] * 4


def test_a_peer_gives_only_bytes(site: Site) -> None:
    with listening(site.volume) as listener, site.launch() as sentry:
        gofer = Gofer(sentry, site)
        connection = connect(gofer, gofer.hold(gofer.attach(VOLUME), site.volume / "socket")).handle(len(ROOT_IDS))
        with listener.accept()[0] as peer, (site.outside / "file").open() as secret:
            socket.send_fds(peer, [b"bytes"], [secret.fileno()])
            reply = gofer.ask("RECEIVE", struct.pack("Q", connection))
        assert reply.data.endswith(b"bytes") and reply.fd is None
        assert gofer.open(target(connection)).error == EBADF


def test_a_peer_is_not_shown_the_callers_groups(site: Site) -> None:
    with site.launch(prefix=("setpriv", "--groups=4242")):
        assert status_of(site.container.pids("glacis-gofer")[0])["Groups"] == ""
