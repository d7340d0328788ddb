"""What the host and a running guest see of each other's changes to the root and to volumes."""
import fcntl
import os
import shutil
import stat
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pytest

from conversation import conversation
from overlays import WORK, give_own_root
from rig.bundle import Bundle
from rig.runtime import Result, Runtime


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 20
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


@pytest.mark.parametrize("warm_up", [0, 2000], ids=["by asking", "by watching"])
def test_a_volume_shows_each_outside_change_at_once(
        glacis: Runtime, make_bundle: Callable[..., Bundle], warm_up: int) -> None:
    bundle = make_bundle()
    folder = bundle.volume / "folder"
    folder.mkdir()
    file, other = folder / "file", folder / "other"
    with conversation(glacis, bundle) as ask:
        def check(expression: str, expected: str) -> None:
            assert [ask(expression), ask(expression)] == [expected, expected]

        ask(f"[os.path.exists('folder/file') for _ in range({warm_up})]")
        check("read('folder/file')", "ENOENT")
        file.write_text("one")
        check("read('folder/file'), os.stat('folder/file').st_size", "('one', 3)")
        file.write_text("longer")
        check("os.stat('folder/file').st_size, os.stat('folder').st_nlink", f"(6, {folder.stat().st_nlink})")
        os.chown(file, 7, 8)
        check("os.stat('folder/file').st_uid", "7")
        other.write_text("two")
        check("sorted(os.listdir('folder'))", "['file', 'other']")
        other.rename(file)
        check("read('folder/file'), os.listdir('folder')", "('two', ['file'])")
        os.utime(folder, (1, 1))
        check("os.stat('folder').st_mtime", "1.0")
        file.unlink()
        check("os.stat('folder').st_mtime > 1", "True")
        file.symlink_to("nowhere")
        check("os.readlink('folder/file')", "nowhere")
        folder.rename(bundle.volume / "moved")
        check("os.lstat('folder/file')", "ENOENT")
        check("os.readlink('moved/file')", "nowhere")


WATCH_THE_VOLUME = "[os.path.exists('warm') for _ in range(1100)]"


@pytest.mark.parametrize("warm_up", [0, 2000], ids=["by asking", "by watching"])
@pytest.mark.parametrize("folder", ["/mnt", "."], ids=["a volume's root", "the working folder"])
def test_a_folder_that_no_lookup_leads_to_is_judged_as_it_is_now(
        glacis: Runtime, make_bundle: Callable[..., Bundle], folder: str, warm_up: int) -> None:
    bundle = make_bundle()
    bundle.process["user"] = {"uid": 1234, "gid": 1234}
    (bundle.volume / "file").touch()
    with conversation(glacis, bundle) as ask:
        ask(f"[os.path.exists('warm') for _ in range({warm_up})]")
        for call in ("os.listdir('%s')", "os.chdir('%s')", "os.stat('%s/file')",
                     "os.mkdir('%s/' + os.urandom(8).hex())"):
            for mode, outcome in (0o777, "True"), (0o700, "EACCES"), (0o777, "True"):
                bundle.volume.chmod(mode)
                assert ask(f"bool([{call % folder}])") == outcome, call


def test_an_overlays_working_folder_follows_the_hosts_mode(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    bundle.process["user"] = {"uid": 1234, "gid": 1234}
    work = give_own_root(bundle, lambda folder: (folder / "file").write_text("text"))
    with conversation(glacis.with_options("--overlay"), bundle) as ask:
        assert ask(f"os.chdir('{WORK}') or read('file')") == "text"
        work.chmod(0o700)
        assert eventually(lambda: ask("read('file')") == "EACCES")


def test_a_volume_of_one_file_is_judged_as_it_is_now(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    bundle.process["user"] = {"uid": 1234, "gid": 1234}
    file = bundle.folder / "program"
    file.write_text("#!/bin/sh\n")
    file.chmod(0o700)
    (bundle.volume / "program").touch()
    bundle.bind("/mnt/program", file, writable=True)
    with conversation(glacis, bundle, "import subprocess") as ask:
        for call in ("read('program')", "open('program', 'a').close()", "os.truncate('program', 10)",
                     "subprocess.run('./program')"):
            for owner, outcome in (1234, "True"), (0, "EACCES"), (1234, "True"):
                os.chown(file, owner, 0)
                assert ask(f"bool([{call}])") == outcome, call
        file.chmod(0o400)
        assert ask("os.access('program', os.W_OK), bool(read('program'))") == "(False, True)"
        with file.open() as reader:  # the host refuses this lease while the file is open elsewhere
            assert eventually(lambda: can_lease(reader.fileno()))


def can_lease(fd: int) -> bool:
    with suppress(BlockingIOError):
        return fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK) == 0
    return False


def test_names_that_were_never_asked_for_show_outside_changes_at_once(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    folder = bundle.volume / "folder"
    with conversation(glacis, bundle) as ask:
        ask(WATCH_THE_VOLUME)
        ask("os.mkdir('folder')")
        makers: list[Callable[[Path], object]] = [
            Path.touch, Path.mkdir, os.mkfifo, lambda path: path.symlink_to("."),
            lambda path: os.link(folder / "0-Name", path), lambda path: (folder / "1-Name").rename(path)]
        for suffix in ("Name", "name", "n\u00e4me"):
            for number, make in enumerate(makers):
                if suffix != "Name" and make is makers[-1]:
                    (folder / "1-Name").mkdir()
                assert ask(f"any(os.path.exists(f'folder/{number}-{{n}}') for n in range(50))") == "False"
                make(folder / f"{number}-{suffix}")
                assert ask(f"os.path.lexists({ascii(f'folder/{number}-{suffix}')})") == "True", (number, suffix)


def test_a_name_shows_after_more_changes_than_the_host_reports(
        glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    queue_size = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if queue_size > 100_000:
        pytest.skip("the host's inotify queue is too long to fill")
    folder = bundle.volume / "folder"
    with conversation(glacis, bundle) as ask:
        ask(WATCH_THE_VOLUME)
        ask("os.mkdir('folder'), open('folder/a', 'w').close(), open('folder/b', 'w').close()")
        assert ask("os.path.exists('folder/other')") == "False"
        names = [str(folder / "a"), str(folder / "b")]
        for number in range(queue_size + 1):
            os.utime(names[number % 2])
        (folder / "unreported").touch()
        assert ask("os.path.exists('folder/unreported')") == "True"


def test_looking_up_names_leaves_a_folders_time_of_access(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    folder = bundle.volume / "folder"
    folder.mkdir()
    for number in range(100):
        (folder / str(number)).write_text("x" * number)
    os.utime(folder, (1, 1))
    with conversation(glacis, bundle) as ask:
        ask(WATCH_THE_VOLUME)
        assert ask("all(os.stat(f'folder/{n}').st_size == n for n in range(100))") == "True"
    assert folder.stat().st_atime == 1


def test_unlink_judges_a_name_as_it_is_now(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    bundle.process["user"] = {"uid": 1234, "gid": 1234}
    file = bundle.volume / "file"

    def replace_with(make: Callable[[Path], object]) -> None:
        file.unlink()
        make(file)

    changes: list[tuple[Callable[[], object], str]] = [
        (lambda: None, "None"), (file.unlink, "ENOENT"), (lambda: replace_with(Path.touch), "EPERM"),
        (lambda: os.chown(file, 7, 7), "EPERM"), (lambda: bundle.volume.chmod(0o755), "EACCES"),
        (lambda: os.link(file, bundle.volume / "second"), "None")]
    with conversation(glacis, bundle) as ask:
        for change, outcome in changes:
            bundle.volume.chmod(0o1777)
            assert ask("open('file', 'x').close(), os.listdir().count('file')") == "(None, 1)"
            ask("os.stat('.')")
            change()
            assert ask("os.unlink('file')") == outcome
            assert file.exists() == (outcome in ("EPERM", "EACCES"))
            file.unlink(missing_ok=True)
        assert ask("os.stat('second').st_nlink") == "1"


def make_folders(parent: Path, count: int) -> None:
    for number in range(count):
        (parent / str(number)).mkdir()
        (parent / str(number) / "file").touch()


@pytest.mark.parametrize("user", [0, 1234])
def test_a_held_folder_on_a_volume_follows_an_outside_rename(
        glacis: Runtime, make_bundle: Callable[..., Bundle], user: int) -> None:
    bundle = make_bundle()
    bundle.process["user"] = {"uid": user, "gid": user}
    make_folders(bundle.volume, 3)
    for number in range(3):
        os.chown(bundle.volume / str(number), user, user)
    with conversation(glacis, bundle) as ask:
        ask(f"{WATCH_THE_VOLUME}, os.listdir(), os.listdir()")  # the names are then known without a lookup
        ask("(opened := os.open('0', 0)), (place := os.open('1', os.O_PATH)), os.chdir('2')")
        for number in range(3):
            (bundle.volume / str(number)).rename(bundle.volume / f"moved{number}")
        assert ask("os.listdir(opened), os.listdir()") == "(['file'], ['file'])"
        for call in ("os.fsync(opened)", "os.fchmod(opened, 0o700)", "os.utime(opened)", "open('new', 'x').close()",
                     "os.close(os.open('file', 0, dir_fd=place))", "os.fchdir(place)"):
            assert ask(call) == "None", call
    assert (bundle.volume / "moved2/new").exists()


@pytest.mark.parametrize("place", ["volume", "root", "overlay"])
def test_a_folder_in_use_follows_an_outside_rename_after_many_others_were_used(
        glacis: Runtime, make_bundle: Callable[..., Bundle], place: str) -> None:
    bundle = make_bundle()
    work = bundle.volume if place == "volume" else give_own_root(bundle, lambda _: None)
    inside = "/mnt" if place == "volume" else WORK
    make_folders(work, 1500)
    with conversation(glacis.with_options("--overlay") if place == "overlay" else glacis, bundle) as ask:
        ask(f"os.chdir('{inside}/0'), os.listdir(), (place := os.open('../1', os.O_PATH)), os.listdir('../1')")
        assert ask(f"all(os.listdir(f'{inside}/{{n}}') for n in range(2, 1500))") == "True"
        for name in "01":
            (work / name).rename(work / f"moved{name}")
        assert ask("read('file'), os.close(os.open('file', 0, dir_fd=place))") == "('', None)"


@pytest.mark.parametrize("options", [(), ("--overlay",)], ids=["root", "overlay"])
def test_a_folder_that_is_lost_does_not_look_empty(
        glacis: Runtime, make_bundle: Callable[..., Bundle], options: tuple[str, ...]) -> None:
    bundle = make_bundle()
    work = give_own_root(bundle, lambda folder: make_folders(folder, 1))
    with conversation(glacis.with_options(*options), bundle) as ask:
        ask(f"os.listdir('{WORK}'), (opened := os.open('{WORK}/0', 0))")
        (work / "0").rename(work / "moved")
        assert ask("os.listdir(opened)") in ("['file']", "ESTALE")


LIST_WHILE_RENAMING = """
import os
def list_while_renaming(count):
    os.listdir()
    folders = [os.open(str(number), 0) for number in range(count)]
    ready, go = os.pipe(), os.pipe()
    if not os.fork():
        for number in range(count):
            os.write(ready[1], b'x'), os.read(go[0], 1), os.rename(str(number), f'moved{number}')
        os._exit(0)
    for number, folder in enumerate(folders):
        os.read(ready[0], 1), os.write(go[1], b'x'), sum(range(number % 40 * 40))
        if number % 3 == 0:
            os.sched_yield()
        if number % 2:
            os.fchmod(folder, 0o700)
        yield from os.listdir(folder)
"""


@pytest.mark.parametrize("place", ["volume", "root"])
def test_an_open_folder_is_usable_while_another_guest_renames_it(
        glacis: Runtime, make_bundle: Callable[..., Bundle], place: str) -> None:
    bundle = make_bundle()
    make_folders(bundle.volume if place == "volume" else give_own_root(bundle, lambda _: None), 900)
    with conversation(glacis, bundle, LIST_WHILE_RENAMING) as ask:
        ask(WATCH_THE_VOLUME if place == "volume" else f"os.chdir('{WORK}')")
        assert ask("len(list(list_while_renaming(900)))") == "900"


def test_a_walk_of_the_root_finds_what_the_host_does(
        glacis: Runtime, runc: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle("sh", "-c", "find /usr/share /usr/lib -printf '%p %y %s %m %n\\n' | sort | sha256sum")
    assert glacis.run(bundle) == runc.run(bundle)


def test_a_file_that_is_being_replaced_is_always_found(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    (bundle.volume / "file").write_text("text")
    replace = "import os\nwhile True: open('new', 'w').write('text'); os.rename('new', 'file')"
    with conversation(glacis, bundle) as ask, subprocess.Popen(["python3", "-c", replace], cwd=bundle.volume) as host:
        try:
            assert ask("{open('file', mode).read() for mode in ['r', 'r+'] * 1000}") == "{'text'}"
            for call in ("os.truncate('file', 4)", "os.chmod('file', 0o644)", "os.statvfs('file')",
                         "os.listxattr('file')"):
                assert ask(f"len([{call} for _ in range(300)])") == "300", call
        finally:
            host.kill()


def test_the_root_shows_an_outside_change_soon(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    bundle.make_root_writable()
    (bundle.folder / "upper/srv").mkdir()
    with conversation(glacis, bundle) as ask:
        assert ask("os.listdir('/srv'), os.path.exists('/srv/file')") == "([], False)"
        # The overlay is mounted only in the runtime's namespace.
        mounted = Path(f"/proc/{child_with_argument(str(bundle.folder))}/root{bundle.folder}/root")
        (mounted / "srv/file").write_text("text")
        assert eventually(lambda: ask("os.listdir('/srv'), read('/srv/file')") == "(['file'], 'text')")


def child_with_argument(argument: str) -> str:
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return next(pid for pid in children if argument in Path(f"/proc/{pid}/cmdline").read_text())


def test_a_write_to_an_image_file_shows_in_later_mappings(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    show = "python3 -c \"import mmap, os; print(mmap.mmap(os.open('/etc/passwd', 0), 4, prot=1)[:].decode())\""
    bundle = make_bundle("sh", "-c", f"{show}; echo boot 1<>/etc/passwd; {show}")
    bundle.make_root_writable()
    assert glacis.run(bundle) == Result(0, "root\nboot\n", "")


def test_new_files_have_the_guests_owner_on_the_host(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle("sh", "-ec", "cd /mnt; umask 027; echo >file; mkdir folder; mkfifo fifo; ln -s file link")
    bundle.process["user"] = {"uid": 1234, "gid": 5678}
    assert glacis.run(bundle) == Result(0, "", "")
    found = {path.name: path.lstat() for path in bundle.volume.iterdir()}
    assert {(status.st_uid, status.st_gid) for status in found.values()} == {(1234, 5678)}
    assert {name: stat.filemode(status.st_mode) for name, status in found.items()} == {
        "file": "-rw-r-----", "folder": "drwxr-x---", "fifo": "prw-r-----", "link": "lrwxrwxrwx"}


@pytest.mark.parametrize("call", ["flock", "lockf"])
def test_locks_on_a_volume_meet_the_hosts(glacis: Runtime, make_bundle: Callable[..., Bundle], call: str) -> None:
    bundle = make_bundle()
    lock = getattr(fcntl, call)
    with conversation(glacis, bundle) as ask, (bundle.volume / "file").open("w+") as file:
        ask("(reader := open('file')), (writer := open('file', 'w'))")
        lock(file, fcntl.LOCK_SH)
        assert ask(f"fcntl.{call}(reader, fcntl.LOCK_SH), fcntl.{call}(reader, fcntl.LOCK_UN)") == "(None, None)"
        assert ask(f"fcntl.{call}(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)") == "EAGAIN"
        lock(file, fcntl.LOCK_UN)
        assert ask(f"fcntl.{call}(writer, fcntl.LOCK_EX)") == "None"
        with pytest.raises(BlockingIOError):
            lock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        ask("writer.close()")
        lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("call", ["fcntl.flock(reader, fcntl.LOCK_EX)", "fcntl.lockf(reader, fcntl.LOCK_SH)",
                                  "fcntl.fcntl(reader, fcntl.F_GETLK, bytes(32))",
                                  "fcntl.flock(open('program', 'a'), fcntl.LOCK_EX)"])
def test_the_host_can_run_a_program_that_a_guest_has_locked(
        glacis: Runtime, make_bundle: Callable[..., Bundle], call: str) -> None:
    bundle = make_bundle()
    shutil.copy("/bin/true", bundle.volume / "program")
    with conversation(glacis, bundle) as ask:
        assert ask(f"bool([reader := open('program'), {call}])") == "True"
        assert eventually(lambda: subprocess.run(["env", bundle.volume / "program"], check=False).returncode == 0)


@pytest.mark.parametrize("mode", ["r+", "a"])
def test_a_readers_lock_stays_on_the_host_when_a_writer_takes_one(
        glacis: Runtime, make_bundle: Callable[..., Bundle], mode: str) -> None:
    bundle = make_bundle()
    with conversation(glacis, bundle) as ask, (bundle.volume / "file").open("w+") as file:
        assert ask("fcntl.lockf(reader := open('file'), fcntl.LOCK_SH, 2)") == "None"
        assert ask(f"fcntl.lockf(writer := open('file', '{mode}'), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 1)") == "None"
        for kind, start in (fcntl.LOCK_EX, 0), (fcntl.LOCK_SH, 1):
            with pytest.raises(BlockingIOError):
                fcntl.lockf(file, kind | fcntl.LOCK_NB, 1, start)
        assert ask("fcntl.lockf(reader, fcntl.LOCK_UN)") == "None"
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_the_host_can_run_a_program_that_a_guest_wrote(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle()
    with conversation(glacis, bundle) as ask:
        assert ask("os.system('cp /bin/true program')") == "0"
        subprocess.run([bundle.volume / "program"], check=True)
