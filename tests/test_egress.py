"""Egress control, end to end. Each test's traffic stays in two network namespaces of its own.

Private and metadata addresses are never aimed at: tests/unit/egress_policy.c judges them as a pure function.
"""
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from containers import assert_one_line, run
from rig.bundle import Bundle
from rig.network import CONTAINER_V4, CONTAINER_V6, WORLD_V4, WORLD_V6, Network, linked_networks
from rig.runtime import Result, Runtime

SECOND_V4 = "198.51.100.9"

COMMON = f"""
import errno, ssl, struct, threading, time
from socket import *
WORLD, SECOND, WORLD_V6 = {WORLD_V4!r}, {SECOND_V4!r}, {WORLD_V6!r}

def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))
"""

# Port 7 echoes, 9 counts, 19 trickles, 25 speaks first, 53 resolves, 80 is HTTP and 443 is TLS.
# Port 20 sends until it is stuck, and then resets. Port 99 tells what 53 was asked.
SERVERS = COMMON + """
def serve(port, handle):
    listener = create_server(("", port), family=AF_INET6, dualstack_ipv6=True)
    def attend(connection):
        try:
            handle(connection)
        except OSError:
            pass
        connection.close()
    def accept_all():
        while True:
            threading.Thread(target=attend, args=(listener.accept()[0],)).start()
    threading.Thread(target=accept_all).start()

def serve_datagrams(port, answer):
    server = socket(AF_INET, SOCK_DGRAM)
    server.bind((WORLD, port))
    def answer_all():
        while True:
            data, peer = server.recvfrom(1 << 16)
            server.sendto(answer(data), peer)
    threading.Thread(target=answer_all).start()

def echo(connection):
    while data := connection.recv(1 << 16):
        connection.sendall(data)

def http(connection):
    for line in connection.makefile("rb"):
        if line == b"\\r\\n":
            connection.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: 3\\r\\n\\r\\nhi\\n")

asked = []
def resolve(query):
    end = query.index(0, 12) + 5
    name, is_v4 = query[12:end - 5], query[end - 3] == 1
    moved = name == b"\\6moving\\4test" and name in asked
    asked.extend([name] * is_v4)
    record = b"\\300\\14" + struct.pack("!HHIH", 1, 1, 0, 4) + inet_aton(SECOND if moved else WORLD)
    records = [record, record[:-4] + inet_aton(SECOND)][:is_v4 * (1 + name.startswith(b"\\4both"))]
    flags = 0x8180
    if name.startswith((b"\\3cut", b"\\5empty")):
        flags, records = 0x8380, [record, record[:5]] if is_v4 and b"cut" in name else []
    elif name.startswith(b"\\3old") and query[11]:
        flags, records = 0x8181, []
    return query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0) + query[12:end] + b"".join(records)

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(CERTIFICATE)
serve(7, echo)
serve(9, lambda connection: connection.sendall(b"%d" % len(read_all(connection))))
serve(25, lambda connection: connection.sendall(b"220 hello") or connection.recv(1))
serve(19, lambda connection: [connection.sendall(bytes(1000)) or time.sleep(0.001) for _ in range(300)]
      and connection.recv(1))
serve(20, lambda connection: connection.settimeout(0.5) or connection.sendall(bytes(256 << 20)))
serve(80, http)
serve(99, lambda connection: connection.sendall(repr(asked).encode()))
serve(443, lambda connection: http(context.wrap_socket(connection, server_side=True)))
serve_datagrams(7, lambda data: data)
serve_datagrams(53, resolve)
print("ready")
"""

GUEST = COMMON + """
def outcome(call, *arguments):
    try:
        return call(*arguments)
    except gaierror as error:
        return "unknown" if error.errno == EAI_NONAME else error
    except (ConnectionResetError, BrokenPipeError, ssl.SSLError):
        return "cut"
    except OSError as error:
        return errno.errorcode[error.errno]

def query(label, kind=1):
    return struct.pack("!6HB", 1, 256, 1, 0, 0, 0, len(label)) + label + b"\\4test\\0" + struct.pack("!HH", kind, 1)

def talk(address, port, data=b"hi"):
    connection = create_connection((address, port))
    connection.sendall(data)
    return connection.recv(99).decode() or "cut"

def ask(connection, host):
    connection.sendall(f"GET / HTTP/1.1\\r\\nHost: {host}\\r\\n\\r\\n".encode())
    return connection.recv(99)[-3:-1].decode() or "cut"

def fetch(address, host):
    return ask(create_connection((address, 80)), host)

def fetch_securely(address, name):
    context = ssl._create_unverified_context()
    return ask(context.wrap_socket(create_connection((address, 443)), server_hostname=name), "x")
"""


@dataclass(frozen=True)
class Site:
    glacis: Runtime
    inside: Network
    world: Network
    make_bundle: Callable[..., Bundle]

    def run(self, flags: str, program: str) -> Result:
        bundle = self.inside.admit(self.make_bundle("python3", "-u", "-c", GUEST + program))
        bundle.make_root_writable()
        (bundle.folder / "resolv.conf").write_text(f"nameserver {WORLD_V4}\n")
        bundle.bind("/etc/resolv.conf", bundle.folder / "resolv.conf")
        result = self.glacis.with_options(*flags.split()).run(bundle)
        assert result.status == 0, result
        return result

    def outcomes(self, flags: str, *calls: str) -> str:
        return self.run(flags, "".join(f"print(outcome({call}), end=' ')\n" for call in calls)).stdout.strip()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory: pytest.TempPathFactory) -> str:
    path = str(tmp_path_factory.mktemp("tls") / "server.pem")
    made = run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=a.test", "-keyout", path,
               "-out", path)
    assert made.status == 0, made
    return path


@pytest.fixture
def site(glacis: Runtime, make_bundle: Callable[..., Bundle], certificate: str) -> Iterator[Site]:
    with linked_networks() as (inside, world):
        world.configure(f"address add {SECOND_V4}/24 dev eth0")
        with world.serving(f"CERTIFICATE = {certificate!r}" + SERVERS):
            yield Site(glacis, inside, world, make_bundle)


def read_audit_log(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_an_address_rule_allows_only_its_address_and_port(site: Site) -> None:
    assert site.outcomes(f"--allow={WORLD_V4}:7 --allow={WORLD_V4}:8 --allow=2001:db8::/64",
                         "talk, WORLD, 7", "talk, '::ffff:' + WORLD, 7", "talk, WORLD_V6, 7", "talk, WORLD, 8",
                         "talk, WORLD, 80", "talk, SECOND, 7", "talk, '::ffff:' + SECOND, 7"
                         ) == "hi hi hi ECONNREFUSED EACCES EACCES EACCES"


def test_a_denial_names_the_rule_that_would_allow_it(site: Site) -> None:
    result = site.run("--allow=a.test:443", "outcome(talk, 'a.test', 7); outcome(talk, SECOND, 7); "
                                            "outcome(gethostbyname, 'b.test.')")
    for rule in ("a.test:7", f"{SECOND_V4}:7", "b.test"):
        assert f"--allow={rule} would allow it" in result.stderr


def test_only_allowed_names_reach_the_resolver(site: Site) -> None:
    asked = r"[b'\x01a\x04test', b'\x01x\x04wild\x04test']"
    assert site.outcomes(f"--allow=a.test --allow=*.wild.test --allow={WORLD_V4}:99", "gethostbyname, 'A.Test.'",
                         "gethostbyname, 'x.wild.test.'", "gethostbyname, 'wild.test.'",
                         "gethostbyname, 'secret.a.test.'", "talk, WORLD, 53", "talk, WORLD, 99, b''"
                         ) == f"{WORLD_V4} {WORLD_V4} unknown unknown EACCES {asked}"


def test_a_reply_may_be_truncated_and_a_resolver_may_lack_edns(site: Site) -> None:
    assert site.outcomes("--allow=*.test", "gethostbyname, 'cut.test.'", "gethostbyname, 'old.test.'",
                         "lambda: outcome(getaddrinfo, 'empty.test.', 80).errno == EAI_AGAIN"
                         ) == f"{WORLD_V4} {WORLD_V4} True"


def test_a_name_rule_needs_the_name_presented(site: Site) -> None:
    assert site.outcomes("--allow=a.test --allow=b.test", "fetch, WORLD, 'a.test'", "fetch, 'a.test', 'a.test'",
                         "fetch_securely, WORLD, 'a.test'", "fetch, WORLD, 'other.test'", "fetch, WORLD, 'b.test'",
                         "fetch_securely, WORLD, 'other.test'", "fetch_securely, WORLD, None",
                         "talk, WORLD, 7, b'SSH-2.0\\r\\n'", "talk, WORLD, 25, b''"
                         ) == "EACCES hi hi cut cut cut cut cut cut"


def test_a_name_rule_holds_for_its_port_and_below_its_wildcard(site: Site) -> None:
    assert site.outcomes("--allow=*.wild.test:443", "fetch_securely, 'x.y.wild.test.', 'x.y.wild.test'",
                         "fetch, WORLD, 'x.y.wild.test'", "fetch_securely, WORLD, 'wild.test'",
                         "fetch_securely, '::ffff:' + WORLD, 'x.y.wild.test'",
                         "fetch_securely, '::ffff:' + WORLD, 'other.test'",
                         "socket(AF_INET, SOCK_DGRAM).sendto, b'no', (WORLD, 443)") == "hi EACCES cut hi cut EACCES"


def test_each_request_on_a_connection_is_checked(site: Site) -> None:
    program = "c = create_connection(('a.test', 80)); print(*(outcome(ask, c, h + '.test') for h in 'aab'))"
    assert site.run("--allow=a.test", program).stdout == "hi hi cut\n"


def test_an_empty_line_may_come_between_requests(site: Site) -> None:
    assert site.run("--allow=a.test", """
connection = create_connection(("a.test", 7))
for text in b"GET / HTTP/1.1\\r\\nHost: a.test\\r\\n\\r\\n", b"\\r\\n", b"GET / HTTP/1.1\\r\\nHost: b.test\\r\\n\\r\\n":
    connection.sendall(text)
    print(outcome(connection.recv, 99) == text)
""").stdout.split() == ["True", "True", "False"]


def test_a_name_that_changes_its_address_allows_the_new_one_once_resolved(site: Site) -> None:
    assert site.outcomes("--allow=moving.test", "gethostbyname, 'moving.test.'", "fetch, SECOND, 'moving.test'",
                         "gethostbyname, 'moving.test.'", "fetch, SECOND, 'moving.test'"
                         ) == f"{WORLD_V4} EACCES {SECOND_V4} hi"


def test_no_send_gets_around_the_rules(site: Site) -> None:
    result = site.run(f"--allow={WORLD_V4}:7", """
udp = socket(AF_INET, SOCK_DGRAM)
udp.connect((WORLD, 7))
print(outcome(udp.sendto, b"no", (SECOND, 7)), udp.send(b"yes"), udp.recv(9))
print(outcome(socket(AF_INET, SOCK_DGRAM).sendto, b"no", (WORLD, 9)))
print(outcome(socket().sendto, b"no", MSG_FASTOPEN, (SECOND, 7)))
fast = socket()
print(fast.sendto(b"yes", MSG_FASTOPEN, (WORLD, 7)), fast.recv(9))
tcp = create_connection((WORLD, 7))
print(outcome(tcp.sendto, b"no", MSG_FASTOPEN, (SECOND, 7)), tcp.sendto(b"same", (SECOND, 9)), tcp.recv(9))
dual = socket(AF_INET6, SOCK_DGRAM)
print(*(outcome(dual.sendto, b"hi", ("::ffff:" + address, 7)) for address in (SECOND, WORLD)), dual.recv(9))
udp.connect((SECOND, 7))
print(outcome(udp.send, b"no"))
""")
    assert result.stdout == "EACCES 3 b'yes'\nEACCES\nEACCES\n3 b'yes'\nEISCONN 4 b'same'\nEACCES 2 b'hi'\nEACCES\n"


def test_a_low_water_mark_is_reached_by_small_pieces(site: Site) -> None:
    result = site.run(f"--allow={WORLD_V4}:19", """
import select
tcp = create_connection((WORLD, 19))
tcp.setsockopt(SOL_SOCKET, SO_RCVLOWAT, 256 << 10)
print(len(select.select([tcp], [], [], 10)[0]))
""")
    assert result.stdout == "1\n"


def test_a_burst_of_datagrams_waits_for_its_relay(site: Site) -> None:
    """They count towards the cap once the relay has them."""
    result = site.run(f"--allow={WORLD_V4}:9 --max-egress=2000000", """
udp = socket(AF_INET, SOCK_DGRAM)
for _ in range(2100):
    outcome(udp.sendto, bytes(1000), (WORLD, 9))
time.sleep(0.5)
print(outcome(create_connection, (WORLD, 9)))
""")
    assert result.stdout == "EACCES\n"


def test_one_udp_socket_hears_each_peer_that_it_sent_to(site: Site) -> None:
    """musl's resolver asks all its servers from one socket."""
    result = site.run(f"--allow=a.test --allow={WORLD_V4}:7", """
udp = socket(AF_INET, SOCK_DGRAM)
udp.settimeout(10)
peers = [(WORLD, 53), (SECOND, 53), (WORLD, 7)]
for peer in peers * 2:
    udp.sendto(query(b"a"), peer)
    outcome(udp.sendto, b"no", (SECOND, 7))
print(sorted(udp.recvfrom(512)[1] for _ in range(6)) == sorted(peers * 2))
for last in range(100, 200):
    udp.sendto(query(b"b"), (f"198.51.100.{last}", 53))
    assert udp.recvfrom(512)[1][0].endswith(str(last))
""")
    assert result.stdout == "True\n"


def test_a_relayed_socket_knows_its_own_address(site: Site) -> None:
    """glibc's getaddrinfo aborts unless an IPv6 socket that is connected to IPv4 has a mapped name."""
    result = site.run("--max-egress=1M", """
for kind in SOCK_STREAM, SOCK_DGRAM:
    for family, peer in (AF_INET, WORLD), (AF_INET6, "::ffff:" + WORLD), (AF_INET6, WORLD_V6):
        client = socket(family, kind)
        client.connect((peer, 7))
        print(client.getsockname()[0], client.getsockname()[1] > 0)
print(outcome(socket(AF_INET, SOCK_DGRAM).connect, ("203.0.113.1", 7)))
""")
    names = f"{CONTAINER_V4} True\n::ffff:{CONTAINER_V4} True\n{CONTAINER_V6} True\n"
    assert result.stdout == names * 2 + "ENETUNREACH\n"


def test_a_peer_sees_the_address_that_was_bound(site: Site) -> None:
    other = "198.51.100.3"
    site.inside.configure(f"address add {other}/24 dev eth0")
    teller = COMMON + """
listener, receiver = create_server(("", 7000)), socket(AF_INET, SOCK_DGRAM)
receiver.bind(("", 7000))
print("ready")
connection, peer = listener.accept()
connection.sendall(f"{peer[0]} {receiver.recvfrom(9)[1][0]}".encode())
"""
    with site.world.serving(teller):
        assert site.run("--max-egress=1M", f"""
connection, sender = create_connection((WORLD, 7000), source_address=("{other}", 0)), socket(AF_INET, SOCK_DGRAM)
sender.bind(("{other}", 0))
sender.sendto(b"", (WORLD, 7000)), sender.sendto(b"x", (WORLD, 7000)), sender.close()
print(connection.recv(99).decode())
""").stdout == f"{other} {other}\n"


def test_what_is_allowed_gives_the_operator_no_line(site: Site) -> None:
    """getaddrinfo sorts the addresses of a name by connecting a UDP socket to each."""
    assert site.run("--allow=*.test:80", """
print(len(getaddrinfo("both.test.", 80, type=SOCK_STREAM)), fetch("both.test.", "both.test"))
""") == Result(0, "2 hi\n", "")


def test_search_domains_and_service_records_give_the_operator_no_line(site: Site) -> None:
    assert site.run("--allow=a.test", """
asker = socket(AF_INET, SOCK_DGRAM)
asker.sendto(query(b"b", 33), (WORLD, 53))
print(asker.recv(99)[3] & 15, outcome(gethostbyname, "a.test.svc.cluster.local."))
""") == Result(0, "3 unknown\n", "")


def test_a_query_carries_out_nothing_but_an_allowed_name(site: Site) -> None:
    """The one query that the cap has room for is the 35 bytes of an A record's."""
    result = site.run(f"--allow=a.test --dns={WORLD_V4} --max-egress=35", """
udp = socket(AF_INET, SOCK_DGRAM)
udp.connect((SECOND, 53))
udp.send(b"not a query")
for message in query(b"a", kind=16), query(b"secret"), query(b"a") + b"secret" * 50, query(b"a"):
    udp.send(message)
    reply = udp.recv(512)
    print("code", reply[3] & 15, "answers", reply[7])
""")
    assert result.stdout.splitlines() == ["code 0 answers 0", "code 3 answers 0", "code 0 answers 1",
                                          "code 2 answers 0"]


def test_relays_carry_bulk_both_ways_and_are_given_back(site: Site) -> None:
    result = site.run(f"--allow={WORLD_V4}:7", """
import os
data = os.urandom(8 << 20)
connection = create_connection((WORLD, 7))
threading.Thread(target=lambda: (connection.sendall(data), connection.shutdown(SHUT_WR))).start()
print(read_all(connection) == data)
for _ in range(17000):
    with socket(AF_INET, SOCK_DGRAM) as udp:
        udp.sendto(b"", (WORLD, 7))
print(talk(WORLD, 7))
""")
    assert result.stdout == "True\nhi\n"


def end_with_full_buffers(site: Site, delay: float) -> str:
    """The guest fills every buffer on the way, and tells how much that took just before it exits."""
    reader = COMMON + f"""
listener = create_server(("", 7000))
print("ready")
data, count = listener.accept()[0], listener.accept()[0]
sent = int(count.recv(99))
time.sleep({delay})
try:
    result = len(read_all(data)) == sent
except OSError as error:
    result = errno.errorcode[error.errno]
listener.accept()[0].sendall(str(result).encode())
"""
    with site.world.serving(reader):
        site.run("--max-egress=1G", """
import os, select
data, count, sent = create_connection((WORLD, 7000)), create_connection((WORLD, 7000)), 0
while select.select([], [data], [], 0.3)[1]:
    sent += data.send(bytes(1 << 16), MSG_DONTWAIT)
for _ in range(5):  # the host takes more than it shows room for
    while isinstance(size := outcome(data.send, bytes(1 << 16), MSG_DONTWAIT), int):
        sent += size
    time.sleep(0.05)
count.send(b"%d" % sent)
os._exit(0)
""")
        return site.outcomes("", "talk, WORLD, 7000, b''")


def test_what_waits_in_a_relay_at_the_end_arrives_or_is_reset(site: Site) -> None:
    assert end_with_full_buffers(site, 3) == "ECONNRESET"
    # A busy machine can make any reader a slow one.
    outcomes = (end_with_full_buffers(site, 0) for _ in range(5))
    assert next(outcome for outcome in outcomes if outcome != "ECONNRESET") == "True"


def test_a_reset_ends_a_send_that_waits_beside_unread_replies(site: Site) -> None:
    assert site.outcomes(f"--allow={WORLD_V4}:20", "create_connection((WORLD, 20)).sendall, bytes(256 << 20)") == "cut"


def test_the_cap_allows_up_to_its_size_and_no_more(site: Site) -> None:
    result = site.run("--max-egress=4M", """
def upload(size):
    connection = create_connection((WORLD, 9))
    connection.sendall(bytes(size))
    outcome(connection.shutdown, SHUT_WR)  # ENOTCONN if the cut comes first
    return read_all(connection).decode() or "cut"
print(upload(3 << 20), outcome(upload, (1 << 20) + 1), outcome(upload, 1))
""")
    assert result.stdout == f"{3 << 20} cut EACCES\n"
    assert "--max-egress" in result.stderr


def test_the_cap_counts_datagrams(site: Site) -> None:
    """One that does not fit is dropped whole."""
    assert site.run("--max-egress=5", """
udp = socket(AF_INET, SOCK_DGRAM)
for data in b"abc", b"def", b"gh":
    udp.sendto(data, (WORLD, 7))
print(udp.recv(9), udp.recv(9), outcome(socket(AF_INET, SOCK_DGRAM).sendto, b"i", (WORLD, 7)))
""").stdout == "b'abc' b'gh' EACCES\n"


def test_the_audit_log_records_each_kind_of_event(site: Site, scratch: Path) -> None:
    site.run(f"--allow=a.test --audit-log={scratch}/audit", """
import subprocess
subprocess.run(["/bin/true", b'a"\\n\\xff'])
fetch("a.test.", "a.test")
outcome(talk, SECOND, 7)
""")
    lines = read_audit_log(scratch / "audit")
    events: list[dict[str, Any]] = [
        {"event": "exec", "path": "/bin/true", "args": ["/bin/true", 'a"\n\xff'], "uid": 0},
        {"event": "dns", "name": "a.test", "type": 1, "verdict": "allowed"},
        {"event": "connection", "kind": "named", "peer": f"{WORLD_V4}:80", "name": "a.test"},
        {"event": "denial", "to": f"{SECOND_V4}:7", "remedy": f"--allow={SECOND_V4}:7"}]
    for expected in events:
        assert any(expected.items() <= line.items() for line in lines), expected
    assert lines[0]["args"][0] == "python3"


def test_the_audit_log_counts_what_it_drops(site: Site, scratch: Path) -> None:
    site.run(f"--allow=a.test --audit-log={scratch}/audit", """
import time
for _ in range(5000):
    outcome(socket().connect, (SECOND, 7))
time.sleep(1)
""")
    lines = read_audit_log(scratch / "audit")
    written = sum(line["event"] == "denial" for line in lines)
    assert written + sum(line["denial"] for line in lines if line["event"] == "dropped") == 5000


def test_a_full_disk_tears_one_line_and_the_rest_are_counted(glacis: Runtime, scratch: Path) -> None:
    (scratch / "small").mkdir()
    guest = "for i in $(seq 60); do /bin/true; done; rm small/filler; /bin/true; sleep 1"
    script = f"""cd {scratch} && mount -t tmpfs -o size=8k none small && echo >small/filler &&
                 "$@" --audit-log=small/log do --volume small:{scratch}/small -- sh -c '{guest}' && cat small/log"""
    result = run("unshare", "--mount", "sh", "-c", script, "sh", *glacis.command)
    assert result.status == 0, result
    whole = [json.loads(line) for line in result.stdout.splitlines() if line.endswith("}")]
    dropped = [line["exec"] for line in whole if line["event"] == "dropped"]
    assert dropped and sum(dropped) + len(whole) - len(dropped) == 65


def test_execs_are_audited_without_a_network(glacis: Runtime, scratch: Path) -> None:
    assert run(*glacis.command, f"--audit-log={scratch}/audit", "do", "--", "env", "true") == Result(0, "", "")
    assert [line["args"] for line in read_audit_log(scratch / "audit")] == [["env", "true"], ["true"]]


@pytest.mark.parametrize("flag", ["--allow=https://a.test", "--allow=198.51.100.1/24", "--max-egress=lots"])
def test_a_malformed_flag_starts_nothing(glacis: Runtime, make_bundle: Callable[..., Bundle], flag: str) -> None:
    assert_one_line(glacis.with_options(flag).run(make_bundle("echo", "started")), flag)
