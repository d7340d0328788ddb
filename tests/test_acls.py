"""Access control lists that the host has set: on a volume, on the root, and below an overlay."""
import os
from collections.abc import Callable
from pathlib import Path

import pytest

from acls import ACCESS, DEFAULT, acl_for, set_acl
from containers import wait_until
from conversation import conversation
from overlays import WORK, give_own_root
from rig.bundle import Bundle
from rig.runtime import Runtime

USER = 7
AS_USER = f"""
import os
def as_user(call, *arguments):
    os.seteuid({USER})
    try:
        return call(*arguments)
    finally:
        os.seteuid(0)
"""


def populate(folder: Path) -> None:
    for name, mode, rights in ("granted", 0o640, 4), ("denied", 0o644, 0):
        (folder / name).write_text(name)
        set_acl(folder / name, ACCESS, acl_for(USER, rights, mode))
    (folder / "shared").mkdir()
    set_acl(folder / "shared", DEFAULT, acl_for(USER, 7, 0o770))


@pytest.mark.parametrize("place", ["runc", "volume", "root", "overlay"])
def test_the_hosts_lists_hold(runc: Runtime, glacis: Runtime, make_bundle: Callable[..., Bundle], place: str) -> None:
    bundle = make_bundle()
    bundle.process["user"]["gid"] = 8
    give_own_root(bundle, populate)
    populate(bundle.volume)
    runtime = {"runc": runc, "overlay": glacis.with_options("--overlay")}.get(place, glacis)
    with conversation(runtime, bundle, AS_USER) as ask:
        ask(f"os.chdir('{'/mnt' if place == 'volume' else WORK}')")
        for change in "None", "os.utime(name)", "os.setxattr(name, 'user.a', b'')", "open(name, 'a').write('')":
            assert ask(f"len([{change} for name in ('granted', 'denied')])") == "2"
            assert [ask(f"as_user(read, '{name}')") for name in ("granted", "denied")] == ["granted", "EACCES"]
        assert ask("open('shared/new', 'w').write('new'), oct(os.stat('shared/new').st_mode)") == "(3, '0o100660')"
        assert ask("as_user(read, 'shared/new')") == "new"


def test_a_chmod_on_an_overlay_moves_the_mask_of_a_lower_list(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    give_own_root(bundle, populate)
    with conversation(glacis.with_options("--overlay"), bundle, AS_USER) as ask:
        for change in "os.chmod('/work/granted', 0o620)", "os.setxattr('/work/granted', 'user.a', b'')":
            assert ask(f"{change} or os.getxattr('/work/granted', '{ACCESS}')") == str(acl_for(USER, 4, 0o620))
            assert ask("as_user(read, '/work/granted')") == "EACCES"


def test_a_list_that_an_outsider_sets_takes_effect(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    file = bundle.volume / "file"
    file.write_text("text")
    with conversation(glacis, bundle, AS_USER) as ask:
        assert ask("as_user(read, 'file')") == "text"
        set_acl(file, ACCESS, acl_for(USER, 0, 0o644))
        with file.open("a") as writer:
            writer.write(" that hides the change")
        wait_until(lambda: ask("as_user(read, 'file')") == "EACCES")
        os.removexattr(file, ACCESS)
        assert ask("as_user(read, 'file')") == "text that hides the change"


def test_a_list_that_an_outsider_gives_a_volume_of_one_file_takes_effect(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    file = bundle.folder / "file"
    file.write_text("text")
    (bundle.volume / "file").touch()
    bundle.bind("/mnt/file", file)
    with conversation(glacis, bundle, AS_USER) as ask:
        assert ask("as_user(read, 'file')") == "text"
        set_acl(file, ACCESS, acl_for(USER, 0, 0o644))
        assert ask("as_user(read, 'file')") == "EACCES"


def test_a_list_on_tmpfs_has_a_limit(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    with conversation(glacis, make_bundle(), f"acl = {acl_for(USER, 4, 0o755)!r}") as ask:
        store = f"os.setxattr('/tmp', '{ACCESS}', acl[:12] + acl[12:20] * %d + acl[20:])"
        assert [ask(store % named) for named in (507, 508)] == ["None", "ENOSPC"]


def test_a_default_list_that_an_outsider_gives_the_working_folder_takes_effect(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    with conversation(glacis, bundle) as ask:
        mode_of_new_file = "oct(os.fstat(os.open(os.urandom(8).hex(), os.O_CREAT | os.O_RDWR, 0o666)).st_mode)"
        assert ask(mode_of_new_file) == "0o100644"
        set_acl(bundle.volume, DEFAULT, acl_for(USER, 7, 0o770))
        wait_until(lambda: ask(mode_of_new_file) == "0o100660")


def test_a_file_that_was_copied_up_keeps_its_list(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    work = give_own_root(bundle, populate)
    with conversation(glacis.with_options("--overlay"), bundle, AS_USER) as ask:
        assert ask("open('/work/denied', 'a').write('!')") == "1"
        os.removexattr(work / "denied", ACCESS)
        assert ask("as_user(read, '/work/denied')") == "EACCES"


@pytest.mark.parametrize("change", ["open('/work/file', 'w').write('text')", "os.chmod('/work/file', 0o664)"])
def test_a_file_that_was_copied_up_gains_no_list_from_the_host(
        glacis: Runtime, make_bundle: Callable[..., Bundle], change: str) -> None:
    bundle = make_bundle()
    work = give_own_root(bundle, lambda folder: [(folder / name).write_text("text") for name in ("file", "other")])
    with conversation(glacis.with_options("--overlay"), bundle, AS_USER) as ask:
        ask(f"{change}, as_user(read, '/work/other')")  # whose cache then lasts the longer
        for name in "file", "other":
            set_acl(work / name, ACCESS, acl_for(USER, 0, 0o644))
        wait_until(lambda: ask("as_user(read, '/work/other')") == "EACCES")
        assert ask("os.listxattr('/work/file'), as_user(read, '/work/file')") == "([], 'text')"


def test_a_default_list_on_the_root_does_not_close_a_new_tmpfs(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle("stat", "-c", "%a", "/tmp")
    bundle.config["mounts"] = []
    bundle.mount("/tmp", "tmpfs", "tmpfs")
    set_acl(give_own_root(bundle, populate).parent, DEFAULT, acl_for(USER, 7, 0o755))
    assert glacis.with_options("--overlay").run(bundle).stdout == "1777\n"
