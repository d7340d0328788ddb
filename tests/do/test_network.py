"""No network, or only what --allow names. All traffic stays in a network namespace of the tests' own."""
import json

from containers import PRELUDE, read_line
from do.caller import Caller, pick
from rig.network import WORLD_V4
from rig.runtime import Result

FETCH = ("python3", "-c", "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())")
CONNECT = PRELUDE + "import sys; print(failure(create_connection, (sys.argv[1], int(sys.argv[2])))); sys.exit(1)"


def test_without_a_rule_there_is_no_network_and_the_last_line_says_so(online: Caller) -> None:
    assert online.do("python3", "-c", CONNECT, WORLD_V4, "443") == Result(
        1, "ENETUNREACH\n",
        f"glacis: denied {WORLD_V4}:443: the sandbox has no network; --allow={WORLD_V4}:443 would allow it\n")
    outcome = online.json("python3", "-c", CONNECT, "127.0.0.1", "8000")
    assert (outcome["stdout"], outcome["denials"][0]["remedy"]) == ("ECONNREFUSED\n", "--allow=127.0.0.1:8000")
    own = PRELUDE + "server = create_server(('', 8000)); create_connection(('127.0.0.1', 8000))"
    assert pick(online.json("python3", "-c", own), "exit_code", "denials") == (0, [])
    assert online.json("getent", "hosts", "index.test")["denials"] == [
        {"to": "DNS", "reason": "the sandbox has no network", "remedy": "--allow=HOST"}]


def test_rules_in_a_file_that_nobody_named_open_nothing(online: Caller) -> None:
    online.make("../home/.config")
    online.make("../home/.config/glacis")
    file = online.make("../home/.config/glacis/config.json", json.dumps({"allow": ["index.test"]}))
    assert online.do("getent", "hosts", "index.test").stdout == ""
    assert WORLD_V4 in online.do("--config", file, "getent", "hosts", "index.test").stdout


def test_an_allowed_name_resolves_and_its_certificate_is_trusted(online: Caller) -> None:
    assert online.do("--allow=index.test:443", *FETCH, "https://index.test/") == Result(0, "stranger\n", "")
    result = online.do("--allow=index.test:443", *FETCH, "https://other.test/")
    assert result.status == 1 and result.stderr.count("glacis:") == 1
    assert result.stderr.splitlines()[-1].startswith(
        "glacis: denied other.test: no rule covers the name; --allow=other.test would allow it")


def test_names_resolve_where_resolv_conf_leads_out_of_sight(online: Caller) -> None:
    flags = ("--allow=index.test", f"--dns={WORLD_V4}", f"--volume={online.make('empty', '')}:/etc/resolv.conf:ro")
    assert WORLD_V4 in online.do(*flags, "getent", "hosts", "index.test").stdout


def test_a_query_from_an_unconnected_socket_is_answered(online: Caller) -> None:
    """As musl's resolver asks."""
    query = b"\0\1\1\0\0\1\0\0\0\0\0\0\5index\4test\0\0\1\0\1"
    code = PRELUDE + (f"udp = socket(AF_INET, SOCK_DGRAM); udp.sendto({query!r}, ('{WORLD_V4}', 53)); "
                      "print(inet_ntoa(udp.recv(512)[-4:]))")
    assert online.do("--allow=index.test", "python3", "-c", code) == Result(0, f"{WORLD_V4}\n", "")


def test_the_hosts_loopback_needs_a_rule(online: Caller) -> None:
    outcome = online.json("--allow=index.test", "python3", "-c", CONNECT, "127.0.0.1", "8000")
    assert (outcome["stdout"], outcome["denials"][0]["remedy"]) == ("EACCES\n", "--allow=127.0.0.1:8000")
    assert online.do("--allow=127.0.0.1:8000", *FETCH, "http://127.0.0.1:8000/").stdout == "stranger\n"


def test_a_listener_serves_only_the_sandbox(online: Caller) -> None:
    program = PRELUDE + """
servers = [create_server(("", port)) for port in (8000, 8001)]
create_connection(("127.0.0.1", 8000)).send(b"own")
print(servers[0].accept()[0].recv(9).decode(), flush=True)
input()
"""
    with online.start("do", "--allow=index.test", "python3", "-c", program) as client:
        assert read_line(client.stdout) == "own\n"
        assert online.run("python3", "-c", CONNECT, "127.0.0.1", "8001").stdout == "ECONNREFUSED\n"


def test_each_command_of_a_session_has_its_own_denials(online: Caller) -> None:
    with online.session("--allow=index.test") as name:
        def denied(host: str) -> list[str]:
            return [denial["to"] for denial in online.json(name, "getent", "hosts", host, verb="exec")["denials"]]

        assert [denied(host) for host in ("other.test.", "index.test.", "other.test.")] == [
            ["other.test"], [], ["other.test"]]
