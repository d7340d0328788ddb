"""A broken Sentry asks the Gofer for files that the container was not given."""
import ctypes
import os
import signal
import stat
import struct
import threading
import time
from errno import (EACCES, EAGAIN, EBADF, EEXIST, EINVAL, ENFILE, ENOENT, ENOSYS, ENOTDIR, ENOTSUP, EPERM, EROFS,
                   ESTALE, EXDEV)

import pytest

from broken_sentry.gofer import NONE, OPERATIONS, Gofer, change, entry, identity_of, target, text, u32
from broken_sentry.sentry import LOG
from broken_sentry.site import EXTRA, NESTED, OTHER_VOLUME, READ_ONLY, ROOT, VOLUME, Site
from containers import TIMEOUT, processes_naming, read_line, started, wait_until
from rig.prefixes import with_mounts

AT_FDCWD, RENAME_EXCHANGE, RENAME_WHITEOUT = -100, 2, 4
PROT_READ_WRITE, MAP_SHARED = 3, 1


def test_it_gets_what_the_container_was_given(site: Site) -> None:
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        fd = gofer.walk(gofer.attach(ROOT), "srv", "folder", "file").fd
        assert fd and sentry.exchange("read", fd, sentry.arena, 9, memory=bytes(9)) == (9, b"read-only")
        volume = gofer.attach(VOLUME)
        assert gofer.alter(target(gofer.hold(volume, site.volume / "file"))) == [0] * 8
        fd = gofer.create(volume, "new", access=os.O_WRONLY).fd
        assert fd and sentry.call("write", fd, sentry.arena, 2, memory=b"hi") == 2
    assert (site.volume / "new").read_text() == "hi"


def test_a_gofer_that_has_changed_its_ids_still_ends_with_the_stand_in(site: Site) -> None:
    """It is stopped, as if by a request that never ends, so that it cannot notice its channel closing."""
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        creation = struct.pack("4I", stat.S_IFREG | 0o666, 7, 7, NONE)
        assert gofer.ask("CREATE", entry(gofer.attach(VOLUME), "new"), creation, text("")).error == 0
        [pid] = site.container.pids("glacis-gofer")
        os.kill(pid, signal.SIGSTOP)
        os.kill(site.container.state()["pid"], signal.SIGKILL)
        wait_until(lambda: pid not in processes_naming(site.container.id))


def test_a_name_is_one_component(site: Site) -> None:
    names = ["..", ".", "../file", "folder/file", "folder/", "/", "../../outside/file", str(site.outside / "file")]
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        volume = gofer.attach(VOLUME)
        file = target(gofer.hold(volume, site.volume / "file"))
        for name in names:
            replies = (gofer.walk(volume, name), gofer.create(volume, name),
                       gofer.open(target(volume, name, identity_of(site.outside / "file"))),
                       gofer.ask("LINK", file, entry(volume, name)), gofer.ask("REMOVE", entry(volume, name), b"\0"),
                       gofer.ask("RENAME", entry(volume, name), entry(volume, "new"), u32(0)),
                       gofer.ask("RENAME", entry(volume, "file"), entry(volume, name), u32(0)))
            assert {reply.error for reply in replies} == {EINVAL}, name


def test_no_link_is_followed(site: Site) -> None:
    links = {"absolute": str(site.outside / "file"), "relative": "../../outside/file", "up": "../../outside",
             "inside": "file", "inside-folder": "folder", "dangling": "missing"}
    for name, destination in links.items():
        (site.volume / name).symlink_to(destination)
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        volume = gofer.attach(VOLUME)
        before = (site.volume / "file").stat()
        for name in links:
            assert gofer.walk(volume, name).fd is None and gofer.walk(volume, name, "file").fd is None
            link = gofer.hold(volume, site.volume / name)
            assert gofer.open(target(link)).error == EACCES
            assert gofer.walk(link, "file").error == gofer.create(link, "new").error == ENOTDIR
            assert gofer.ask("LIST", target(link), bytes(9)).error
            assert gofer.create(volume, name, access=os.O_RDWR).error == EEXIST
            gofer.alter(target(link))
            assert gofer.ask("LINK", target(link), entry(volume, f"{name}-again")).error == 0
            assert (site.volume / f"{name}-again").is_symlink()
        assert (site.volume / "file").stat() == before and not (site.volume / "missing").exists()


def test_the_further_directories_of_a_listing_are_checked_too(site: Site) -> None:
    (site.volume / "up").symlink_to("../../outside")
    (site.volume / "empty").mkdir()
    (site.volume / "full").mkdir()
    (site.volume / "full/entry").touch()
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        volume = gofer.attach(VOLUME)

        def child(name: str) -> bytes:
            return target(volume, name, identity_of(site.volume / name))

        alone = gofer.ask("LIST", child("empty"), bytes(9))
        assert b"entry\0" in gofer.ask("LIST", child("empty"), bytes(9), child("full")).data
        for further in (child("up"), child(".."), child("../../outside"), child("file"), target(volume, "full")):
            reply = gofer.ask("LIST", child("empty"), bytes(9), further)
            assert (reply.error, len(reply.data), reply.fd) == (0, len(alone.data), None)
        assert gofer.ask("LIST", child("empty"), bytes(9), child("full") * 100).data.count(b"entry\0") == 23


def test_the_gofers_own_view_has_nothing_of_the_host(site: Site) -> None:
    """The layer below the checks on names and links."""
    with site.launch():
        view = f"/proc/{site.container.pids('glacis-gofer')[0]}"
        assert not os.path.exists(f"{view}/root{site.outside}") and not os.path.exists(f"{view}/root/proc/self")
        assert os.path.samefile(f"{view}/cwd/..", f"{view}/cwd")


@pytest.mark.parametrize("name, steps", [("folder", ("folder", "file")), ("file", ("file",))])
def test_a_link_that_an_outsider_swaps_in_is_not_followed(site: Site, name: str, steps: tuple[str, ...]) -> None:
    # This link does lead somewhere in the Gofer's namespace, so that following it would show.
    (site.volume / "link").symlink_to(f"../opt/{name}")
    paths = [bytes(site.volume / swapped) for swapped in (name, "link")]
    finished = threading.Event()

    def swap() -> None:
        exchange = ctypes.CDLL(None).renameat2
        while not finished.is_set():
            exchange(AT_FDCWD, paths[0], AT_FDCWD, paths[1], RENAME_EXCHANGE)

    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        gofer.hidden |= {identity_of(path) for path in site.other.rglob("*")}
        volume = gofer.attach(VOLUME)
        outsider = threading.Thread(target=swap)
        outsider.start()
        try:
            outcomes = {True: 0, False: 0}
            deadline = time.monotonic() + TIMEOUT
            while min(outcomes.values()) < 100:
                assert time.monotonic() < deadline, outcomes
                fd = gofer.walk(volume, *steps).fd
                outcomes[fd is None] += 1
                sentry.call("close", fd or -1)
        finally:
            finished.set()
            outsider.join()


def test_a_procfs_in_a_volume_leads_nowhere(site: Site) -> None:
    holder = ("sh", "-c", f"cd {site.outside} && echo ready && exec cat 3<file")
    with started(*site.as_user, *holder) as process:
        assert read_line(process.stdout) == "ready\n"
        site.bundle.mount("/media", "bind", f"/proc/{process.pid}", "rbind")
        with site.launch() as sentry:
            gofer = Gofer(sentry, site)
            proc = gofer.attach(EXTRA)
            for steps in (("cwd", "file"), ("fd", "3"), ("exe",), ("environ",), ("mem",), ("cmdline",)):
                assert gofer.walk(proc, *steps).fd is None, steps


def test_devices_and_fifos_are_neither_made_nor_opened(site: Site) -> None:
    os.mknod(site.volume / "device", stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
    os.mkfifo(site.volume / "fifo")
    both_ends = os.open(site.volume / "fifo", os.O_RDWR)  # so that a wrong open would not block
    with site.launch() as sentry, open(both_ends, "rb"):
        gofer = Gofer(sentry, site)
        volume = gofer.attach(VOLUME)
        for name in ("device", "fifo", "folder"):
            assert gofer.walk(volume, name).fd is None
            special = gofer.hold(volume, site.volume / name)
            assert gofer.open(target(special)).error == gofer.open(target(special), os.O_RDWR).error == EACCES
            assert gofer.ask("SYNC", struct.pack("=QB", special, False)).error == (0 if name == "folder" else EINVAL)
        for kind in (stat.S_IFCHR, stat.S_IFBLK):
            assert gofer.create(volume, "new", kind | 0o666).error == EPERM
            assert gofer.create(volume, "new", kind | 0o666, os.O_RDWR).error == EINVAL
        assert gofer.ask("RENAME", entry(volume, "file"), entry(volume, "new"), u32(RENAME_WHITEOUT)).error == EINVAL
    assert not (site.volume / "new").exists()


def test_what_is_read_only_stays_as_it_is(site: Site) -> None:
    os.link(site.read_only / "file", site.scratch / "second-name")
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        volume = gofer.attach(VOLUME)
        folders = [(gofer.attach(index), folder) for index, folder in (
            (ROOT, site.root), (READ_ONLY, site.read_only), (NESTED, site.nested))]
        for directory, folder in (*folders, (gofer.hold(volume, site.nested), site.nested)):
            file = target(gofer.hold(directory, folder / "file"))
            assert set(gofer.alter(file)) == {EROFS}
            assert gofer.open(file, os.O_RDONLY | os.O_TRUNC).error == EINVAL
            replies = (gofer.create(directory, "new"), gofer.create(directory, "", access=os.O_RDWR),
                       gofer.create(directory, "new", stat.S_IFDIR), gofer.ask("LINK", file, entry(directory, "new")),
                       gofer.ask("REMOVE", entry(directory, "file"), b"\0"),
                       gofer.ask("RENAME", entry(directory, "file"), entry(directory, "new"), u32(0)))
            assert {reply.error for reply in replies} == {EROFS}
            assert gofer.ask("LINK", file, entry(volume, "writable-name")).error == EXDEV

            fd = gofer.open(file).fd
            assert fd and gofer.ask("REOPEN_READ_ONLY", attached=(fd,)).error == EBADF
            attempts = (("write", fd, sentry.arena, 1), ("pwrite64", fd, sentry.arena, 1, 0), ("ftruncate", fd, 0),
                        ("fallocate", fd, 0, 0, 4096), ("mmap", 0, 4096, PROT_READ_WRITE, MAP_SHARED, fd, 0))
            assert all(sentry.call(*attempt) < 0 for attempt in attempts)


def test_the_image_below_an_overlay_is_read_only(site: Site) -> None:
    site.bundle.config["root"]["readonly"] = False
    with site.launch("--overlay") as sentry:
        gofer = Gofer(sentry, site)
        root = gofer.attach(ROOT)
        assert {*gofer.alter(target(gofer.hold(root, site.root / "file"))), gofer.create(root, "new").error} == {EROFS}


def test_a_mount_below_a_read_only_bind_is_read_only(site: Site) -> None:
    below = site.read_only / "folder"
    mounting = with_mounts(f"mount --bind {site.nested} {below}")
    with site.launch(prefix=mounting) as sentry:
        gofer = Gofer(sentry, site)
        folder = gofer.ask("HOLD", target(gofer.attach(READ_ONLY), below.name, identity_of(site.nested))).handle(0)
        assert set(gofer.alter(target(gofer.hold(folder, site.nested / "file")))) == {EROFS}


def test_nothing_moves_between_volumes_or_uncovers_a_mount(site: Site) -> None:
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        volume = gofer.attach(VOLUME)
        for other in map(gofer.attach, (ROOT, READ_ONLY, OTHER_VOLUME, NESTED)):
            for flags in (0, RENAME_EXCHANGE):
                assert gofer.ask("RENAME", entry(other, "file"), entry(volume, "file"), u32(flags)).error == EXDEV
                assert gofer.ask("RENAME", entry(volume, "file"), entry(other, "file"), u32(flags)).error == EXDEV
        assert gofer.ask("RENAME", entry(volume, "nested"), entry(volume, "moved"), u32(0)).error
        assert gofer.ask("REMOVE", entry(volume, "nested"), b"\1").error


def test_no_file_gets_capabilities_or_a_label(site: Site) -> None:
    capability = struct.pack("5I", 0x02000001, 1 << 10, 0, 0, 0)
    keys = ("security.capability", "security.selinux", "security.mark", "trusted.overlay.opaque", "system.nfs4_acl")
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        os.setxattr(site.volume / "file", "trusted.secret", b"x")
        file = target(gofer.hold(gofer.attach(VOLUME), site.volume / "file"))
        for key in keys:
            assert gofer.ask("SET_XATTR", file, text(key), u32(0), capability).error == EPERM, key
            assert gofer.ask("REMOVE_XATTR", file, text(key)).error == EPERM, key
        assert gofer.ask("GET_XATTR", file, text("trusted.secret")).error
        assert b"trusted" not in gofer.ask("LIST_XATTRS", file).data


def test_without_root_a_set_id_file_is_the_callers_own(site: Site) -> None:
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        file = target(gofer.create(gofer.attach(VOLUME), "new", stat.S_IFREG | 0o6644).handle())
        gofer.ask("CHANGE", file, change(mode=0o6644, owner=1))
        status = (site.volume / "new").stat()
        owner = site.volume.stat().st_uid if site.rootless else 1
        assert (status.st_uid, status.st_gid) == (owner, owner)


def test_forged_and_stale_handles_are_refused(site: Site) -> None:
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        released = gofer.attach(VOLUME)
        gofer.release(released, released, 0, 1 << 63)
        volume = gofer.attach(VOLUME)
        for forged in (0, released, *range(volume + 1, volume + 20), volume + (1 << 32), AT_FDCWD % (1 << 64)):
            assert gofer.walk(forged, "file").error == gofer.open(target(forged)).error == EBADF
        for index in (EXTRA, 1 << 31, NONE):
            assert gofer.ask("ATTACH", u32(index)).error == EINVAL
        assert gofer.open(target(volume, "file", identity_of(site.outside / "file"))).error == ESTALE
        assert gofer.ask("STUB_REPORT", u32(os.getpid() + 100), u32(0), u32(0)).error in (ENOENT, EBADF)
        assert gofer.ask("STUB_REPORT", u32(1), u32(0), u32(1000)).error == EINVAL
        assert gofer.ask("OPEN_PAGE_MAP", u32(os.getpid() + 100)).error in (ENOENT, ENOTSUP)


def test_forged_descriptors_and_short_requests_leave_nothing_behind(site: Site) -> None:
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        for fd in (LOG, sentry.gofer, sentry.listener, sentry.stderr):
            assert gofer.ask("REOPEN_READ_ONLY", attached=(fd,)).error == EBADF
        table = f"/proc/{site.container.pids('glacis-gofer')[0]}/fd"
        gofer.ask("STAT")
        before = len(os.listdir(table))
        for operation in OPERATIONS.keys() - {"RELEASE", "WATCHER", "SETTLE"}:
            assert gofer.ask(operation, attached=(LOG, LOG, LOG)).error
            assert gofer.ask(operation, attached=(LOG,)).error
        assert gofer.ask("OPERATION_COUNT").error == ENOSYS
        assert len(os.listdir(table)) == before


def test_floods_end_in_an_error_and_the_gofer_goes_on(site: Site) -> None:
    with site.launch(prefix=("prlimit", "--nofile=256")) as sentry:
        gofer = Gofer(sentry, site)
        channels = [gofer.ask("NEW_CHANNEL", u32(NONE)).error for _ in range(40)]
        assert channels == [0] * 31 + [EAGAIN] * 9
        assert gofer.ask("WATCHER").error == 0
        handles = []
        while not (reply := gofer.ask("ATTACH", u32(VOLUME))).error:
            handles.append(reply.handle())
            gofer.ask("WATCH", target(handles[-1]))
        assert reply.error == ENFILE and len(handles) > 100
        gofer.release(*handles)
        assert gofer.walk(gofer.attach(VOLUME), "file").fd


def test_read_only_paths_are_read_only_in_the_gofer(site: Site) -> None:
    (site.volume / "folder/inner").mkdir()
    site.bundle.bind("/mnt/folder/inner", site.other / "folder", writable=True)
    site.bundle.config["linux"]["readonlyPaths"] += ["/mnt/folder", "/mnt/file", "/opt"]
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        volume = gofer.attach(VOLUME)
        for directory, folder in ((volume, site.volume), (gofer.attach(EXTRA), site.other / "folder"),
                                  (gofer.hold(volume, site.volume / "folder"), site.volume / "folder"),
                                  (gofer.attach(OTHER_VOLUME), site.other)):
            assert set(gofer.alter(target(gofer.hold(directory, folder / "file")))) == {EROFS}
        assert gofer.create(volume, "new").error == 0


def test_masked_paths_are_hidden_in_the_gofer(site: Site) -> None:
    site.bundle.bind("/mnt/folder/inner", site.root / "folder")
    site.bundle.config["linux"]["maskedPaths"] += ["/mnt/folder", "/mnt/file", "/opt"]
    with site.launch() as sentry:
        gofer = Gofer(sentry, site)
        gofer.hidden |= {identity_of(folder / "file") for folder in (site.volume, site.other, site.root / "folder")}
        volume = gofer.attach(VOLUME)
        assert gofer.walk(volume, "file").fd is None and gofer.walk(volume, "folder", "file").fd is None
        for masked in map(gofer.attach, (OTHER_VOLUME, EXTRA)):
            assert gofer.walk(masked, "file").error == ENOENT and gofer.create(masked, "new").error == EROFS
        assert gofer.ask("RENAME", entry(volume, "file"), entry(volume, "moved"), u32(0)).error
