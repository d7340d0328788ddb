"""Files, mounts and locks in a clone, with what the host or the restoring bundle has changed in between."""
import ast
import errno
import fcntl
import os
import shutil
import struct
from collections.abc import Callable
from pathlib import Path

import pytest

from containers import assert_one_line
from overlays import contents, give_own_root
from rig.bundle import DOCKER_CAPABILITIES, Bundle
from snapshots.guest import DONE, Stage
from snapshots.state_file import read_fields, write_fields

LAST_MINOR, LAST_MOUNT_ID = 1 << 30, (1 << 30) - 1

TOOLS = """
import ctypes, fcntl, mmap, os, select, shutil, socket, stat, struct
from pathlib import Path
libc = ctypes.CDLL(None, use_errno=True)

def call(name, *arguments):
    result = getattr(libc, name)(*(each.encode() if isinstance(each, str) else each for each in arguments))
    assert result >= 0, (name, os.strerror(ctypes.get_errno()))
    return result

def describe(path):
    status = os.lstat(path)
    fields = status[:7], status.st_blocks, status.st_mtime_ns, status.st_ctime_ns
    if stat.S_ISDIR(status.st_mode):
        return fields, [(name, describe(f"{path}/{name}")) for name in os.listdir(path)]
    if stat.S_ISREG(status.st_mode):
        return fields, hash(Path(path).read_bytes()), [(key, os.getxattr(path, key)) for key in os.listxattr(path)]
    return fields, stat.S_ISLNK(status.st_mode) and os.readlink(path)
"""

TREE = TOOLS + """
def fill(top):
    os.chdir(top)
    os.makedirs("a/b/c", 0o750)
    Path("a/small").write_text("small")
    os.link("a/small", "a/b/same")
    os.setxattr("a/small", "user.colour", b"red")
    os.chown("a/small", 7, 8)
    os.symlink("a/small", "symbolic")
    os.mkfifo("pipe")
    socket.socket(socket.AF_UNIX).bind("socket")
    Path("large").write_bytes(os.urandom(3 << 20))
    for number in range(9):
        Path(f"medium{number}").write_bytes(os.urandom(99_999))
    with open("sparse", "wb") as sparse:
        os.pwrite(sparse.fileno(), b"middle", 1 << 20)
        sparse.truncate(5 << 20)
    with open("allocated", "wb") as allocated:
        os.posix_fallocate(allocated.fileno(), 0, 1 << 20)
    os.chdir("/")
"""


def assert_same_in_clones(stage: Stage, prelude: str, expression: str) -> None:
    """In a clone, and in a clone of that."""
    with stage.python(prelude) as guest:
        before = guest.ask(expression)
        assert not before.startswith("E")
        assert guest.checkpoint(stage.image) == DONE
    for _ in range(2):
        with stage.restored() as clone:
            assert clone.ask(expression) == before
            assert clone.checkpoint(stage.image) == DONE


def test_a_tmpfs_comes_back_whole(stage: Stage) -> None:
    assert_same_in_clones(stage, TREE + "fill('/tmp'); os.unlink('/dev/full'); os.mkdir('/dev/new')",
                          "describe('/tmp'), os.listdir('/dev'), os.statvfs('/tmp').f_bfree")


def test_a_large_file_is_read_from_the_image_until_it_changes(stage: Stage) -> None:
    stage.save_python(TOOLS + "for name in 'abcd': Path('/tmp', name).write_bytes(b'old' * 500_000)\n"
                      "a, b, c, d = (os.open('/tmp/' + name, os.O_RDWR) for name in 'abcd')")
    changes = ("os.pwrite(a, b'new', 3), os.ftruncate(b, 4), mmap.mmap(c, 0).write(b'new'),"
               "mmap.mmap(d, 0, mmap.MAP_PRIVATE).write(b'new')")
    for _ in range(2):
        with stage.restored() as clone:
            assert clone.ask("{read('/tmp/' + name) == 'old' * 500_000 for name in 'abcd'}") == "{True}"
            clone.ask(changes)
            assert clone.ask("[os.pread(fd, 7, 0).decode() for fd in (a, b, c, d)]") == str(
                ["oldnewo", "oldo", "newoldo", "oldoldo"])
            assert clone.ask("os.pread(a, 9, 1_499_997)") == "b'old'"


def populate(work: Path) -> None:
    for name in ("kept", "changed", "removed", "moved/inner", "one", "mode", "held", "gone/inner"):
        (work / name).parent.mkdir(exist_ok=True)
        (work / name).write_text(name)
    os.link(work / "one", work / "two")


def test_an_overlay_comes_back_with_its_whiteouts(stage: Stage) -> None:
    work = give_own_root(stage.bundle, populate)
    lower = contents(work)
    stage = Stage(stage.runtime.with_options("--overlay"), stage.bundle)
    changes = """
Path("changed").write_text("anew"), os.unlink("removed"), os.rename("moved", "there"), shutil.rmtree("gone")
Path("one").write_text("both"), os.unlink("one"), os.chmod("mode", 0o600), os.mkdir("gone")
held = open("held")
os.unlink("held"), fill("/work"), os.stat("/work/two")
"""
    assert_same_in_clones(stage, TREE + changes, "describe('/work'), os.pread(held.fileno(), 9, 0)")
    assert contents(work) == lower

    (work / "changed").unlink()
    (work / "kept").write_text("from outside")
    with stage.restored() as clone:
        assert clone.ask("[read('/work/' + name) for name in ('changed', 'kept', 'two', 'there/inner')]") == str(
            ["anew", "from outside", "both", "moved/inner"])
    (work / "mode").unlink()
    assert_one_line(stage.restore(), "cannot find /work/mode")


def test_a_private_mapping_keeps_the_bytes_from_before_a_copy_up(stage: Stage) -> None:
    give_own_root(stage.bundle, populate)
    changes = """
held = [open(name) for name in ("changed", "kept")]
maps = [mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ) for file in held]
Path("changed").write_text("anew"), os.truncate("kept", 0)
"""
    overlaid = Stage(stage.runtime.with_options("--overlay"), stage.bundle)
    assert_same_in_clones(overlaid, TOOLS + changes, "[each[:] for each in maps]")


def test_an_overlays_file_that_the_host_removed_is_reached_through_proc(stage: Stage) -> None:
    work = give_own_root(stage.bundle, populate)
    stage = Stage(stage.runtime.with_options("--overlay"), stage.bundle)
    with stage.python("held = open('held')") as guest:
        (work / "held").unlink()
        assert guest.checkpoint(stage.image) == DONE
    with stage.restored() as clone:
        assert clone.ask("os.stat(f'/proc/self/fd/{held.fileno()}').st_size") == "4"


def test_a_new_mount_may_cover_what_an_overlay_has_changed(stage: Stage) -> None:
    give_own_root(stage.bundle, populate)
    (stage.bundle.volume / "cover").write_text("cover")
    stage = Stage(stage.runtime.with_options("--overlay"), stage.bundle)
    stage.save_python("import os, shutil; os.chmod('one', 0o600); shutil.rmtree('gone'); os.mkdir('own')")
    for name in ("one", "gone/inner", "new/inner"):
        stage.bundle.bind(f"/work/{name}", stage.bundle.volume / "cover")
    with stage.restored() as clone:
        assert clone.ask("read('one'), read('gone/inner')") == "('cover', 'cover')"
        assert clone.ask("os.stat('own').st_ino == os.stat('new').st_ino") == "False"


def test_an_image_without_an_overlay_restores_under_one(stage: Stage) -> None:
    work = give_own_root(stage.bundle, populate)
    stage.save_python("kept = open('kept', 'r+b', 0)")
    with Stage(stage.runtime.with_options("--overlay"), stage.bundle).restored() as clone:
        assert clone.ask("kept.write(b'K'), read('kept')") == "(1, 'Kept')"
    assert (work / "kept").read_text() == "kept"


def test_files_of_a_volume_are_opened_by_path(stage: Stage) -> None:
    volume = stage.bundle.volume
    (volume / "data").write_text("0123456789")
    stage.save_python("import os; data, log = open('/mnt/data', 'rb', 0), open('/mnt/log', 'ab', 0); data.read(4)\n"
                      "twin = os.dup(data.fileno())")
    (volume / "new").write_text("abcdefghij")
    (volume / "new").rename(volume / "data")
    (volume / "log").write_text("outside ")
    with stage.restored() as clone:
        assert clone.ask("data.read(2), os.read(twin, 2), log.write(b'inside')") == "(b'ef', b'gh', 6)"
    assert (volume / "log").read_text() == "outside inside"


def replace_by_folder(file: Path) -> None:
    file.unlink()
    file.mkdir()


def replace_by_link(folder: Path) -> None:
    folder.symlink_to(folder.rename(folder.with_name("elsewhere")).name)


def test_what_keeps_a_file_from_being_opened_is_named(stage: Stage) -> None:
    folder = stage.bundle.volume / "folder"
    folder.mkdir()
    stage.save_python("log = open('/mnt/folder/log', 'w')")
    damages: list[tuple[Callable[[], object], str]] = [
        ((folder / "log").unlink, "cannot find /mnt/folder/log"),
        (lambda: replace_by_folder(folder / "log"), "/mnt/folder/log is another type of file"),
        (lambda: replace_by_link(folder), "cannot find /mnt/folder/log"),
    ]
    for damage, words in damages:
        damage()
        assert_one_line(stage.restore(), words)
        shutil.rmtree(folder.resolve())
        folder.unlink(missing_ok=True)
        folder.mkdir()
        (folder / "log").touch()
    assert stage.restore() == DONE

    mounts = stage.bundle.config["mounts"]
    stage.bundle.mount("/mnt/folder", "tmpfs", "tmpfs")
    assert_one_line(stage.restore(), "/mnt/folder/log")
    mounts.pop()
    mounts[-1]["options"] = ["rbind", "ro"]
    assert_one_line(stage.restore(), "cannot write to /mnt/folder/log", "ead-only")
    mounts.pop()
    assert_one_line(stage.restore(), "no mount at /mnt")


REMOVED = TOOLS + """
os.chdir("/mnt")
unnamed = os.open(".", os.O_TMPFILE | os.O_RDWR, 0o640)
written, outside = os.open("written", os.O_CREAT | os.O_WRONLY), os.open("outside", os.O_RDONLY)
rotated, linked = os.open("rotated", os.O_CREAT | os.O_WRONLY), os.open("first", os.O_CREAT | os.O_WRONLY)
os.write(unnamed, b"unnamed"), os.setxattr(unnamed, "user.a", b"b"), os.pwrite(written, b"far" * 200_000, 9 << 20)
os.unlink("written"), os.link("first", "second"), os.unlink("first")
os.makedirs("a/b/c"), os.chdir("a/b/c"), shutil.rmtree("/mnt/a")
places = lambda: [(os.readlink(f"/proc/self/fd/{fd}"), os.fstat(fd)[:4]) for fd in (unnamed, written)]
"""


def test_files_that_have_lost_their_names(stage: Stage) -> None:
    volume = stage.bundle.volume
    (volume / "outside").write_text("outside")
    with stage.python(REMOVED) as guest:
        (volume / "outside").unlink()
        (volume / "old").mkdir()
        (volume / "rotated").rename(volume / "old/rotated")
        before = guest.ask("places()")
        assert guest.checkpoint(stage.image) == DONE
    with stage.restored() as clone:
        assert clone.ask("places()") == before
        assert clone.ask("os.read(outside, 9), os.getxattr(unnamed, 'user.a')") == "(b'outside', b'b')"
        assert clone.ask("open(f'/proc/self/fd/{written}', 'rb').read() == bytes(9 << 20) + b'far' * 200_000") == "True"
        assert clone.ask("os.fstat(written).st_blocks < 4096, os.readlink('/proc/self/cwd')") == str(
            (True, "/mnt/a/b/c (deleted)"))
        assert clone.ask("os.mkdir('d')") == "ENOENT"
        clone.ask("os.write(rotated, b'rotated'), os.write(linked, b'linked'),"
                  "call('linkat', -100, f'/proc/self/fd/{unnamed}', -100, '/mnt/named', 0x400)")
    assert contents(volume) == {"old": None, "old/rotated": "rotated", "second": "linked", "named": "unnamed"}


def test_a_file_being_written_whose_name_is_unknown_fails_the_checkpoint(stage: Stage) -> None:
    with stage.python("log = open('/mnt/log', 'wb', 0)") as guest:
        (stage.bundle.volume / "log").rename(stage.bundle.folder / "log")
        assert_one_line(guest.checkpoint(stage.image), "cannot find the present name of /mnt/log")
        assert guest.ask("log.write(b'on')") == "2"
    assert (stage.bundle.folder / "log").read_text() == "on"


def test_a_listing_goes_on_though_its_names_were_removed(stage: Stage) -> None:
    for number in range(500):
        (stage.bundle.volume / f"{number:0200}").touch()
    stage.save_python("import os; entries = os.scandir('/mnt')\nfor _ in range(300): os.unlink(next(entries))")
    with stage.restored() as clone:
        assert clone.ask("len([os.unlink(entry) for entry in entries]), os.listdir('/mnt')") == "(200, [])"


def test_locks_are_held_on_the_host_again(stage: Stage) -> None:
    stage.save_python("import fcntl; file = open('/mnt/file', 'w+'); fcntl.lockf(file, fcntl.LOCK_EX, 5, 10)\n"
                      "fcntl.flock(file, fcntl.LOCK_SH)")
    with (stage.bundle.volume / "file").open("r+") as file:
        with stage.restored() as clone:
            assert clone.ask("len(read('/proc/locks').splitlines())") == "2"
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 10)
            with pytest.raises(BlockingIOError):
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, 14)
            with pytest.raises(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(file, fcntl.LOCK_EX)
        assert_one_line(stage.restore(), "another process has locked /mnt/file")


def test_a_watch_keeps_its_queue_and_hears_the_host_again(stage: Stage) -> None:
    stage.save_python(TOOLS + """
watcher = call("inotify_init")
call("inotify_add_watch", watcher, "/tmp", 0x100), call("inotify_add_watch", watcher, "/mnt", 0x100)
os.mkdir("/tmp/before")
event = lambda: struct.unpack("i12x6s10x", os.read(watcher, 32))
""")
    with stage.restored() as clone:
        assert clone.ask("event()") == "(1, b'before')"
        (stage.bundle.volume / "behind").touch()
        assert clone.ask("event()") == "(2, b'behind')"


@pytest.mark.parametrize("is_removed", [False, True])
def test_what_waits_in_a_fifo_of_the_host_is_kept(stage: Stage, is_removed: bool) -> None:
    with stage.python("import os; os.mkfifo('/mnt/fifo'); end = os.open('/mnt/fifo', os.O_NONBLOCK)") as guest:
        (stage.bundle.volume / "fifo").write_text("waiting")
        assert guest.ask(f"fcntl.fcntl(end, fcntl.F_SETPIPE_SZ, 8192), {is_removed} and os.unlink('/mnt/fifo')")
        assert guest.checkpoint(stage.image, "--leave-running") == DONE
        assert guest.ask("os.read(end, 99)") == "b'waiting'"
    with stage.restored() as clone:
        assert clone.ask("os.read(end, 99), os.read(end, 99), fcntl.fcntl(end, fcntl.F_GETPIPE_SZ)") == str(
            (b"waiting", b"", 8192))


def test_opens_that_wait_for_a_writer_go_on_waiting(stage: Stage) -> None:
    prelude = """
import os, threading
os.mkfifo("/mnt/fifo")
ends = []
readers = [threading.Thread(target=lambda: ends.append(os.open("/mnt/fifo", os.O_RDONLY))) for _ in range(3)]
for reader in readers:
    reader.start()
"""
    with stage.python(prelude) as guest:
        assert guest.checkpoint(stage.image, "--leave-running") == DONE
        assert guest.checkpoint(stage.image) == DONE
    with stage.restored() as clone:
        assert clone.ask("ends") == "[]"
        clone.ask("os.open('/mnt/fifo', os.O_RDWR), [reader.join() for reader in readers]")
        assert clone.ask("len(ends)") == "3"


def test_files_of_proc_keep_their_text_and_their_subject(stage: Stage) -> None:
    prelude = TOOLS + """
child = os.fork() or os._exit(0)
names = f"{child}/stat self/fd self/net/tcp self/ns/net self/mem 1/task/1/comm self/fdinfo/0 sys/kernel/ostype uptime"
files = [os.open("/proc/" + name, os.O_RDONLY) for name in names.split()]
os.wait(), os.read(files[-1], 1)

def look(fd):
    try:
        return os.readlink(f"/proc/self/fd/{fd}"), os.fstat(fd).st_ino, os.pread(fd, 12, 1)
    except OSError as error:
        return error.errno
"""
    assert_same_in_clones(stage, prelude, "[look(fd) for fd in files], os.listdir(files[1]),"
                          "os.pread(files[4], 4, id(b'text') + 32), os.stat('/proc/version').st_ino")


MOUNTS = TOOLS + """
os.makedirs("/tmp/own"), os.mkdir("/tmp/bound"), os.mkdir("/tmp/gone"), os.mkdir("/tmp/moved")
call("mount", "own", "/tmp/moved", "tmpfs", 0, "size=1m"), Path("/tmp/moved/file").write_text("own")
call("mount", "own", "/tmp/own", "tmpfs", 2, None), os.mkdir("/tmp/own/inner")
call("mount", "/tmp/moved", "/tmp/own/inner", None, 8192, None)
call("mount", "/mnt", "/tmp/bound", None, 4096, None), call("mount", None, "/dev/shm", None, 32 | 14, "size=2m")
call("mount", "gone", "/tmp/gone", "tmpfs", 0, None)
detached = open("/tmp/gone/file", "w+b", 0)
detached.write(b"detached"), call("umount2", "/tmp/gone", 2)
"""


def test_the_guests_own_mounts_come_back_within_the_bundle(stage: Stage) -> None:
    stage.bundle.set_capabilities([*DOCKER_CAPABILITIES, "SYS_ADMIN"])
    assert_same_in_clones(stage, MOUNTS, "repr(read('/proc/self/mountinfo')), describe('/tmp/own'),"
                          "os.pread(detached.fileno(), 9, 0), os.statvfs('/dev/shm').f_blocks")
    stage.bundle.config["mounts"][-1]["options"] = ["rbind", "ro", "noexec"]
    with stage.restored() as clone:
        assert clone.ask("os.statvfs('/tmp/bound').f_flag & 9, libc.mount(None, b'/tmp/bound', None, 4128, None)") == (
            "(9, -1)")
    stage.bundle.set_capabilities(DOCKER_CAPABILITIES)
    assert_one_line(stage.restore(), "CAP_SYS_ADMIN")


def test_device_numbers_go_round_past_those_in_use(stage: Stage) -> None:
    stage.bundle.set_capabilities([*DOCKER_CAPABILITIES, "SYS_ADMIN"])
    stage.save_python(MOUNTS)
    write_fields(stage.image, "mounts", struct.pack("<I", LAST_MINOR) + read_fields(stage.image, "mounts")[4:])
    devices = "[line.split()[2] for line in open('/proc/self/mountinfo')]"
    with stage.restored() as clone:
        assert clone.ask("call('mount', 'new', '/tmp/gone', 'tmpfs', 0, None)") == "0"
        *others, new = ast.literal_eval(clone.ask(devices))
        assert new not in others and int(new.removeprefix("0:")) < LAST_MINOR
        assert clone.checkpoint(stage.image) == DONE
    with stage.restored() as clone:
        assert clone.ask(f"{devices}[-1]") == new


def test_a_guest_that_has_used_every_mount_id_can_be_restored(stage: Stage) -> None:
    stage.bundle.set_capabilities([*DOCKER_CAPABILITIES, "SYS_ADMIN"])
    stage.save_python(MOUNTS)
    fields = read_fields(stage.image, "mount")
    write_fields(stage.image, "mount", fields[:4] + struct.pack("<I", LAST_MOUNT_ID - 1) + fields[8:])
    mount = "libc.mount(b'new', b'/tmp/gone', b'tmpfs', 0, None) and ctypes.get_errno()"
    with stage.restored() as clone:
        assert [clone.ask(mount), clone.ask(mount)] == ["0", str(errno.ENOSPC)]
        mounts = clone.ask("repr(read('/proc/self/mountinfo'))")
        assert f"{LAST_MOUNT_ID} " in mounts and clone.checkpoint(stage.image) == DONE
    with stage.restored() as clone:
        assert clone.ask("repr(read('/proc/self/mountinfo'))") == mounts


def test_mounts_may_come_in_another_order_and_be_more_or_fewer(stage: Stage) -> None:
    bundle, mounts = stage.bundle, stage.bundle.config["mounts"]
    (bundle.volume / "shared").write_text("shared")
    bundle.bind("/opt", bundle.volume)
    stage.save_python("import os; os.makedirs('/tmp/a/b'); open('/tmp/a/own', 'w').write('own')\n"
                      "held = open('/mnt/shared')")
    mounts.pop()
    mounts.insert(0, mounts.pop())
    bundle.bind("/tmp/a/b/c", bundle.volume)
    with stage.restored() as clone:
        assert clone.ask("held.read(), read('/tmp/a/own'), read('/tmp/a/b/c/shared')") == "('shared', 'own', 'shared')"
        assert clone.ask("sorted(os.listdir('/tmp/a'))") == "['b', 'own']"
    bundle.bind("/tmp/a/own", bundle.volume)
    assert_one_line(stage.restore(), "a/own", "another type")


def test_a_mount_that_the_guest_has_moved_fails_the_checkpoint(stage: Stage) -> None:
    stage.bundle.bind("/tmp/a/volume", stage.bundle.volume)
    with stage.python("import os; os.rename('/tmp/a', '/tmp/b')") as guest:
        assert_one_line(guest.checkpoint(stage.image), "moved the mount at /tmp/a/volume to /tmp/b/volume")
        assert guest.ask("os.rename('/tmp/b', '/tmp/a')") == "None"
        assert guest.checkpoint(stage.image) == DONE
    assert stage.restore() == DONE


def shrink_tmpfs(bundle: Bundle) -> None:
    next(mount for mount in bundle.config["mounts"] if mount["destination"] == "/tmp")["options"].append("size=1m")


def test_the_files_must_fit_the_restoring_bundle(stage: Stage) -> None:
    give_own_root(stage.bundle, populate)

    def capped(size: str) -> Stage:
        return Stage(stage.runtime.with_options("--overlay", f"--overlay-size={size}"), stage.bundle)

    with capped("2m").python("open('/tmp/file', 'wb').write(bytes(2 << 20)); full = open('full', 'wb', 0)") as guest:
        assert guest.ask("[full.write(bytes(1 << 20)) for _ in range(9)]") == "ENOSPC"
        assert guest.ask("[os.mkdir(str(number)) for number in range(99)]") == "ENOSPC"
        assert guest.ask("os.unlink('removed')") == "None"
        assert guest.checkpoint(stage.image) == DONE
    with capped("2m").restored() as clone:
        assert clone.ask("full.write(bytes(9000))") == "ENOSPC"
        assert clone.ask("full.truncate(0), full.seek(0), full.write(bytes(9000))") == "(0, 0, 9000)"
    assert_one_line(capped("1m").restore(), "exceed the limit")
    shrink_tmpfs(stage.bundle)
    assert_one_line(capped("2m").restore(), "cannot hold")


def test_an_image_opens_nothing_that_the_bundle_keeps_from_its_user(stage: Stage) -> None:
    secret = stage.bundle.volume / "folder/secret"
    secret.parent.mkdir()
    secret.touch()
    stage.bundle.process.update(user={"uid": 7, "gid": 7}, noNewPrivileges=True)
    stage.bundle.set_capabilities([])
    (stage.bundle.volume / "covered").mkdir(0o700)
    stage.bundle.mount("/mnt/covered", "tmpfs", "tmpfs", "mode=777")
    stage.save_python("held = open('/mnt/folder/secret'), open('/proc/version'), open('/mnt/covered/own', 'w')")
    assert stage.restore() == DONE
    secret.chmod(0o600)
    assert_one_line(stage.restore(), "cannot open /mnt/folder/secret")
    secret.chmod(0o644)
    secret.parent.chmod(0o700)
    assert_one_line(stage.restore(), "cannot reach /mnt/folder/secret")
    secret.parent.chmod(0o755)
    stage.bundle.config["linux"]["maskedPaths"].append("/proc/version")
    assert_one_line(stage.restore(), "hides /proc/version")


def test_a_sandbox_whose_files_fill_its_memory_fits_its_limit_again(stage: Stage) -> None:
    stage.bundle.config["linux"]["resources"]["memory"]["limit"] = 64 << 20
    fill = "[open(f'/tmp/{os.urandom(8).hex()}', 'wb', 0).write(bytes(200_000)) for _ in range(999)]"
    with stage.python() as guest:
        assert guest.ask(fill) == "ENOSPC"
        count = guest.ask("len(os.listdir('/tmp'))")
        assert guest.checkpoint(stage.image) == DONE
    with stage.restored() as clone:
        assert clone.ask("len(os.listdir('/tmp'))") == count
        assert clone.ask(fill) == "ENOSPC"


def test_a_removed_file_with_a_hole_need_not_fit_in_memory(stage: Stage) -> None:
    stage.bundle.config["linux"]["resources"]["memory"] = {"limit": 64 << 20}
    stage.save_python("import os; fd = os.open('/mnt/file', os.O_RDWR | os.O_CREAT); os.unlink('/mnt/file')\n"
                      "for i in range(1, 80): os.pwrite(fd, bytes([i]) * (1 << 20), i << 20); os.fdatasync(fd)\n")
    with stage.restored() as clone:
        assert clone.ask("[os.pread(fd, 1, i << 20)[0] for i in range(80)] == list(range(80))") == "True"
