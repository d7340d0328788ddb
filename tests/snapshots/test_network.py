"""A restored guest and the outside. Each test's traffic stays in network namespaces of its own."""
import socket
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from containers import PRELUDE, TIMEOUT, assert_one_line, read_line, run, wait_until
from rig import packages
from rig.network import CONTAINER_V4, WORLD_V4, Network, linked_networks
from rig.runtime import Result, Runtime
from snapshots.guest import DONE, Stage

Networks = tuple[Network, Network]
MODES = pytest.mark.parametrize("options", [(), (f"--allow={WORLD_V4}:7000",)], ids=["direct", "policy"])

# It greets each client, and tells how the connection ended.
GREETER = PRELUDE + """
listener = create_server(("", 7000))
print("ready")
while True:
    connection = listener.accept()[0]
    connection.send(b"hello")
    print(failure(read_all, connection))
"""

NODE_SERVER = """
let count = 0;
require("http").createServer((request, response) => setTimeout(() => response.end(`${++count}`), 1))
    .listen(8080, () => console.log("ready"));
process.stdin.on("data", () => console.log(count));
"""
FETCH = f"""
from http.client import HTTPConnection
(server := HTTPConnection("{CONTAINER_V4}", 8080)).request("GET", "/")
print(int(server.getresponse().read()))
"""


@pytest.fixture
def networks(glacis: Runtime, stage: Stage) -> Iterator[Networks]:
    with linked_networks() as pair:
        pair[0].admit(stage.bundle)
        yield pair


def with_options(stage: Stage, *options: str) -> Stage:
    return replace(stage, runtime=stage.runtime.with_options(*options))


def test_node_goes_on_serving(stage: Stage, networks: Networks) -> None:
    stage.bundle.process["args"] = ["node", "-e", NODE_SERVER]
    with stage.launch("run") as guest:
        assert read_line(guest.client.stdout) == "ready\n"
        assert networks[1].python(FETCH) == Result(0, "1\n", "")
        assert guest.checkpoint(stage.image) == DONE
    for _ in range(2):
        with stage.restored() as guest:
            assert guest.ask("") == "1"
            assert networks[1].python(FETCH) == Result(0, "2\n", "")


def test_redis_keeps_its_data_and_its_blocked_client(stage: Stage, networks: Networks) -> None:
    stage.bundle.bind("/opt", packages.unpacked("redis-server", "redis-tools", "libatomic1", "libjemalloc2", "liblzf1"))
    stage.bundle.process["env"].append("LD_LIBRARY_PATH=/opt/usr/lib/x86_64-linux-gnu")
    stage.bundle.process["args"] = ["sh", "-c", """
        PATH=/opt/usr/bin:$PATH; cd /tmp
        redis-server --protected-mode no >log &
        until redis-cli set kept 41 2>&1 | grep -q OK; do sleep 0.01; done
        redis-cli blpop work 0 | tail -1 &
        until redis-cli info | grep -q blocked_clients:1; do sleep 0.01; done
        echo ready; wait $!
        redis-cli bgsave; until grep -q 'saving terminated with success' log; do sleep 0.01; done"""]
    with stage.launch("run") as guest:
        assert read_line(guest.client.stdout) == "ready\n"
        assert guest.checkpoint(stage.image) == DONE
    with stage.restored() as guest:
        guest.await_running()
        assert networks[1].python(PRELUDE + f"""
redis = create_connection(("{CONTAINER_V4}", 6379))
redis.send(b"INCR kept\\r\\nLPUSH work done\\r\\n")
print(redis.recv(9, MSG_WAITALL))""") == Result(0, "b':42\\r\\n:1\\r\\n'\n", "")
        assert guest.client.communicate(timeout=TIMEOUT) == (b"done\nBackground saving started\n", b"")


@MODES
def test_an_outside_connection_is_reset(stage: Stage, networks: Networks, options: tuple[str, ...]) -> None:
    stage = with_options(stage, *options)
    with networks[1].serving(GREETER) as world:
        with stage.python(PRELUDE + f"""
dial = lambda: create_connection(("{WORLD_V4}", 7000))
old, epoll = dial(), select.epoll()
epoll.register(old, select.EPOLLIN | select.EPOLLET)
epoll.poll()
""") as guest:
            assert guest.checkpoint(stage.image) == DONE
        assert read_line(world.stdout) == "ECONNRESET\n"
        with stage.restored() as guest:
            assert guest.ask("epoll.poll(0)[0][1] == select.EPOLLIN | select.EPOLLERR | select.EPOLLHUP") == "True"
            assert guest.ask("old.recv(9), failure(old.recv, 9), failure(old.send, b'x')") == (
                "(b'hello', 'ECONNRESET', 'EPIPE')")
            assert guest.ask("dial().recv(9)") == "b'hello'"


def test_a_sandbox_that_is_left_running_keeps_its_connections(stage: Stage, networks: Networks) -> None:
    with networks[1].serving(GREETER) as world:
        with stage.python(PRELUDE + f"old = create_connection(('{WORLD_V4}', 7000))") as guest:
            assert guest.checkpoint(stage.image, "--leave-running") == DONE
            assert guest.ask("old.recv(9), old.send(b'x'), old.close()") == "(b'hello', 1, None)"
            assert read_line(world.stdout) == "None\n"


@pytest.mark.parametrize("kind, message", [("SOCK_STREAM", "cannot listen on TCP port 7001 of 0.0.0.0"),
                                           ("SOCK_DGRAM", "cannot bind UDP port 7001 of 0.0.0.0")])
def test_a_port_that_is_taken_is_named(stage: Stage, networks: Networks, kind: str, message: str) -> None:
    with stage.python(PRELUDE + f"""
server = socket(type={kind})
server.bind(("", 7001))
failure(server.listen)
""") as guest:
        assert guest.checkpoint(stage.image, "--leave-running") == DONE
        assert_one_line(stage.restore(), message, "Address already in use")
        assert with_options(stage, "--network=none").restore() == DONE
    with stage.restored() as guest:
        guest.await_running()
        assert networks[1].python(PRELUDE + f"""
client = socket(type={kind})
client.connect(("{CONTAINER_V4}", 7001))
client.send(b"heard")""") == Result(0, "", "")
        assert guest.ask("(server.accept()[0] if server.type == SOCK_STREAM else server).recv(9)") == "b'heard'"


def test_the_restoring_bundles_network_governs(stage: Stage, networks: Networks) -> None:
    with_options(stage, "--network=none").save_python(PRELUDE + f"""
dial = lambda: failure(create_connection, ("{WORLD_V4}", 7000))
listener, datagrams = create_server(("", 80)), socket(type=SOCK_DGRAM)
""")
    knock = PRELUDE + f"print(failure(create_connection, ('{CONTAINER_V4}', 80)))"
    for options, outward, inward in (((), None, None), (("--allow=a.test",), "EACCES", None),
                                     (("--network=none",), "ENETUNREACH", "ECONNREFUSED")):
        with networks[1].serving(GREETER), with_options(stage, *options).restored() as guest:
            assert (guest.ask("dial()"), networks[1].python(knock).stdout) == (str(outward), f"{inward}\n")


@MODES
def test_a_connected_udp_socket_sends_from_the_clones_address(
        stage: Stage, networks: Networks, options: tuple[str, ...]) -> None:
    stage = with_options(stage, *options)
    stage.save_python(PRELUDE + f"sender = socket(type=SOCK_DGRAM); sender.connect(('{WORLD_V4}', 7000))")
    networks[0].configure(f"address delete {CONTAINER_V4}/24 dev eth0")
    networks[0].configure("address add 198.51.100.7/24 dev eth0")
    with stage.restored() as clone:
        assert clone.ask("sender.send(b'text')") == "4"


def test_a_listener_that_the_caller_passes_again_is_taken_over(stage: Stage) -> None:
    stage.bundle.process["args"] = ["python3", "-c", PRELUDE + """
print("ready", flush=True)
socket(fileno=3).accept()[0].send(b"served")"""]
    with socket.create_server(("127.0.0.1", 0)) as listener, stage.container() as container:
        def launch(verb: str, *flags: str | Path) -> None:
            argv = container.argv(verb, *flags, "--bundle", container.bundle.folder, "--preserve-fds=1", "--detach")
            shell = f'exec "$@" 3<&{listener.fileno()} >{container.output} 2>&1'
            assert run("bash", "-c", shell, "sh", *argv, pass_fds=[listener.fileno()]) == DONE

        launch("run")
        wait_until(lambda: "ready" in container.output.read_text())
        assert container.command("checkpoint", "--image-path", stage.image) == DONE
        with socket.create_connection(listener.getsockname(), TIMEOUT) as client:
            launch("restore", "--image-path", stage.image)
            assert client.recv(9) == b"served"


def test_a_low_port_needs_the_bundles_capability(stage: Stage) -> None:
    stage.bundle.config["linux"]["sysctl"] = {"net.ipv4.ip_unprivileged_port_start": "1024"}
    stage.save_python(PRELUDE + "listener = create_server(('', 80))")
    stage.bundle.set_capabilities([])
    assert_one_line(stage.restore(), "cannot bind TCP port 80", "Permission denied")


def test_a_socket_on_a_volume_listens_again_unless_it_is_in_use(stage: Stage) -> None:
    def dial() -> socket.socket:
        client = socket.socket(socket.AF_UNIX)
        client.connect(str(stage.bundle.volume / "s"))
        return client

    with stage.python(PRELUDE + "listener = socket(AF_UNIX); listener.bind('/mnt/s'); listener.listen()") as guest:
        with dial() as client:
            client.send(b"early")
            assert guest.ask("(old := listener.accept()[0]).recv(9, MSG_PEEK)") == "b'early'"
            assert guest.checkpoint(stage.image, "--leave-running") == DONE
            assert_one_line(stage.restore(), "cannot bind the socket /mnt/s", "Address already in use")
            assert guest.ask("select.select([listener], [], [], 0)[0]") == "[]"
    for _ in "left behind", "removed":
        with stage.restored() as guest:
            assert guest.ask("old.recv(9), failure(old.recv, 9)") == "(b'early', 'ECONNRESET')"
            with dial() as client:
                client.send(b"late")
                assert guest.ask("listener.accept()[0].recv(9)") == "b'late'"
        (stage.bundle.volume / "s").unlink()


def test_a_socket_that_was_put_in_place_by_a_link_keeps_that_name(stage: Stage) -> None:
    """As ssh makes its control socket."""
    stage.save_python(PRELUDE + """
import os
listener = socket(AF_UNIX); listener.bind('/mnt/draft'); listener.listen()
os.link('/mnt/draft', '/mnt/s'), os.unlink('/mnt/draft')
""")
    with stage.restored() as guest:
        assert guest.ask("socket(AF_UNIX).connect('/mnt/s'), os.listdir('/mnt')") == "(None, ['s'])"
