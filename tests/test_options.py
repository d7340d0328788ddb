"""The operator's options: the file, the flags over it, and annotations that may only tighten both."""
import json
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from containers import AS_ORDINARY_USER, assert_one_line, public_copy, run
from rig import PROJECT
from rig.bundle import Bundle
from rig.network import new_network
from rig.runtime import Result, Runtime

SERVERS = """
import signal, socket
servers = [socket.create_server(("127.0.0.1", port)) for port in (7, 8, 9)]
print("ready")
signal.pause()
"""
REACHED = 'for port in 7 8 9; do (: <>/dev/tcp/127.0.0.1/$port) 2>&- && printf $port; done; true'
TWO_PORTS = {"allow": ["127.0.0.1:7", "127.0.0.1:8"]}

Attempt = Callable[..., Result]


@pytest.fixture
def attempt(glacis: Runtime, make_bundle: Callable[..., Bundle], scratch: Path) -> Iterator[Attempt]:
    """Runs a guest that prints which of three ports it reaches, given a file, annotations and flags."""
    def attempt(file: object, annotations: dict[str, str] | None = None, *flags: str) -> Result:
        path = scratch / "options.json"
        path.write_text(file if isinstance(file, str) else json.dumps(file))
        bundle = network.admit(make_bundle("bash", "-c", REACHED))
        bundle.config["annotations"] = {f"dev.glacis.{name}": value for name, value in (annotations or {}).items()}
        bundle.config["annotations"]["dev.glacisn't"] = "another's"
        return glacis.with_options("--config", str(path), "--log", str(scratch / "log"), *flags).run(bundle)

    with new_network() as network, network.serving(SERVERS):
        yield attempt


@pytest.mark.parametrize("file, annotations, flags, ports", [
    ({}, {}, [], "789"),
    ({"version": 1, "allow": None, "dns": "127.0.0.1", "strace": False}, {}, [], "789"),
    ("\ufeff" + json.dumps(TWO_PORTS, indent=1).replace("\n", "\r\n"), {}, [], "78"),
    ({"network": "none"}, {}, [], ""),
    ({"network": "none"}, {}, ["--network=namespace"], "789"),
    (TWO_PORTS, {}, ["--allow=127.0.0.1:9"], "9"),
    (TWO_PORTS, {}, ["--network=none"], ""),
    ({}, {}, ["--allow=\ufeff# Ours\r\n127.0.0.1:7  # not 127.0.0.1:8\r\n\r\n 127.0.0.1:9,\r"], "79"),
    ({}, {"allow": "127.0.0.1:7, 127.0.0.1:9"}, [], "79"),
    (TWO_PORTS, {"allow": "127.0.0.1:8"}, [], "8"),
    (TWO_PORTS, {"allow": "127.0.0.0/8"}, [], "78"),
    (TWO_PORTS, {"network": "none", "allow": "127.0.0.1:8"}, [], ""),
    ({"max-egress": 2048}, {"max-egress": "1.5KiB", "network": "namespace", "no-patch": "true"}, [], "789"),
])
def test_what_the_guest_reaches(attempt: Attempt, file: object, annotations: dict[str, str], flags: list[str],
                                ports: str) -> None:
    assert attempt(file, annotations, *flags) == Result(0, ports, "")


@pytest.mark.parametrize("file, name, value, cause", [
    ({"network": "none"}, "network", "namespace", "would loosen"),
    ({"no-patch": True}, "no-patch", "false", "would loosen"),
    ({"max-egress": "1k"}, "max-egress", "1025", "would loosen"),
    ({"network": "none"}, "allow", "127.0.0.1", "allows no network"),
    (TWO_PORTS, "allow", "127.0.0.1:7,127.0.0.1:9", "127.0.0.1:9: the operator's rules allow none of it"),
    ({"allow": ["0.0.0.0/0"]}, "allow", "127.0.0.1", "allow none of it"),
    ({}, "allow", ", ", "no rule"),
    ({}, "network", "all", "not one of namespace|none"),
    ({}, "strace", "true", "only the operator"),
    ({}, "debug", "true", "only the operator"),
    ({}, "audit-log", "/dev/null", "only the operator"),
    ({}, "dns", "127.0.0.1", "only the operator"),
    ({}, "config", "/dev/null", "no such option"),
    ({}, "netwrok", "none", "no such option"),
])
def test_an_annotation_is_refused(attempt: Attempt, file: object, name: str, value: str, cause: str) -> None:
    assert_one_line(attempt(file, {name: value}), f"annotation dev.glacis.{name}={value}: ", cause)


@pytest.mark.parametrize("file, message", [
    ('{\n  "debug": true,\n}', ":3:1: JSON allows no comma after the last item"),
    ("[]", ": must be an object"),
    ("null", ": is missing"),
    ({"version": 2, "new": 1}, ": version: this glacis reads only version 1"),
    ({"alow": ["a.test"]}, ": alow: there is no such option; did you mean allow?"),
    ('{"network": "none", "network": "namespace"}', ": network: is given twice"),
    ({"allow": "a.test"}, ": allow: must be an array"),
    ({"allow": []}, ": allow: is empty"),
    ({"allow": ["a.test", "https://b.test"]}, ': allow[1]: "https://b.test": it is a URL'),
    ({"allow": ["a.test, b.test/simple"]}, ': allow[0]: "a.test, b.test/simple": b.test/simple: it has a path'),
    ({"allow": ["bücher.test"]}, ': allow[0]: "bücher.test": it is not ASCII'),
    ({"allow": [".a.test"]}, ': allow[0]: ".a.test": the names below a domain are written as *.DOMAIN'),
    ({"allow": ["# a.test"]}, ': allow[0]: "# a.test": it has no rule'),
    ({"strace": "yes"}, ": strace: must be true or false"),
    ({"max-egress": "1,5G"}, ': max-egress: "1,5G": it is not a size'),
    ({"audit-log": "log"}, ": audit-log: must be an absolute path"),
])
def test_a_faulty_file_starts_nothing(attempt: Attempt, scratch: Path, file: object, message: str) -> None:
    assert_one_line(attempt(file, {}, "--allow=127.0.0.1"), f"{scratch}/options.json{message}")


def test_each_container_can_have_its_own_audit_log(attempt: Attempt, scratch: Path) -> None:
    for _ in range(2):
        attempt({"audit-log": f"{scratch}/audit-{{id}}.jsonl"})
    logs = list(scratch.glob("audit-glacis-test-*.jsonl"))
    assert [json.loads(log.read_text().splitlines()[0])["event"] for log in logs] == ["exec", "exec"]


def test_which_file_counts(glacis: Runtime, scratch: Path) -> None:
    """Each file has a fault of its own, so the error tells which was read."""
    for name in ("etc/glacis/config", "etc/glacis/other", "home/.config/glacis/config", "xdg/glacis/config"):
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / f"{name}.json").write_text(json.dumps({name: 1}))
    program = public_copy(glacis, scratch)

    def read(*prefix: str, name: str = "glacis", command: str = "do") -> Result:
        script = f'mount --bind {scratch}/etc /etc && exec "$@" bash -c "exec -a {name} {program} {command} true"'
        return run("unshare", "--mount", "sh", "-c", script, "sh", "env", "-i", f"HOME={scratch}/home", *prefix)

    assert_one_line(read(), "/etc/glacis/config.json: etc/glacis/config:")
    assert_one_line(read(name="/bin/glacis@other"), "etc/glacis/other:")
    assert_one_line(read(name="glacis@absent"), "cannot read /etc/glacis/absent.json")
    assert_one_line(read(*AS_ORDINARY_USER), "home/.config/glacis/config:")
    assert_one_line(read(f"XDG_CONFIG_HOME={scratch}/xdg", *AS_ORDINARY_USER), "xdg/glacis/config:")
    assert_one_line(read("HOME=/absent", *AS_ORDINARY_USER), "etc/glacis/config:")
    assert read(command=f"--root {scratch}/state delete --force") == Result(0, "", "")
    (scratch / "etc/glacis").chmod(0o700)
    assert_one_line(read("HOME=/absent", *AS_ORDINARY_USER), "/etc/glacis/config.json: permission denied")
    shutil.rmtree(scratch / "etc/glacis")
    assert read() == Result(0, "", "")


def test_the_manual_names_each_option() -> None:
    names = re.findall(r'^OPTION\(\w+, \w+, "([\w-]+)"', (PROJECT / "oci/options.def").read_text(), re.MULTILINE)
    assert names
    assert re.findall(r"^\| `([\w-]+)` \|", (PROJECT / "docs/options.md").read_text(), re.MULTILINE) == names
