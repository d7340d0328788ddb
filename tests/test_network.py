"""Sockets that leave the sandbox. Each test's traffic stays in two network namespaces of its own."""
import resource
from collections.abc import Callable, Iterator

import pytest

from containers import PRELUDE, assert_one_line, container_of, read_line, run
from rig.bundle import Bundle
from rig.network import CONTAINER_V4, CONTAINER_V6, WORLD_V4, WORLD_V6, Network, linked_networks
from rig.runtime import Result, Runtime

Guest = Callable[[str], Bundle]

# Port 7 echoes over TCP and UDP, 8 resets, and 9 says how its connection ended.
SERVERS = PRELUDE + """
def serve(port, handle):
    listener = create_server(("", port), family=AF_INET6, dualstack_ipv6=True, backlog=4096)
    def accept_all():
        while True:
            threading.Thread(target=handle, args=(listener.accept()[0],)).start()
    threading.Thread(target=accept_all).start()

def echo(connection):
    while data := connection.recv(1 << 16):
        connection.sendall(data)

def reset(connection):
    connection.recv(1)
    connection.setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("ii", 1, 0))

serve(7, echo)
serve(8, reset)
serve(9, lambda connection: print(failure(read_all, connection)))
datagrams = socket(AF_INET6, SOCK_DGRAM)
datagrams.bind(("", 7))
print("ready")
while True:
    datagrams.sendto(*datagrams.recvfrom(1 << 16))
"""


@pytest.fixture
def networks(glacis: Runtime) -> Iterator[tuple[Network, Network]]:
    with linked_networks() as pair:
        yield pair


@pytest.fixture
def inside(networks: tuple[Network, Network]) -> Network:
    return networks[0]


@pytest.fixture
def world(networks: tuple[Network, Network]) -> Network:
    return networks[1]


@pytest.fixture
def guest(inside: Network, make_bundle: Callable[..., Bundle]) -> Guest:
    return lambda program: inside.admit(make_bundle("python3", "-u", "-c", PRELUDE + program))


@pytest.mark.parametrize("own, server", [(CONTAINER_V4, WORLD_V4), (CONTAINER_V6, WORLD_V6)])
def test_a_client_moves_bulk_data_and_closes_by_halves(
        glacis: Runtime, guest: Guest, world: Network, own: str, server: str) -> None:
    with world.serving(SERVERS):
        assert glacis.run(guest(f"""
connection = create_connection(("{server}", 7))
print(connection.getsockname()[0], *connection.getpeername()[:2])
data = os.urandom(16 << 20)
threading.Thread(target=lambda: (connection.sendall(data), connection.shutdown(SHUT_WR))).start()
print(connection.recv(len(data) // 2, MSG_WAITALL) + read_all(connection) == data)
""")) == Result(0, f"{own} {server} 7\nTrue\n", "")


def test_failures_give_the_errnos_of_linux(glacis: Runtime, runc: Runtime, guest: Guest, world: Network) -> None:
    program = f"""
client = socket()
print(failure(client.connect, ("{WORLD_V4}", 1)), failure(client.connect, ("203.0.113.1", 7)))
client.connect(("{WORLD_V4}", 8))
client.send(b"x")
print(failure(client.recv, 1), failure(client.send, b"x"))

client = socket(type=SOCK_STREAM | SOCK_NONBLOCK)
print(failure(client.connect, ("{WORLD_V4}", 1)))
select.select([], [client], [])
print(errno.errorcode[client.getsockopt(SOL_SOCKET, SO_ERROR)], failure(socket().bind, ("{WORLD_V4}", 0)))

client = socket(type=SOCK_DGRAM)
client.connect(("{WORLD_V4}", 1))
client.send(b"x")
print(failure(client.recv, 1))
"""
    expected = Result(0, "ECONNREFUSED ENETUNREACH\nECONNRESET EPIPE\nEINPROGRESS\n"
                         "ECONNREFUSED EADDRNOTAVAIL\nECONNREFUSED\n", "")
    with world.serving(SERVERS):
        assert runc.run(guest(program)) == expected
        assert glacis.run(guest(program)) == expected


# It sends as many bytes as it is asked for. Once they have arrived, it resets at the next byte that it gets.
RESETTER = PRELUDE + """
import fcntl, termios
listener = create_server(("", 8))
print("ready")
while True:
    with listener.accept()[0] as connection:
        size, = struct.unpack("i", connection.recv(4))
        connection.sendall(bytes(size))
        while fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)) != bytes(4):
            pass
        connection.recv(1, MSG_PEEK)
        connection.setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("ii", 1, 0))
"""


@pytest.mark.parametrize("size", [5, 100_000], ids=["little", "more than the inbox holds"])
@pytest.mark.parametrize("meets_reset", [
    "0 < client.send(bytes(64 << 20)) < 64 << 20",
    "client.send(b'x') and ending.poll()[0][1] == select.POLLERR | select.POLLHUP"], ids=["send", "poll"])
def test_a_reset_is_noticed_at_once_and_read_after_the_bytes_before_it(
        glacis: Runtime, guest: Guest, world: Network, size: int, meets_reset: str) -> None:
    program = f"""
client = create_connection(("{WORLD_V4}", 8))
client.setsockopt(SOL_SOCKET, SO_RCVBUF, 32 << 10)
ending = select.poll()
ending.register(client, 0)
client.send(struct.pack("i", {size}))
print({meets_reset}, len(client.recv({size}, MSG_WAITALL)), failure(client.recv, 1), client.recv(1))
"""
    with world.serving(RESETTER):
        assert glacis.run(guest(program)) == Result(0, f"True {size} ECONNRESET b''\n", "")


def test_bytes_behind_an_urgent_one_arrive(glacis: Runtime, guest: Guest, world: Network) -> None:
    with world.serving(PRELUDE + """
listener = create_server(("", 7))
listener.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)
print("ready")
connection = listener.accept()[0]
while connection.recv(1):
    connection.send(b"abc!", MSG_OOB)
    connection.send(b"def")
"""):
        assert glacis.run(guest(f"""
client = create_connection(("{WORLD_V4}", 7))
replies = client.makefile("rb")
print({{client.send(b"x") and replies.read(6) for _ in range(1000)}})
""")) == Result(0, "{b'abcdef'}\n", "")


def test_a_full_connection_blocks_and_recovers(glacis: Runtime, guest: Guest, world: Network) -> None:
    with world.serving(SERVERS):
        assert glacis.run(guest(f"""
connection = create_connection(("{WORLD_V4}", 7))
connection.setblocking(False)
events = select.epoll()
events.register(connection, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
unsent = unread = 32 << 20
while unread:
    events.poll()
    try:
        while unsent:
            unsent -= connection.send(bytes(min(unsent, 1 << 20)))
    except BlockingIOError:
        pass
    try:
        while True:
            unread -= len(connection.recv(1 << 20))
    except BlockingIOError:
        pass
""")) == Result(0, "", "")


@pytest.mark.parametrize("options", [(), (f"--allow={WORLD_V4}",)], ids=["direct", "policy"])
@pytest.mark.parametrize("linger, ending", [(0, "None"), (1, "ECONNRESET")])
def test_the_peer_sees_how_a_connection_ends(
        glacis: Runtime, guest: Guest, world: Network, options: tuple[str, ...], linger: int, ending: str) -> None:
    with world.serving(SERVERS) as server:
        assert glacis.with_options(*options).run(guest(f"""
create_connection(("{WORLD_V4}", 9)).setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("ii", {linger}, 0))
""")) == Result(0, "", "")
        assert read_line(server.stdout) == f"{ending}\n"


def test_the_peer_of_an_upload_that_the_cap_cuts_sees_a_reset(glacis: Runtime, guest: Guest, world: Network) -> None:
    with world.serving(SERVERS) as server:
        assert glacis.with_options("--max-egress=4").run(guest(f"""
connection = create_connection(("{WORLD_V4}", 9))
connection.send(b"upload")
print(failure(connection.recv, 1))
""")).stdout == "ECONNRESET\n"
        assert read_line(server.stdout) == "ECONNRESET\n"


def test_datagrams_go_both_ways(glacis: Runtime, guest: Guest, world: Network) -> None:
    with world.serving(SERVERS):
        assert glacis.run(guest(f"""
for family, server in ((AF_INET, "{WORLD_V4}"), (AF_INET6, "{WORLD_V6}"), (AF_INET6, "::ffff:{WORLD_V4}")):
    client = socket(family, SOCK_DGRAM)
    client.sendto(b"unconnected", (server, 7))
    data, source = client.recvfrom(99)
    client.connect(source)
    client.send(b"")
    print(data, source[0] == server, client.recv(99), client.getsockname()[0])
""")) == Result(0, "".join(f"b'unconnected' True b'' {own}\n"
                           for own in (CONTAINER_V4, CONTAINER_V6, f"::ffff:{CONTAINER_V4}")), "")


def test_a_datagram_may_name_the_bound_address_as_its_source(glacis: Runtime, guest: Guest, world: Network) -> None:
    """DNS and QUIC servers send each reply with the IP_PKTINFO that its request came with."""
    with world.serving(SERVERS):
        assert glacis.run(guest(f"""
IP_PKTINFO = 8
for family, own, peer, option in ((AF_INET, "{CONTAINER_V4}", "{WORLD_V4}", (SOL_IP, IP_PKTINFO)),
                                  (AF_INET6, "{CONTAINER_V6}", "{WORLD_V6}", (IPPROTO_IPV6, IPV6_RECVPKTINFO))):
    udp = socket(family, SOCK_DGRAM)
    udp.setsockopt(*option, 1)
    udp.bind((own, 0))
    udp.sendto(b"request", (peer, 7))
    _, control, _, source = udp.recvmsg(99, 99)
    print(len(control), udp.sendmsg([b"reply"], control, 0, source), udp.recv(99))
""")) == Result(0, "1 5 b'reply'\n" * 2, "")


@pytest.mark.parametrize("options", [(), (f"--allow={WORLD_V4},{WORLD_V6}",)], ids=["direct", "policy"])
def test_a_wildcard_socket_may_name_the_container_as_a_datagrams_source(
        glacis: Runtime, runc: Runtime, guest: Guest, world: Network, options: tuple[str, ...]) -> None:
    program = f"""
IP_PKTINFO, index = 8, if_nametoindex("eth0")
v4 = lambda index, own: (SOL_IP, IP_PKTINFO, struct.pack("i4s4x", index, inet_aton(own)))
v6 = lambda index, own: (IPPROTO_IPV6, IPV6_PKTINFO, struct.pack("16si", inet_pton(AF_INET6, own), index))
for family, item, own, anyone, peer in ((AF_INET, v4, "{CONTAINER_V4}", "0.0.0.0", "{WORLD_V4}"),
                                        (AF_INET6, v6, "{CONTAINER_V6}", "::", "{WORLD_V6}")):
    udp = socket(family, SOCK_DGRAM)
    udp.bind(("", 0))
    for control in item(0, own), item(index, anyone), item(index, own):
        print(udp.sendmsg([b"reply"], [control], 0, (peer, 7)), udp.recv(99))
"""
    with world.serving(SERVERS):
        for runtime in runc, glacis.with_options(*options):
            assert runtime.run(guest(program)) == Result(0, "5 b'reply'\n" * 6, "")


ECHO_SOCKETS = """
def echo_socket(family):
    return socket(family, SOCK_DGRAM, IPPROTO_ICMP if family == AF_INET else IPPROTO_ICMPV6)
"""


def allow_echo_sockets(network: Network) -> None:
    assert network.python("open('/proc/sys/net/ipv4/ping_group_range', 'w').write('0 65534')") == Result(0, "", "")


@pytest.mark.parametrize("target", [WORLD_V4, WORLD_V6, "127.0.0.1", "::1"])
def test_echo_requests_are_answered(glacis: Runtime, runc: Runtime, guest: Guest, inside: Network, target: str) -> None:
    allow_echo_sockets(inside)
    family, request, reply = ("AF_INET6", 128, 129) if ":" in target else ("AF_INET", 8, 0)
    program = ECHO_SOCKETS + f"""
def ping(client, *address):
    (client.sendto if address else client.send)(struct.pack("!B5xH4s", {request}, 7, b"ping"), *address)
    data, source = client.recvfrom(99)
    kind, identifier, sequence, text = struct.unpack("!B3xHH4s", data)
    print(kind, identifier == client.getsockname()[1], sequence, text, *source[:2])

plain, bound, connected = (echo_socket({family}) for _ in range(3))
ping(plain, ("{target}", 0))
bound.bind(("", 5))
ping(bound, ("{target}", 0))
connected.connect(("{target}", 9))
ping(connected)
print(bound.getsockname()[1], failure(connected.send, bytes(8)), failure(plain.send, bytes([{request}] + [0] * 7)))
"""
    expected = Result(0, f"{reply} True 7 b'ping' {target} 0\n" * 3 + "5 EINVAL EDESTADDRREQ\n", "")
    assert runc.run(guest(program)) == expected
    assert glacis.run(guest(program)) == expected


def test_echo_sockets_need_the_leave_of_host_operator_and_container(
        glacis: Runtime, guest: Guest, inside: Network) -> None:
    def opening(*options: str, groups: str = "") -> str:
        bundle = guest(ECHO_SOCKETS + "print(*{failure(echo_socket, family) for family in (AF_INET, AF_INET6)})")
        if groups:
            bundle.config["linux"]["sysctl"] = {"net.ipv4.ping_group_range": groups}
        return glacis.with_options(*options).run(bundle).stdout.strip()

    assert opening() == "EACCES"
    allow_echo_sockets(inside)
    assert opening() == opening(groups="0 0") == "None"
    assert opening(groups="5 9") == opening("--network=none") == opening(f"--allow={WORLD_V4}") == "EACCES"


def test_a_new_namespace_takes_the_ping_groups_of_the_bundle(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle("python3", "-c", PRELUDE + ECHO_SOCKETS + "print(failure(echo_socket, AF_INET))")
    assert glacis.run(bundle) == Result(0, "EACCES\n", "")
    bundle.config["linux"]["sysctl"] = {"net.ipv4.ping_group_range": "0 2147483647"}
    assert glacis.run(bundle) == Result(0, "None\n", "")


def test_a_server_is_reached_from_everywhere(glacis: Runtime, guest: Guest, inside: Network, world: Network) -> None:
    server = guest("""
listener = create_server(("", 80), backlog=1)
datagrams = socket(type=SOCK_DGRAM)
datagrams.bind(("", 53))
print("ready")
while True:
    if select.select([listener, datagrams], [], [])[0] == [datagrams]:
        datagrams.sendto(b"answer", datagrams.recvfrom(99)[1])
        continue
    with listener.accept()[0] as connection:
        connection.sendall(f"{connection.getpeername()[0]} {connection.getsockname()}".encode())
""")
    with container_of(glacis, server) as container, container.start_attached():
        for network, source, target in ((world, WORLD_V4, CONTAINER_V4), (inside, "127.0.0.1", "127.0.0.1")):
            assert network.python(PRELUDE + f"""
client = socket(type=SOCK_DGRAM)
client.sendto(b"question", ("{target}", 53))
print(client.recv(99), {{read_all(create_connection(("{target}", 80))).decode() for _ in range(20)}})
""") == Result(0, f"""b'answer' {{"{source} ('{target}', 80)"}}\n""", "")


def test_loopback_is_shared_with_the_namespace(glacis: Runtime, guest: Guest, inside: Network) -> None:
    with inside.serving(SERVERS):
        assert glacis.run(guest("""
connection = create_connection(("127.0.0.1", 7))
connection.send(b"stream")
client = socket(type=SOCK_DGRAM)
client.connect(("127.0.0.1", 7))
client.send(b"datagram")
print(connection.recv(99), client.recv(99), failure(socket().bind, ("", 7)))
""")) == Result(0, "b'stream' b'datagram' EADDRINUSE\n", "")


def test_traffic_between_guests_stays_in_the_sentry(glacis: Runtime, guest: Guest, inside: Network) -> None:
    assert glacis.run(guest("""
listener = create_server(("", 80))
create_connection(("127.0.0.1", 80)).send(b"hidden")
print(listener.accept()[0].recv(99))
""")) == Result(0, "b'hidden'\n", "")
    devices = inside.python("print(open('/proc/net/dev').read())").stdout
    assert devices.partition("lo:")[2].split()[0] == "0"


def test_network_none_has_only_its_own_loopback(glacis: Runtime, guest: Guest, inside: Network) -> None:
    with inside.serving(SERVERS):
        assert glacis.with_options("--network=none").run(guest(f"""
print(failure(socket().connect, ("{WORLD_V4}", 7)), failure(socket().connect, ("127.0.0.1", 7)))
print(failure(socket(type=SOCK_DGRAM).sendto, b"x", ("{WORLD_V4}", 7)), if_nameindex())
create_server(("127.0.0.1", 7))
""")) == Result(0, "ENETUNREACH ECONNREFUSED\nENETUNREACH [(1, 'lo')]\n", "")


def test_an_unknown_network_is_refused(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    assert_one_line(glacis.with_options("--network=all").run(make_bundle("true")), "--network", "all")


DESCRIBE = """
print(if_nameindex())
for name in sorted(os.listdir("/sys/class/net")):
    print(name, [open(f"/sys/class/net/{name}/{field}").read() for field in ("address", "flags", "mtu", "operstate")])
    print([fcntl.ioctl(socket(), request, struct.pack("40s", name.encode())) for request in IOCTLS])
print([line.split() for line in open("/proc/net/route")], sorted(open("/proc/net/if_inet6")))
print([line.split()[0] for line in open("/proc/net/dev")])
"""


@pytest.mark.parametrize("own_namespace", [False, True])
def test_a_guest_sees_the_interfaces_that_it_would_under_runc(
        glacis: Runtime, runc: Runtime, make_bundle: Callable[..., Bundle], inside: Network,
        own_namespace: bool) -> None:
    """Without a network, the Sentry itself describes what runc's new namespace would have."""
    inside.configure(f"route add default via {WORLD_V4}")
    ioctls = "import fcntl; IOCTLS = 0x8913, 0x8915, 0x891b, 0x8921, 0x8927, 0x8933  # SIOCGIFFLAGS and its kin"
    node = "console.log(require('os').networkInterfaces())"
    for argv in (("python3", "-c", PRELUDE + ioctls + DESCRIBE), ("node", "-e", node)):
        bundle = make_bundle(*argv) if own_namespace else inside.admit(make_bundle(*argv))
        expected = runc.run(bundle)
        assert (expected.status, expected.stderr) == (0, "")
        assert (glacis.with_options("--network=none") if own_namespace else glacis).run(bundle) == expected


def test_ten_thousand_connections_stay_open(glacis: Runtime, guest: Guest, world: Network) -> None:
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 16384:
        pytest.skip("the host allows too few descriptors")
    with world.serving(PRELUDE + """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (16384, 16384))
listener = create_server(("", 7), backlog=4096)
print("ready")
for connection in [listener.accept()[0] for _ in range(10000)]:
    connection.send(b"x")
"""):
        assert glacis.run(guest(f"""
connections = [socket() for _ in range(10000)]
for connection in connections:
    connection.connect(("{WORLD_V4}", 7))
print({{connection.recv(1) for connection in connections}})
""")) == Result(0, "{b'x'}\n", "")


def test_relays_last_as_long_as_the_descriptors_of_the_host(glacis: Runtime, guest: Guest, world: Network) -> None:
    """Each takes two, so 10,000 connections fit only if the host allows over 20,000."""
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 16384:
        pytest.skip("the host allows too few descriptors")
    least = min(10000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 2 - 50)
    with world.serving(PRELUDE + """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (16384, 16384))
listener = create_server(("", 7), backlog=4096)
print("ready")
held = list(iter(listener.accept, None))
"""):
        assert glacis.with_options(f"--allow={WORLD_V4}").run(guest(f"""
connections = [socket() for _ in range(10000)]
errors = [failure(connection.connect, ("{WORLD_V4}", 7)) for connection in connections]
print(set(errors[:{least}]), set(errors) - {{None, "ENFILE"}})
""")) == Result(0, "{None} set()\n", "")


def test_node_serves_the_world_and_git_clones_from_it(
        glacis: Runtime, make_bundle: Callable[..., Bundle], inside: Network, world: Network) -> None:
    """One sandbox serves a repository over HTTP in the world's namespace, and another clones it."""
    server = world.admit(make_bundle("sh", "-ec", """
cd /tmp; git init -q; seq 200000 >numbers; git add numbers
git -c user.name=a -c user.email=a@example.org commit -qm numbers; git update-server-info
exec node -e '
require("http").createServer((request, response) =>
    require("fs").createReadStream(".git" + request.url.split("?")[0])
        .on("error", () => response.writeHead(404).end()).pipe(response)
).listen(80, () => console.log("ready"))'"""))
    client = inside.admit(make_bundle("sh", "-c", f"git clone -q http://{WORLD_V4}/ /tmp/c && tail -1 /tmp/c/numbers"))
    with container_of(glacis, server) as container, container.start_attached():
        assert glacis.run(client) == Result(0, "200000\n", "")


def test_datagrams_wait_for_a_slow_link(glacis: Runtime, guest: Guest, inside: Network) -> None:
    """The host takes a small one before it reports room, which must not cost the waiter its wake-up."""
    if run(*inside.argv(*"tc qdisc add dev eth0 root tbf rate 2mbit burst 4k limit 4m".split())).status:
        pytest.skip("the host cannot slow a link")
    inside.configure(f"neighbour add {WORLD_V4} lladdr 02:00:00:00:00:02 dev eth0")
    assert glacis.run(guest(f"""
import select, time
udp = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK)
udp.connect(("{WORLD_V4}", 9))
print(failure(lambda: [udp.send(bytes(1400)) for _ in range(100000)]))
waiter = select.epoll()
waiter.register(udp, select.EPOLLOUT)
time.sleep(0.05)
print(udp.send(b"a"), len(waiter.poll(10)))
""")) == Result(0, "EAGAIN\n1 1\n", "")
