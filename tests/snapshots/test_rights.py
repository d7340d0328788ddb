"""What root put in an image gives a clone of an ordinary user no way into the host's files, and no other identity."""
import os
from copy import deepcopy
from pathlib import Path

import pytest

from acls import ACCESS, acl_for, set_acl
from containers import TIMEOUT, assert_one_line, read_line, started
from overlays import give_own_root
from snapshots.guest import DONE, Stage
from snapshots.state_file import read_fields, write_fields

USER = 7
TOOLS = "import ctypes, os, shutil, struct, subprocess\nlibc = ctypes.CDLL(None)\n"
STEP_DOWN = f"\nos.setgroups([]), os.setgid({USER}), os.setuid({USER})"


def populate(work: Path) -> None:
    (work / "closed/inner/home").mkdir(parents=True)
    (work / "closed/inner/secret").touch()
    (work / "private").touch(0o600)
    (work / "closed").chmod(0o700)
    os.chown(work / "closed/inner/home", USER, USER)
    (work / "set-id").touch()
    (work / "set-id").chmod(0o6755)


def with_overlay(stage: Stage) -> Stage:
    give_own_root(stage.bundle, populate)
    return Stage(stage.runtime.with_options("--overlay"), stage.bundle)


def as_user(stage: Stage) -> Stage:
    bundle = deepcopy(stage.bundle)
    bundle.process.update(user={"uid": USER, "gid": USER}, noNewPrivileges=False)
    bundle.set_capabilities([])
    return Stage(stage.runtime, bundle)


# What root does before it becomes the user, and what the refusal must say.
REFUSED = {
    "moved": ("os.rename('closed/inner/secret', 'mine'), shutil.rmtree('closed')", "original of secret"),
    "removed": ("held = open('private'); os.unlink('private')", "cannot open /work/private"),
    "watched": ("libc.inotify_add_watch(libc.inotify_init(), b'/mnt/closed', 256)", "cannot watch /mnt/closed"),
    "watched_deep": ("libc.inotify_add_watch(libc.inotify_init(), b'/mnt/closed/inner', 256)", "cannot watch"),
    "sysctl": ("held = open('/proc/sys/net/core/somaxconn', 'w')", "cannot open /proc/sys/net/core/somaxconn"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_the_user_cannot_get_is_refused(stage: Stage, name: str) -> None:
    action, words = REFUSED[name]
    stage = with_overlay(stage)
    populate(stage.bundle.volume)
    stage.bundle.config["linux"]["readonlyPaths"] = []
    stage.save_python(TOOLS + action + STEP_DOWN)
    assert_one_line(as_user(stage).restore(), words)
    assert stage.restore() == DONE


def test_a_user_keeps_what_it_wrote_in_a_working_folder_that_it_could_not_reach(stage: Stage) -> None:
    stage = as_user(with_overlay(stage))
    stage.bundle.process["cwd"] = "/work/closed/inner/home"
    stage.save_python("open('own', 'w').write('kept')")
    with stage.restored() as clone:
        assert clone.ask("read('own')") == "kept"


def test_a_link_in_the_place_of_the_working_folder_opens_nothing(stage: Stage) -> None:
    populate(stage.bundle.volume)
    stage.bundle.process["cwd"] = "/tmp/start"
    stage.save_python(TOOLS + "held = open('/mnt/closed/inner/secret'); os.chdir('/'); os.rmdir('/tmp/start'); "
                      "os.symlink('/mnt/closed/inner', '/tmp/start')" + STEP_DOWN)
    assert_one_line(as_user(stage).restore(), "cannot reach /mnt/closed/inner/secret")


def test_a_terminal_that_is_passed_off_as_the_console_covers_no_other_file(stage: Stage) -> None:
    stage.bundle.set_capabilities(["SYS_ADMIN", "SETUID", "SETGID"])
    stage.save_python(TOOLS + "ends = os.openpty(); assert not libc.mount(b'/dev/pts/0', b'/etc/passwd', 0, 4096, 0)"
                      + STEP_DOWN)
    flags_at, locked = 8, 64
    fields = bytearray(read_fields(stage.image, "mount"))
    fields[flags_at] |= locked
    write_fields(stage.image, "mount", bytes(fields))
    assert_one_line(as_user(stage).restore(), "cannot mount again on /etc/passwd")


def test_programs_of_the_image_lose_their_set_id_bits_and_capabilities(stage: Stage) -> None:
    stage = with_overlay(stage)
    stage.save_python(TOOLS + f"""
names = "new", "set-id", "/tmp/new", "own", f"/proc/self/fd/{{os.memfd_create('new')}}"
for name in names:
    shutil.copyfile("/usr/bin/id", name)
    if name == "own":
        os.chown(name, {USER}, {USER})
    os.chmod(name, 0o6755)
os.setxattr("new", "security.capability", struct.pack("5I", 0x2000001, 1 << 7, 0, 0, 0))
""" + STEP_DOWN)
    expression = "[oct(os.stat(name).st_mode >> 9 & 7) for name in names], os.listxattr('new')"
    with stage.restored() as free, as_user(stage).restored() as curbed:
        assert free.ask(expression) == str((["0o6"] * 5, ["security.capability"]))
        assert curbed.ask(expression) == str((["0o0", "0o0", "0o0", "0o6", "0o0"], []))
        assert curbed.ask("subprocess.check_output(['./set-id', '-u'])") == str(b"7\n")


def test_the_lists_of_anothers_files_follow_the_hosts(stage: Stage) -> None:
    stage = with_overlay(stage)
    work = stage.bundle.folder / "root/work"
    (work / "private").chmod(0o640)
    for name, rights, mode in ("denied", 0, 0o644), ("granted", 4, 0o640):
        (work / name).touch()
        set_acl(work / name, ACCESS, acl_for(USER, rights, mode))
    stage.save_python(TOOLS + f"""
os.setxattr("private", "{ACCESS}", {acl_for(USER, 4, 0o640)!r})
os.removexattr("denied", "{ACCESS}"), os.removexattr("granted", "{ACCESS}")
""" + STEP_DOWN)
    expression = "[os.access(name, os.R_OK) for name in ('private', 'denied', 'granted')]"
    with stage.restored() as free, as_user(stage).restored() as curbed:
        assert free.ask(expression) == "[True, True, False]"
        assert curbed.ask(expression) == "[False, False, True]"


def test_a_descriptor_of_a_processs_memory_cannot_stand_for_another_file(stage: Stage) -> None:
    stage.save_python("held = open('/proc/self/mem', 'rb')")
    path_size = 8
    program, memory = read_fields(stage.image, "file"), read_fields(stage.image, "process memory")
    write_fields(stage.image, "process memory", program[:path_size] + memory[path_size:])
    assert_one_line(stage.restore(), "malformed (process memory")


def test_descriptors_must_fit_the_bundles_limit(stage: Stage) -> None:
    stage.save_python("import os; held = [os.dup(0) for _ in range(64)]")
    stage.bundle.process["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 64, "hard": 64}]
    assert_one_line(stage.restore(), "RLIMIT_NOFILE")


def test_a_sandbox_is_not_given_up_for_an_image_that_its_bundle_would_refuse(stage: Stage) -> None:
    with as_user(stage).python() as guest:
        with started(*guest.container.argv("exec", "--user", "0"), "sh", "-c", "echo $$; read line") as command:
            pid = read_line(command.stdout).strip()
            assert_one_line(guest.checkpoint(stage.image), f"process {pid} ", f"only user {USER}")
            command.communicate(b"\n", TIMEOUT)
        assert guest.ask("1") == "1" and guest.checkpoint(stage.image) == DONE
