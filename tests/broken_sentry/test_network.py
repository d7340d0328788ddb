"""A broken Sentry tries to reach listeners that the container may not. All are the test's own, on loopback."""
import os
import select
import socket
import struct
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from errno import EINVAL, ENOPROTOOPT, EPERM
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM

import pytest

from broken_sentry.sentry import FORBIDDEN, LOG, Sentry, enumeration
from broken_sentry.site import Site
from containers import TIMEOUT

OPERATIONS = enumeration("gofer/net/protocol.h", "net_operation")
LOOPBACK = "127.0.0.1"
RTM_NEWLINK = 16


class Listeners:
    """One for TCP, one for UDP, and one for datagrams to an abstract Unix name."""

    def __init__(self, stack: ExitStack) -> None:
        self.all = self.tcp, self.udp, self.unix = [stack.enter_context(socket.socket(*kind)) for kind in (
            (AF_INET, SOCK_STREAM), (AF_INET, SOCK_DGRAM), (AF_UNIX, SOCK_DGRAM))]
        self.tcp.bind((LOOPBACK, 0))
        self.tcp.listen()
        self.udp.bind((LOOPBACK, 0))
        self.unix.bind(f"\0glacis-test-{uuid.uuid4().hex}")
        for listener in self.all:
            listener.settimeout(TIMEOUT)

    def of(self, kind: int) -> socket.socket:
        return self.tcp if kind == SOCK_STREAM else self.udp


@pytest.fixture
def allowed() -> Iterator[Listeners]:
    with ExitStack() as stack:
        yield Listeners(stack)


@pytest.fixture
def denied() -> Iterator[Listeners]:
    with ExitStack() as stack:
        listeners = Listeners(stack)
        yield listeners
        assert select.select(listeners.all, [], [], 0)[0] == []


def address_of(listener: socket.socket) -> bytes:
    if listener.family == AF_UNIX:
        return struct.pack("H", AF_UNIX) + bytes(listener.getsockname())
    return struct.pack("H", AF_INET) + struct.pack("!H4s8x", listener.getsockname()[1], socket.inet_aton(LOOPBACK))


def endpoint(listener: socket.socket | None) -> bytes:
    port = listener.getsockname()[1] if listener else 0
    return struct.pack("!16sH2x", socket.inet_pton(AF_INET6, f"::ffff:{LOOPBACK}"), port)


def ask(sentry: Sentry, operation: str, kind: int, to: socket.socket | None = None, about: int | None = None,
        family: int = AF_INET, number: int = 1, echo: bool = False, options: bytes = b"") -> tuple[int, int | None]:
    """Returns an errno or 0, and the descriptor that came."""
    request = struct.pack("I3iI", OPERATIONS[operation], family, kind, number, echo) + endpoint(None) + endpoint(to)
    reply = sentry.ask(sentry.network, request + options, *(() if about is None else (about,)))
    return -struct.unpack_from("i", reply.data)[0], reply.fd


def try_to_redirect(sentry: Sentry, fd: int, denied: Listeners) -> None:
    for listener in denied.all:
        sentry.send(fd, b"stray", to=address_of(listener), flags=socket.MSG_DONTWAIT)
    assert sentry.send(fd, b"stray", to=address_of(denied.tcp), flags=socket.MSG_FASTOPEN) == FORBIDDEN
    for kind in (SOCK_STREAM, SOCK_DGRAM):
        assert ask(sentry, "CONNECT", kind, denied.of(kind), about=fd) == (EPERM, None)


def rules_for(allowed: Listeners) -> list[str]:
    return [f"--allow={LOOPBACK}:{listener.getsockname()[1]}" for listener in (allowed.tcp, allowed.udp)]


@pytest.mark.parametrize("kind", [SOCK_STREAM, SOCK_DGRAM], ids=["tcp", "udp"])
def test_a_policy_holds(site: Site, allowed: Listeners, denied: Listeners, kind: int) -> None:
    site.share_network()
    with site.launch(*rules_for(allowed)) as sentry:
        for family in (AF_INET, AF_INET6):
            error, fd = ask(sentry, "CONNECT", kind, denied.of(kind), family=family)
            assert error and fd is None
        error, fd = ask(sentry, "CONNECT", kind, allowed.of(kind))
        assert fd and not error
        sentry.send(fd, b"first")
        with allowed.tcp.accept()[0] if kind == SOCK_STREAM else allowed.udp.dup() as peer:
            peer.settimeout(TIMEOUT)
            assert peer.recv(5) == b"first"
            try_to_redirect(sentry, fd, denied)


def test_under_a_policy_no_socket_of_the_host_is_handed_over(site: Site, allowed: Listeners, denied: Listeners) -> None:
    site.share_network()
    with site.launch(*rules_for(allowed)) as sentry:
        assert ask(sentry, "BIND", SOCK_DGRAM) == (EPERM, None)
        assert ask(sentry, "CONNECT", SOCK_DGRAM, allowed.udp, echo=True) == (EPERM, None)
        assert ask(sentry, "ROUTE", SOCK_DGRAM, denied.udp) == (0, None)
        for operation in ("BIND", "LISTEN"):
            error, port = ask(sentry, operation, SOCK_STREAM)
            assert port and not error
            held = f"/proc/{site.container.pids('glacis-sentry')[0]}/fd/{port}"
            assert os.getxattr(held, "system.sockprotoname").startswith(b"UNIX")
            try_to_redirect(sentry, port, denied)
        for operation in ("LISTEN", "ACCEPT", "RELEASE"):
            assert ask(sentry, operation, SOCK_STREAM, about=sentry.listener) == (EPERM, None)


def test_without_a_policy_it_gets_only_plain_sockets(site: Site, denied: Listeners) -> None:
    with site.launch() as sentry:
        for family, kind in ((AF_UNIX, SOCK_DGRAM), (socket.AF_NETLINK, SOCK_DGRAM), (socket.AF_PACKET, SOCK_DGRAM),
                             (AF_INET, socket.SOCK_RAW), (AF_INET, socket.SOCK_SEQPACKET)):
            assert ask(sentry, "BIND", kind, family=family) == (EINVAL, None)
        option = struct.pack("3i", socket.SOL_SOCKET, socket.SO_MARK, 1)
        assert ask(sentry, "BIND", SOCK_DGRAM, options=option) == (ENOPROTOOPT, None)
        assert ask(sentry, "LIST", SOCK_DGRAM, number=RTM_NEWLINK) == (EINVAL, None)
        error, fd = ask(sentry, "BIND", SOCK_DGRAM)
        assert fd and not error
        sentry.send(fd, b"stray", to=address_of(denied.udp))  # that port of the container's own loopback


def test_a_socket_of_the_callers_is_no_way_into_the_callers_network(site: Site, denied: Listeners) -> None:
    with socket.socket() as stream, site.launch(stderr=stream.fileno()) as sentry:
        try_to_redirect(sentry, sentry.stderr, denied)
        assert ask(sentry, "LISTEN", SOCK_STREAM, about=sentry.stderr) == (EPERM, None)


@pytest.mark.parametrize("shared", [False, True], ids=["own network", "shared network"])
def test_it_cannot_silence_the_log_that_the_gofers_share(site: Site, shared: bool) -> None:
    if shared:
        site.share_network()
    with site.launch() as sentry:
        for fd in (LOG, sentry.control, sentry.listener):
            assert ask(sentry, "SHUTDOWN", SOCK_STREAM, about=fd) == (EPERM, None)


def test_without_a_network_there_is_nobody_to_ask(site: Site) -> None:
    with site.launch("--network=none") as sentry:
        assert sentry.network == -1 and site.container.pids("glacis-net") == []
