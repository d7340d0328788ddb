"""The confinement of the Sentry, the stubs and the Gofer, as the host's /proc shows it."""
import os
import stat
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from containers import (AS_ORDINARY_USER, Container, container_of, processes_naming, public_copy,
                        read_line, run, started, status_of)
from rig.bundle import Bundle
from rig.runtime import Runtime

NAMESPACES = ("user", "pid", "mnt", "net", "ipc", "uts")
NET_BIND_SERVICE = 1 << 10
SYS_PTRACE = 1 << 19
FILE_CAPABILITIES = 0b11011011  # CHOWN, DAC_OVERRIDE, FOWNER, FSETID, SETGID and SETUID


@pytest.fixture
def container(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> Iterator[Container]:
    bundle = make_bundle("python3", "-uc", "import signal; print('ready'); signal.pause()")
    bundle.bind("/srv", bundle.volume)
    with container_of(glacis, bundle) as running:
        running.start_detached()
        yield running


@pytest.fixture(params=["bundle", "do as root", "do as a user", "do with a network"])
def processes(request: pytest.FixtureRequest, glacis: Runtime, scratch: Path) -> Iterator[dict[str, int]]:
    """The stand-in, the Sentry and the Gofer of a running sandbox, by name."""
    if request.param == "bundle":
        yield {status_of(pid)["Name"]: pid for pid in processes_naming(request.getfixturevalue("container").id)}
        return
    marker = uuid.uuid4().hex
    prefix = AS_ORDINARY_USER if request.param == "do as a user" else ()
    flags = ("--allow=127.0.0.1:1",) if request.param == "do with a network" else ()
    with started("env", f"--chdir={scratch}", *prefix, public_copy(glacis, scratch), "do", *flags,
                 "sh", "-c", "echo ready; read x", marker) as client:
        assert read_line(client.stdout) == "ready\n"
        yield {status_of(pid)["Name"]: pid for pid in processes_naming(marker)}


def namespace(pid: int, kind: str) -> str:
    return os.readlink(f"/proc/{pid}/ns/{kind}")


def mounts_of(pid: int) -> dict[str, tuple[str, set[str]]]:
    """Each mount point's type and options."""
    rows = [line.split() for line in Path(f"/proc/{pid}/mountinfo").read_text().splitlines()]
    return {row[4]: (row[row.index("-") + 1], set(row[5].split(","))) for row in rows}


def stubs_of(sentry: int) -> list[int]:
    listed = run("ps", "-e", "-o", "pid=,pidns=").stdout.splitlines()
    own = str(os.stat(f"/proc/{sentry}/ns/pid").st_ino)
    return [int(pid) for pid, pidns in map(str.split, listed) if pidns == own and int(pid) != sentry]


def assert_confined(pid: int, capabilities: int) -> None:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        status = status_of(int(thread.name))
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
        sets = [int(status[name], 16) for name in ("CapEff", "CapPrm", "CapInh", "CapAmb")]
        assert sets == [capabilities, capabilities, 0, 0]
    assert not Path(f"/proc/{pid}/environ").read_bytes().strip(b"\0")


def test_the_sentry_has_empty_namespaces_of_its_own(processes: dict[str, int]) -> None:
    sentry = processes["glacis-sentry"]
    for other in (os.getpid(), processes["glacis"], processes["glacis-gofer"]):
        assert all(namespace(sentry, kind) != namespace(other, kind) for kind in NAMESPACES)
    assert status_of(sentry)["NSpid"].split()[-1] == "1"
    assert os.getsid(sentry) == sentry
    assert list(mounts_of(sentry)) == ["/"] and "ro" in mounts_of(sentry)["/"][1]
    assert os.listdir(f"/proc/{sentry}/root") == os.listdir(f"/proc/{sentry}/cwd") == []
    assert Path(f"/proc/{sentry}/net/route").read_text().splitlines()[1:] == []


def test_the_sentry_is_unprivileged_and_holds_no_directory(processes: dict[str, int]) -> None:
    sentry = processes["glacis-sentry"]
    assert_confined(sentry, SYS_PTRACE)
    status = status_of(sentry)
    assert "0" not in f"{status['Uid']} {status['Gid']} {status['Groups']}".split()
    assert int(status["CapBnd"], 16) == SYS_PTRACE
    assert os.stat(f"/proc/{sentry}/mem").st_uid == 0  # as for any process that is not dumpable
    assert not any(stat.S_ISDIR(held.stat().st_mode) for held in Path(f"/proc/{sentry}/fd").iterdir())


def test_only_stubs_live_with_the_sentry_and_none_maps_it(processes: dict[str, int]) -> None:
    sentry = processes["glacis-sentry"]
    maps = {pid: Path(f"/proc/{pid}/maps").read_text() for pid in stubs_of(sentry)}
    program = os.readlink(f"/proc/{sentry}/exe")
    assert any("/usr/bin/" in text for text in maps.values())
    assert "/usr/bin/" not in Path(f"/proc/{sentry}/maps").read_text()
    for stub, text in maps.items():
        assert status_of(stub)["Name"] == "glacis-stub" and program not in text
        assert_confined(stub, 0)
        assert int(status_of(stub)["Seccomp_filters"]) > int(status_of(os.getpid())["Seccomp_filters"])
        scores = [int(Path(f"/proc/{pid}/oom_score_adj").read_text()) for pid in (stub, sentry)]
        assert scores[0] > scores[1]


def test_the_gofer_is_confined(processes: dict[str, int], request: pytest.FixtureRequest) -> None:
    gofer = processes["glacis-gofer"]
    assert_confined(gofer, FILE_CAPABILITIES)
    assert all(namespace(gofer, kind) != namespace(os.getpid(), kind) for kind in ("pid", "mnt", "net"))
    assert all({"nosuid", "nodev"} <= options for _, options in mounts_of(gofer).values())
    if request.node.callspec.params["processes"] != "bundle":
        assert all("ro" in options for _, options in mounts_of(gofer).values())


def test_the_network_gofer_has_no_files(container: Container) -> None:
    network = container.pids("glacis-net")[0]
    assert_confined(network, NET_BIND_SERVICE)
    assert "0" not in status_of(network)["Uid"].split()
    assert os.listdir(f"/proc/{network}/root") == [] and status_of(network)["NSpid"].split()[-1] == "1"
    assert namespace(network, "net") == namespace(container.state()["pid"], "net")


def test_the_gofer_has_only_the_root_and_the_volumes(container: Container, image: Path) -> None:
    gofer = container.pids("glacis-gofer")[0]
    root = Path(f"/proc/{gofer}/root")
    mounts = mounts_of(gofer)
    assert root.samefile(image) and (root / "mnt").samefile(container.bundle.volume)
    assert [point for point, (_, options) in mounts.items() if "rw" in options] == ["/mnt"]
    for point in set(mounts) - {"/", "/mnt", "/srv"}:
        assert mounts[point][0] == "tmpfs" and all(entry.is_dir() for entry in (root / point[1:]).iterdir())
    with pytest.raises(OSError, match="Read-only file system"):
        (root / "srv/file").touch()

    for held in Path(f"/proc/{gofer}/fd").iterdir():
        if held.is_dir():
            top = held.joinpath(*[".."] * 20)
            assert top.samefile(root) or top.samefile(held), os.readlink(held)


def test_the_stand_in_joins_namespaces_by_path(glacis: Runtime, make_bundle: Callable[..., Bundle],
                                               container: Container) -> None:
    first = container.state()["pid"]
    bundle = make_bundle("sh", "-c", "echo ready $(hostname); exec sleep 600")
    del bundle.config["hostname"]
    bundle.config["linux"]["namespaces"] = [
        {"type": kind, "path": f"/proc/{first}/ns/{kind.removesuffix('work')}"} for kind in ("network", "ipc", "uts")]
    with container_of(glacis, bundle) as second:
        second.start_detached()
        assert second.output.read_text() == "ready box\n"
        for kind in ("net", "ipc", "uts"):
            assert namespace(second.state()["pid"], kind) == namespace(first, kind) != namespace(os.getpid(), kind)
