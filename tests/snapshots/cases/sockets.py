"""Sockets whose other end is in the sandbox too."""
import ctypes
import os
import select
import socket as s
import struct
from pathlib import Path
from select import POLLHUP, POLLIN, POLLPRI
from socket import AF_UNIX, SOCK_DGRAM, SOL_SOCKET, socket

from .across import Blocked, Steps, case, checked, eventfd, events_of, failure, libc, main, read_count

IP_RECVERR, SO_COOKIE = 11, 57
CALL_BYTES_MAX = 0x7ffff000
LOOPBACK = ("127.0.0.1", 0)
OWN_IDENTITY = struct.pack("3i", os.getpid(), 0, 0)


def listening(name: str, kind: int = s.SOCK_STREAM) -> socket:
    listener = socket(AF_UNIX, kind)
    listener.bind(name)
    listener.listen()
    return listener


def connected(name: str, kind: int = s.SOCK_STREAM) -> socket:
    client = socket(AF_UNIX, kind)
    client.connect(name)
    return client


def tcp_pair() -> tuple[socket, socket]:
    with s.create_server(LOOPBACK) as listener:
        return s.create_connection(listener.getsockname()), listener.accept()[0]


def udp(address: tuple[str, int] = LOOPBACK) -> socket:
    bound = socket(type=SOCK_DGRAM)
    bound.setsockopt(SOL_SOCKET, s.SO_REUSEADDR, 1)
    bound.bind(address)
    return bound


def fill(sender: socket) -> int:
    total = 0
    try:
        while True:
            total += sender.send(bytes(4096), s.MSG_DONTWAIT)
    except BlockingIOError:
        return total


@case
def names_lead_to_their_listeners_and_backlogs_keep_their_order() -> Steps:
    names = ["/tmp/listener", "/mnt/listener", "\0abstract"]
    listeners = [listening(name, s.SOCK_SEQPACKET) for name in names]
    os.chown("/mnt/listener", 7, 8)
    os.chmod("/mnt/listener", 0o640)
    for name in names:
        connected(name, s.SOCK_SEQPACKET).send(b"gone")
    clients = [connected(name, s.SOCK_SEQPACKET) for name in names]
    yield
    assert os.stat("/mnt/listener")[4:6] == (7, 8) and os.stat("/mnt/listener").st_mode & 0o777 == 0o640
    for name, listener, client in zip(names, listeners, clients):
        assert failure(socket(AF_UNIX, s.SOCK_SEQPACKET).bind, name) == "EADDRINUSE"
        client.send(b"old")
        connected(name, s.SOCK_SEQPACKET).send(b"new")
        accepted = [listener.accept()[0] for _ in range(3)]
        assert [connection.recv(9) for connection in accepted] == [b"gone", b"old", b"new"]
        assert events_of(accepted[0]) & POLLHUP and client.getpeername() == listener.getsockname()
        assert client.getsockopt(SOL_SOCKET, s.SO_PEERCRED, 12) == OWN_IDENTITY


@case
def a_name_that_was_removed_or_moved_stays_so() -> Steps:
    listeners = [listening(name) for name in ("/tmp/removed", "/mnt/removed", "/mnt/before")]
    os.unlink("/tmp/removed")
    os.unlink("/mnt/removed")
    os.rename("/mnt/before", "/mnt/after")
    yield
    assert not any(os.path.exists(listener.getsockname()) for listener in listeners)
    assert connected("/mnt/after").getpeername() == "/mnt/before"


@case
def datagrams_keep_their_senders() -> Steps:
    receiver, sender = socket(AF_UNIX, SOCK_DGRAM), socket(AF_UNIX, SOCK_DGRAM)
    receiver.setsockopt(SOL_SOCKET, s.SO_PASSCRED, 1)
    receiver.bind("/tmp/datagrams")
    sender.bind("")
    sender.connect("/tmp/datagrams")
    sender.send(b"")
    sender.sendmsg([b"signed"], [(SOL_SOCKET, s.SCM_CREDENTIALS, claim := struct.pack("3i", os.getpid(), 5, 6))])
    yield
    sender.send(b"new")
    assert [receiver.recvmsg(9, 99) for _ in range(3)] == [
        (text, [(SOL_SOCKET, s.SCM_CREDENTIALS, identity)], 0, sender.getsockname())
        for text, identity in ((b"", OWN_IDENTITY), (b"signed", claim), (b"new", OWN_IDENTITY))]


@case
def descriptors_in_flight_arrive_even_from_a_long_chain() -> Steps:
    held = eventfd(42)
    for _ in range(2000):
        sender, receiver = s.socketpair()
        s.send_fds(sender, [b"x"], [held])
        os.close(held)
        held = receiver.detach()
    yield
    for _ in range(2000):
        with socket(fileno=held) as receiver:
            held, = s.recv_fds(receiver, 1, 1)[1]
    assert read_count(held) == 42


@case
def a_cycle_is_collected_once_nothing_leads_to_it() -> Steps:
    reader, writer = os.pipe()
    first, second = s.socketpair()
    s.send_fds(first, [b"x"], [first.fileno(), writer])
    s.send_fds(second, [b"x"], [second.fileno()])
    os.close(writer)
    first.close()
    yield
    assert not events_of(reader)
    second.close()
    socket(AF_UNIX).close()
    assert select.select([reader], [], [], 5)[0]


@case
def a_send_that_is_half_done_passes_its_descriptor_once() -> Steps:
    sender, receiver = s.socketpair()
    data = os.urandom(600_000)
    call = Blocked(s.send_fds, sender, [data], [eventfd(1)])
    yield
    received, passed = b"", 0
    while len(received) < len(data):
        piece, fds, _, _ = s.recv_fds(receiver, len(data), 9)
        received, passed = received + piece, passed + len(fds)
    assert (received, passed, call.result()) == (data, 1, len(data))


@case
def a_receive_that_waits_for_all_keeps_its_start() -> Steps:
    sender, receiver = s.socketpair()
    receiver.setsockopt(SOL_SOCKET, s.SO_PASSCRED, 1)
    receiver.setsockopt(SOL_SOCKET, s.SO_RCVTIMEO, struct.pack("2q", 600, 0))
    sender.send(b"first ")
    call = Blocked(receiver.recvmsg, 10, 99, s.MSG_WAITALL)
    yield
    sender.send(b"half and more")
    assert call.result()[:2] == (b"first half", [(SOL_SOCKET, s.SCM_CREDENTIALS, OWN_IDENTITY)])


@case
def a_batch_of_messages_goes_on_from_where_it_was() -> Steps:
    sender, receiver = s.socketpair(type=SOCK_DGRAM)
    texts = [ctypes.create_string_buffer(9) for _ in range(3)]
    vectors = [(ctypes.c_size_t * 2)(ctypes.addressof(text), 9) for text in texts]
    batch = b"".join(struct.pack("16xQQ32x", ctypes.addressof(vector), 1) for vector in vectors)
    sender.send(b"one")
    call = Blocked(lambda: checked(libc.recvmmsg(receiver.fileno(), ctypes.create_string_buffer(batch), 3, 0, None)))
    yield
    sender.send(b"two")
    sender.send(b"three")
    assert call.result() == 3 and [text.value for text in texts] == [b"one", b"two", b"three"]


@case
def sendfile_is_not_cut_short() -> Steps:
    sender, receiver = s.socketpair()
    Path("/tmp/sent").write_bytes(data := os.urandom(600_000))
    call = Blocked(os.sendfile, sender.fileno(), os.open("/tmp/sent", os.O_RDONLY), 0, len(data))
    yield
    assert receiver.makefile("rb").read(len(data)) == data and call.result() == len(data)


@case
def sendfile_moves_no_more_than_one_call_may() -> Steps:
    sender, receiver = s.socketpair()
    os.ftruncate(sparse := os.open("/tmp/sparse", os.O_RDWR | os.O_CREAT), 1 << 32)
    call = Blocked(os.sendfile, sender.fileno(), sparse, 0, 1 << 32)
    yield
    left, room = CALL_BYTES_MAX, bytearray(1 << 20)
    while left:
        left -= receiver.recv_into(room, min(left, len(room)))
    assert call.result() == CALL_BYTES_MAX


@case
def a_full_socket_tells_epoll_when_it_has_room() -> Steps:
    sender, receiver = s.socketpair()
    size = fill(sender)
    epoll = select.epoll()
    epoll.register(sender, select.EPOLLOUT | select.EPOLLET)
    yield
    assert len(receiver.recv(size, s.MSG_WAITALL)) == size
    assert epoll.poll(0) == [(sender.fileno(), select.EPOLLOUT)]


@case
def tcp_keeps_its_data_its_mark_and_its_options() -> Steps:
    client, server = tcp_pair()
    options = [(s.IPPROTO_TCP, s.TCP_NODELAY), (s.IPPROTO_TCP, s.TCP_KEEPIDLE), (s.IPPROTO_IP, s.IP_TTL),
               (SOL_SOCKET, s.SO_SNDBUF), (SOL_SOCKET, s.SO_PRIORITY)]
    for level, name in options:
        client.setsockopt(level, name, 9)
    client.setsockopt(SOL_SOCKET, s.SO_LINGER, struct.pack("2i", 1, 3))
    options += [(SOL_SOCKET, s.SO_LINGER), (SOL_SOCKET, SO_COOKIE)]
    values = [client.getsockopt(level, name, 8) for level, name in options]
    client.send(b"before!", s.MSG_OOB)
    client.send(b"after")
    client.shutdown(s.SHUT_WR)
    assert server.recv(2) == b"be"
    yield
    assert [client.getsockopt(level, name, 8) for level, name in options] == values
    assert client.getsockname() == server.getpeername() and events_of(server) & POLLPRI
    assert [server.recv(9, flags) for flags in (s.MSG_OOB, 0, 0, 0)] == [b"!", b"fore", b"after", b""]
    server.send(b"answer")
    assert client.recv(9) == b"answer"


@case
def a_reset_that_was_not_seen_yet_is_reported() -> Steps:
    client, server = tcp_pair()
    client.send(b"unread")
    server.close()
    yield
    assert failure(client.recv, 1) == "ECONNRESET"


@case
def a_connect_goes_on_waiting_for_a_full_backlog() -> Steps:
    listener = s.create_server(("::1", 0), family=s.AF_INET6, backlog=0)
    first = s.create_connection(listener.getsockname()[:2])
    second = Blocked(s.create_connection, listener.getsockname()[:2])
    idle = s.create_server(LOOPBACK)
    acceptor = Blocked(idle.accept)
    yield
    assert listener.accept()[1] == first.getsockname()
    assert listener.accept()[1] == second.result().getsockname()
    assert s.create_connection(idle.getsockname()).getsockname() == acceptor.result()[1]


@case
def udp_keeps_what_came_what_is_corked_and_who_gets_it() -> Steps:
    newer = socket(type=SOCK_DGRAM)  # its descriptor is the lower
    older = udp()
    newer.setsockopt(SOL_SOCKET, s.SO_REUSEADDR, 1)
    newer.bind(older.getsockname())
    sender = udp()
    sender.sendto(b"whole", newer.getsockname())
    sender.sendto(b"cor", s.MSG_MORE, newer.getsockname())
    yield
    sender.sendto(b"ked", newer.getsockname())
    assert not events_of(older) & POLLIN
    assert [newer.recvfrom(9) for _ in range(2)] == [(text, sender.getsockname()) for text in (b"whole", b"corked")]


@case
def udp_keeps_its_refusals() -> Steps:
    sender = udp()
    sender.setsockopt(s.IPPROTO_IP, IP_RECVERR, 1)
    sender.connect(("127.0.0.1", 9))
    sender.send(b"refused")
    assert select.select([sender], [], [], 5)[0]
    yield
    assert sender.getpeername() == sender.recvmsg(9, 99, s.MSG_ERRQUEUE)[3] == ("127.0.0.1", 9)


@case
def netlink_keeps_its_port_and_its_answer() -> Steps:
    def ask(sequence: int) -> None:
        route.send(struct.pack("IHHII4xi8x", 32, get_link, request, sequence, 0, 1))

    get_link, request = 18, 1
    route = socket(s.AF_NETLINK, s.SOCK_RAW)
    route.bind((1234, 1))
    ask(1)
    yield
    assert route.getsockname() == (1234, 1)
    assert failure(socket(s.AF_NETLINK, s.SOCK_RAW).bind, (1234, 0)) == "EADDRINUSE"
    ask(2)
    assert [struct.unpack_from("8xII", route.recv(9999)) for _ in range(2)] == [(1, 1234), (2, 1234)]


main()
