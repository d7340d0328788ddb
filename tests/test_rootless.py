"""An ordinary user with subordinate ids: alone, and as root of a user namespace, which is how Podman calls us."""
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from containers import (AS_ORDINARY_USER, ORDINARY_ID, READY_THEN_WAIT, assert_one_line, container_of, public_copy,
                        run, status_of)
from rig.bundle import Bundle
from rig.prefixes import with_mounts
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]

FIRST_SUBORDINATE = 300000
OWN_ID_AS_ROOT = [{"containerID": 0, "hostID": ORDINARY_ID, "size": 1},
                  {"containerID": 1, "hostID": FIRST_SUBORDINATE + 1, "size": 65535}]
SUBORDINATES_ONLY = [{"containerID": 0, "hostID": FIRST_SUBORDINATE, "size": 65536}]
GIVE_A_FILE_AWAY = ("sh", "-c", "touch /mnt/made && chown 7:8 /mnt/made && stat -c %u:%g /mnt/made")


@pytest.fixture
def as_user(scratch: Path) -> tuple[str, ...]:
    """A prefix that runs a command as a user whom a private /etc grants subordinate ids."""
    if not shutil.which("newuidmap"):
        pytest.skip("newuidmap is not installed")
    (scratch / "etc").mkdir()
    (scratch / "etc/passwd").write_text(f"ordinary:x:{ORDINARY_ID}:{ORDINARY_ID}::/:/bin/sh\n")
    for name in ("subuid", "subgid"):
        (scratch / "etc" / name).write_text(f"ordinary:{FIRST_SUBORDINATE}:65536\n")
    return (*with_mounts(f"mount -t overlay -o lowerdir={scratch}/etc:/etc overlay /etc"), *AS_ORDINARY_USER)


def unlimited(bundle: Bundle, mapping: list[dict[str, int]] | None = None) -> Bundle:
    bundle.folder.chmod(0o777)
    del bundle.config["linux"]["resources"]["memory"]
    if mapping:
        bundle.config["linux"] |= {"uidMappings": mapping, "gidMappings": mapping}
        bundle.config["linux"]["namespaces"].append({"type": "user"})
    return bundle


def owner_of(path: Path) -> tuple[int, int]:
    return path.stat().st_uid - FIRST_SUBORDINATE, path.stat().st_gid - FIRST_SUBORDINATE


@pytest.mark.parametrize("mapping", [OWN_ID_AS_ROOT, SUBORDINATES_ONLY], ids=["own id as root", "subordinates only"])
def test_subordinate_ids_are_mapped(glacis: Runtime, make_bundle: MakeBundle, scratch: Path, as_user: tuple[str, ...],
                                    mapping: list[dict[str, int]]) -> None:
    rootless = Runtime("glacis", (*as_user, str(public_copy(glacis, scratch))))
    with container_of(rootless, unlimited(make_bundle(*READY_THEN_WAIT), mapping)) as container:
        container.start_detached()
        assert container.exec(*GIVE_A_FILE_AWAY) == Result(0, "7:8\n", "")
        assert owner_of(container.bundle.volume / "made") == (7, 8)
        sentry, = container.pids("glacis-sentry")
        assert set(status_of(sentry)["Uid"].split()) == {str(FIRST_SUBORDINATE + 65534)}


def test_ids_that_are_not_granted_are_refused(glacis: Runtime, make_bundle: MakeBundle, scratch: Path,
                                              as_user: tuple[str, ...]) -> None:
    rootless = Runtime("glacis", (*as_user, str(public_copy(glacis, scratch))))
    bundle = unlimited(make_bundle("true"), [{"containerID": 0, "hostID": 1000, "size": 10}])
    with container_of(rootless, bundle) as container:
        assert_one_line(container.run(), "newuidmap", "/etc/subuid", "not allowed")


def test_root_of_a_user_namespace_needs_a_cgroup_only_for_a_limit(glacis: Runtime, make_bundle: MakeBundle,
                                                                  scratch: Path, as_user: tuple[str, ...]) -> None:
    ranges = f"{FIRST_SUBORDINATE},0,65536"
    as_podman = (*as_user, "unshare", "--map-root-user", f"--map-users={ranges}", f"--map-groups={ranges}", "--mount")
    rootless = Runtime("glacis", (*as_podman, str(public_copy(glacis, scratch))))
    with container_of(rootless, unlimited(make_bundle(*GIVE_A_FILE_AWAY))) as container:
        container.bundle.config["linux"]["cgroupsPath"] = f"/{container.id}"
        assert container.run() == Result(0, "7:8\n", "")
        assert (container.bundle.volume / "made").stat().st_uid >= FIRST_SUBORDINATE
        container.bundle.config["linux"]["resources"]["memory"] = {"limit": 1 << 30}
        assert_one_line(container.run(), "this user can make no cgroup")


def test_the_hosts_root_under_another_name_is_refused(glacis: Runtime) -> None:
    disguised = ("unshare", "--map-user=65534", "--map-group=65534")
    assert_one_line(run(*disguised, *glacis.command, "do", "true"), "the host's root")
