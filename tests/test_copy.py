"""`glacis cp`, with an honest Sentry and with a mock that lies."""
import os
import re
import socket
import stat
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from containers import READY_THEN_WAIT, TIMEOUT, Container, assert_one_line, container_of, run, started
from overlays import contents, give_own_root, give_to_ordinary_user, run_by_ordinary_user
from rig import PROJECT
from rig.bundle import Bundle
from rig.runtime import Result, Runtime

DONE = Result(0, "", "")
TREE = {"file": "text", "inner": None, "inner/link": "-> ../file"}
TYPES = re.findall(r"^\t(CONTROL_\w+),", (PROJECT / "sentry/control_protocol.h").read_text(), re.MULTILINE)


def make_tree(parent: Path) -> None:
    (parent / "tree/inner").mkdir(parents=True)
    (parent / "tree/file").write_text("text")
    (parent / "tree/inner/link").symlink_to("../file")


class Site:
    """A running container with /work/tree, and a folder on the host with the same, in which cp runs."""

    def __init__(self, container: Container) -> None:
        self.container = container
        self.host = container.bundle.folder / "host"

    def argv(self, *operands: str) -> list[str]:
        container = self.container
        return container.runtime.argv(container.bundle, "cp", *(text.replace("ID", container.id) for text in operands))

    def cp(self, *operands: str) -> Result:
        return run(*self.argv(*operands), cwd=self.host)

    def shell(self, script: str) -> str:
        result = self.container.exec("sh", "-ec", script)
        assert (result.status, result.stderr) == (0, "")
        return result.stdout


@pytest.fixture(params=["root", "user"])
def site(request: pytest.FixtureRequest, glacis: Runtime, make_bundle: Callable[..., Bundle]) -> Iterator[Site]:
    bundle = make_bundle(*READY_THEN_WAIT)
    give_own_root(bundle, make_tree)
    make_tree(bundle.folder / "host")
    runtime = glacis if request.param == "root" else run_by_ordinary_user(glacis, bundle)
    with container_of(runtime.with_options("--overlay"), bundle) as container:
        container.start_detached()
        yield Site(container)


def test_a_copy_out_goes_where_docker_puts_it(site: Site) -> None:
    for source, destination in [("/work/tree", "new"), ("tree", "new"), ("tree/.", "new/inner"), ("tree/file", "new/"),
                                ("tree/file", "single"), ("tree/inner/link", "single")]:
        assert site.cp(f"ID:{source}", destination) == DONE
    assert contents(site.host / "new/tree") == TREE and (site.host / "single").read_text() == "text"
    assert sorted(os.listdir(site.host / "new/inner")) == ["file", "inner", "link"]


@pytest.mark.parametrize("target", ["tree/file", "absent"])
def test_a_copy_out_replaces_no_link(site: Site, target: str) -> None:
    (site.host / "link").symlink_to(target)
    assert_one_line(site.cp("ID:tree/file", "link"), "it is a link")
    assert os.readlink(site.host / "link") == target


def test_a_copy_out_that_meets_the_limit_on_size_leaves_no_part(site: Site) -> None:
    site.shell("yes | head -c 1M >large")
    result = run("prlimit", "--fsize=4096", *site.argv("ID:large", "tree/file"), cwd=site.host)
    assert result.status == 1 and contents(site.host / "tree") == TREE


def test_a_copy_in_that_fails_leaves_the_old_file(site: Site) -> None:
    (site.host / "large").write_bytes(b"x" * (65 << 20))
    site.shell("echo old >/dev/shm/file")
    assert_one_line(site.cp("large", "ID:/dev/shm/file"), "no space left")
    assert site.shell("ls -A /dev/shm; cat /dev/shm/file") == "file\nold\n"


def test_a_copy_in_goes_where_docker_puts_it(site: Site) -> None:
    for source, destination in [("tree", "/tmp/new"), ("tree/", "/mnt"), ("tree/.", "/dev/shm"), ("tree/file", "."),
                                ("tree/file", "single"), ("tree/inner/link", "single")]:
        assert site.cp(source, f"ID:{destination}") == DONE
    assert site.shell("cat /tmp/new/inner/link /dev/shm/inner/link file single") == "text" * 4
    assert contents(site.container.bundle.volume / "tree") == TREE


def test_bytes_modes_and_times_cross_but_no_set_id_bit(site: Site) -> None:
    data, original = os.urandom(1 << 20) + bytes(1 << 18), site.host / "tree/file"
    original.write_bytes(data)
    original.chmod(0o6750)
    os.utime(original, ns=(0, 1234567891))
    assert site.cp("tree/file", "ID:/tmp/file") == DONE
    assert site.shell("stat -c %a /tmp/file; chmod 6750 /tmp/file") == "750\n"
    assert site.cp("ID:/tmp/file", "back") == DONE
    status = (site.host / "back").stat()
    assert (site.host / "back").read_bytes() == data
    assert (stat.S_IMODE(status.st_mode), status.st_mtime_ns) == (0o750, 1234567891)


def test_what_could_lead_outside_is_left_out_and_named(site: Site) -> None:
    site.shell("cd tree; ln -s /usr absolute; ln -s ../../x inner/up; ln -s . self; ln -s self/.. chain; mkfifo fifo")
    result = site.cp("ID:tree", "new")
    assert result.status == 0 and contents(site.host / "new") == TREE | {"self": "-> ."}
    assert sorted(re.findall(r"new/(\S+) is left out", result.stderr)) == ["absolute", "chain", "fifo", "inner/up"]


def test_no_link_below_the_destination_is_followed(site: Site) -> None:
    (site.host / "new/tree").mkdir(parents=True)
    (site.host / "new/tree/inner").symlink_to("../..")
    (site.host / "new/tree/file").symlink_to("../../escaped")
    give_to_ordinary_user(site.host)
    assert site.cp("ID:tree", "new").status == 1
    assert sorted(os.listdir(site.host)) == ["new", "tree"] and (site.host / "new/tree/file").read_text() == "text"
    site.shell("mkdir /tmp/tree; ln -s /mnt /tmp/tree/inner")
    assert_one_line(site.cp("tree", "ID:/tmp"), "tree/inner")
    assert os.listdir(site.container.bundle.volume) == []


def test_a_failure_names_its_cause(site: Site) -> None:
    site.shell("truncate -s 1P /tmp/huge")
    for operands, cause in [(("ID:/absent", "."), "no such file"), (("absent", "ID:/tmp"), "no such file"),
                            (("ID:tree", "tree/file"), "not a directory"), (("tree", "ID:tree/file"), "not a direc"),
                            (("ID:tree/file", "no/"), "not a directory"), (("tree", "ID:/usr"), "read-only"),
                            (("tree/file", "ID:/proc"), "not supported"), (("tree", "new"), "ID:PATH"),
                            (("ID:tree", "-"), "tar"), (("absent:/x", "."), "does not exist")]:
        assert_one_line(site.cp(*operands), cause)
    for source in ("/tmp/huge", "/proc/1/status"):
        result = site.cp(f"ID:{source}", ".")
        assert result.status == 1 and "is left out" in result.stderr
    assert os.listdir(site.host) == ["tree"]


def message(kind: str, payload: bytes = b"") -> bytes:
    return struct.pack("Ii", TYPES.index(f"CONTROL_{kind}"), 0) + payload


def entry(path: str, mode: int = stat.S_IFREG, size: int = 0, target: str = "") -> bytes:
    return message("ENTRY", struct.pack("=BBIQQI", 0, 0, mode, size, 0, 0) + f"{path}\0{target}\0".encode())


@pytest.mark.parametrize("site", ["root"], indirect=True)
def test_a_lying_sentry_makes_nothing_outside(site: Site) -> None:
    outside, before = str(site.host / "escaped"), contents(site.host)
    lies = [
        [entry("../escaped")], [entry(outside)], [entry("a/../../escaped")], [entry("")], [entry("a/" * 200 + "b")],
        [entry("a" * 300)], [entry("a", size=1 << 62)], [entry("a", size=1), message("DATA", b"xx")],
        [message("DATA", b"x")], [message("ENTRY", b"short")], [message("EXITED")], [entry(".")],
        [entry("a", stat.S_IFLNK, target="."), entry("a/b")],
    ]
    control = site.container.bundle.folder / "state" / site.container.id / "control"
    control.unlink()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as mock:
        folder = os.open(control.parent, os.O_PATH)
        mock.bind(f"/proc/self/fd/{folder}/{control.name}")
        os.close(folder)
        mock.listen()
        mock.settimeout(TIMEOUT)
        for packets in lies:
            with started(*site.argv("ID:/.", str(site.host / "new"))) as client, mock.accept()[0] as connection:
                with socket.socket(fileno=socket.recv_fds(connection, 4096, 1)[1][0]) as stream:
                    for packet in [entry(".", stat.S_IFDIR), *packets, message("DONE")]:
                        try:
                            stream.send(packet)
                        except ConnectionError:
                            break
                assert client.wait(TIMEOUT) == 1, packets
    assert contents(site.host) == before | {"new": None, "new/a": "-> ."}
