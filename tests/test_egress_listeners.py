"""A guest's listeners under egress control. Each test's traffic stays in two network namespaces of its own."""
import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import pytest

from containers import PRELUDE, Container, container_of
from rig.bundle import Bundle
from rig.network import CONTAINER_V4, CONTAINER_V6, WORLD_V4, WORLD_V6, Network, linked_networks
from rig.runtime import Result, Runtime

Networks = tuple[Network, Network]
Serve = Callable[[str, str], AbstractContextManager[Container]]

# It tells each client the two ends of its connection.
NAMING_SERVER = """
def serve(listener):
    while True:
        connection, peer = listener.accept()
        with connection:
            connection.sendall(repr((peer[:2], connection.getsockname()[:2])).encode())

for listener in (create_server(("", 80), backlog=1), create_server(("", 80), family=AF_INET6),
                 create_server(("127.0.0.1", 81)), create_server(("", 82), family=AF_INET6, dualstack_ipv6=True)):
    threading.Thread(target=serve, args=(listener,)).start()
print("ready")
"""


@pytest.fixture
def networks(glacis: Runtime) -> Iterator[Networks]:
    with linked_networks() as pair:
        yield pair


@pytest.fixture
def serve(glacis: Runtime, make_bundle: Callable[..., Bundle], networks: Networks) -> Serve:
    @contextmanager
    def serving(flag: str, program: str) -> Iterator[Container]:
        bundle = networks[0].admit(make_bundle("python3", "-u", "-c", PRELUDE + program))
        with container_of(glacis.with_options(flag), bundle) as container, container.start_attached():
            yield container
    return serving


def assert_prints(network: Network, program: str, expected: str) -> None:
    assert network.python(PRELUDE + program) == Result(0, expected + "\n", "")


@pytest.mark.parametrize("flag", ["--allow=a.test", "--max-egress=1M", "--audit-log={}/audit"])
def test_a_listener_is_reached_and_knows_its_peer(serve: Serve, networks: Networks, scratch: Path, flag: str) -> None:
    inside, world = networks
    check = """
def names_are_true(*target):
    client = create_connection(target)
    return read_all(client).decode().replace("::ffff:", "") == repr((client.getsockname()[:2], target))
"""
    with serve(flag.format(scratch), NAMING_SERVER):
        assert_prints(world, check + f"""
print({{names_are_true(address, port) for address in ("{CONTAINER_V4}", "{CONTAINER_V6}") for port in (80, 82) * 200}},
      failure(create_connection, ("{CONTAINER_V4}", 81)))
""", "{True} ECONNREFUSED")
        assert_prints(inside, check + 'print(names_are_true("127.0.0.1", 81), names_are_true("::1", 80))', "True True")


def test_a_closed_port_is_free_at_once_and_a_taken_one_is_not(serve: Serve, networks: Networks) -> None:
    inside, world = networks
    with inside.serving(PRELUDE + "held = create_server(('', 7)); print('ready'); input()"):
        with serve(f"--allow={WORLD_V4}:7", """
assert failure(socket().bind, ("", 7)) == "EADDRINUSE"
for _ in range(500):
    create_server(("", 81)).close()
listener = create_server(("", 80))
print("ready")
for reply in b"first", b"second":
    with listener.accept()[0] as connection:
        listener.close()
        listener = create_server(("", 80))
        connection.sendall(reply)
listener.accept()
"""):
            assert_prints(world, f"""
print(*(read_all(create_connection(("{CONTAINER_V4}", 80))) for _ in range(2)),
      failure(create_connection, ("{CONTAINER_V4}", 81)))
""", "b'first' b'second' ECONNREFUSED")


def test_a_bound_socket_connects_only_where_it_is_allowed(
        glacis: Runtime, make_bundle: Callable[..., Bundle], networks: Networks) -> None:
    inside, world = networks
    bundle = inside.admit(make_bundle("python3", "-c", PRELUDE + f"""
for port in 7, 8:
    client = socket()
    client.bind(("", 0))
    print(failure(client.connect, ("{WORLD_V4}", port)))
listener = socket()
listener.listen()
create_connection(("127.0.0.1", listener.getsockname()[1])).send(b"inside")
print(listener.accept()[0].recv(9))
"""))
    with world.serving(PRELUDE + "held = create_server(('', 7)), create_server(('', 8)); print('ready'); input()"):
        assert glacis.with_options(f"--allow={WORLD_V4}:7").run(bundle).stdout == "None\nEACCES\nb'inside'\n"


def test_the_cap_counts_replies_and_not_requests(serve: Serve, networks: Networks) -> None:
    with serve("--max-egress=3M", """
listener = create_server(("", 80))
print("ready")
while True:
    with listener.accept()[0] as connection:
        failure(connection.sendall, read_all(connection))
"""):
        assert_prints(networks[1], f"""
def echoed():
    client = create_connection(("{CONTAINER_V4}", 80))
    client.sendall(bytes(2 << 20))
    client.shutdown(SHUT_WR)
    pieces = []
    ending = failure(pieces.extend, iter(lambda: client.recv(1 << 20), b""))
    return sum(map(len, pieces)), ending
whole, cut, refused = echoed(), echoed(), echoed()
print(*whole, 0 < cut[0] <= 1 << 20, cut[1], *refused)
""", f"{2 << 20} None True ECONNRESET 0 ECONNRESET")


def test_each_inbound_connection_is_audited(serve: Serve, networks: Networks, scratch: Path) -> None:
    with serve(f"--audit-log={scratch}/audit", NAMING_SERVER):
        assert_prints(networks[1], f"""
print(all(read_all(create_connection((address, 82), source_address=("", port)))
          for address, port in (("{CONTAINER_V4}", 4000), ("{CONTAINER_V6}", 4001))))
""", "True")
    lines = [json.loads(line) for line in (scratch / "audit").read_text().splitlines()]
    assert [(line["kind"], line["peer"], line["local"]) for line in lines if line["event"] == "connection"] == [
        ("inbound", f"{WORLD_V4}:4000", f"{CONTAINER_V4}:82"),
        ("inbound", f"[{WORLD_V6}]:4001", f"[{CONTAINER_V6}]:82")]


def socket_protocols(pid: int) -> set[bytes]:
    held = (path for path in Path(f"/proc/{pid}/fd").iterdir() if path.is_socket())
    return {os.getxattr(path, "system.sockprotoname").rstrip(b"\0").partition(b"-")[0] for path in held}


def test_the_sentry_holds_no_inet_socket(serve: Serve, networks: Networks) -> None:
    with serve("--allow=a.test", """
listener = create_server(("", 80))
print("ready")
connection = listener.accept()[0]
connection.send(b"x")
listener.accept()
""") as container, networks[1].serving(PRELUDE + f"""
client = create_connection(("{CONTAINER_V4}", 80))
assert client.recv(1)
print("ready")
input()
"""):
        assert socket_protocols(container.pids("glacis-sentry")[0]) == {b"UNIX"}
        assert b"TCP" in socket_protocols(container.pids("glacis-net")[0])
