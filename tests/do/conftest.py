import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from containers import AS_ORDINARY_USER, ORDINARY_ID, public_copy, run
from do import world
from do.caller import Caller
from rig import cgroup
from rig.network import WORLD_V4, new_network, ready
from rig.prefixes import with_mounts
from rig.runtime import Runtime, scratch_folder


@pytest.fixture(scope="package")
def program(glacis: Runtime) -> Iterator[Path]:
    with scratch_folder() as folder:
        yield public_copy(glacis, folder)


def make_caller(uid: int, program: Path, scratch: Path) -> Caller:
    base = Caller(uid, AS_ORDINARY_USER if uid else (), program, scratch / "base", scratch)
    base.make("base")
    base.make("base/home")
    return base.at(base.make("base/work"))


@pytest.fixture(params=[0, ORDINARY_ID], ids=["root", "user"])
def caller(request: pytest.FixtureRequest, program: Path, scratch: Path) -> Caller:
    return make_caller(request.param, program, scratch)


@pytest.fixture
def root(program: Path, scratch: Path) -> Caller:
    return make_caller(0, program, scratch)


@pytest.fixture
def user(program: Path, scratch: Path) -> Caller:
    return make_caller(ORDINARY_ID, program, scratch)


@pytest.fixture
def limited(caller: Caller) -> Iterator[Caller]:
    """A caller in a capped cgroup that has been delegated to them."""
    with cgroup.capped_in_every_hierarchy(caller.base.parent.name, 1 << 30, 1024) as groups:
        if cgroup.is_version_2():
            (parent,) = groups
            (parent / "cgroup.subtree_control").write_text("+memory +cpu +pids")
            (parent / "caller").mkdir()
        for group in groups:
            for name in (".", "tasks", "cgroup.procs", "cgroup.subtree_control"):
                if (group / name).exists():
                    os.chown(group / name, caller.uid, caller.uid)
        yield caller.within(*cgroup.joining(group / "caller" if cgroup.is_version_2() else group for group in groups))
        assert [child for group in groups for child in group.glob("glacis-*")] == []


@pytest.fixture(scope="package")
def internet(glacis: Runtime) -> Iterator[list[str]]:
    """A prefix that runs a command where do.world is all of the network, and its certificate the only authority."""
    with new_network() as network, scratch_folder() as folder:
        network.configure(f"address add {WORLD_V4}/32 dev lo")
        made = run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext",
                   "subjectAltName=DNS:index.test,DNS:other.test,DNS:api.test", "-keyout", "key", "-out", "authority",
                   cwd=folder)
        assert made.status == 0, made
        (folder / "resolv.conf").write_text(f"nameserver {WORLD_V4}\n")
        mounts = (f"mount --bind {folder}/resolv.conf /etc/resolv.conf && "
                  f"mount --bind {folder}/authority /etc/ssl/certs/ca-certificates.crt")
        with ready(*network.argv(sys.executable, world.__file__, WORLD_V4, f"{folder}/authority", f"{folder}/key")):
            yield network.argv(*with_mounts(mounts))


@pytest.fixture
def online(caller: Caller, internet: list[str]) -> Caller:
    return caller.within(*internet)
