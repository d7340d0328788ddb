"""Images that are damaged or foreign, and images that would grant more than the restoring bundle."""
import os
import shutil
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path

import pytest

from containers import ORDINARY_ID, assert_one_line, read_line, run
from rig.bundle import Bundle
from rig.runtime import Result, Runtime, temporary_bundle
from snapshots.guest import DONE, STATE, Stage
from snapshots.state_file import read_fields, require_features, write_fields


def flip(file: Path, position: int) -> None:
    with file.open("r+b") as stream:
        byte = os.pread(stream.fileno(), 1, position)
        os.pwrite(stream.fileno(), bytes([byte[0] ^ 2]), position)


def replace_by_link(file: Path) -> None:
    file.symlink_to(file.rename(file.with_name("elsewhere")))


def replace_by_fifo(file: Path) -> None:
    file.unlink()
    os.mkfifo(file)


# What is done to the state file and to a memory file, and what the refusal must say. None stands for the file's name.
DAMAGE: dict[str, tuple[Callable[[Path, Path], object], str | None]] = {
    "empty": (lambda state, _: os.truncate(state, 0), "not a glacis image"),
    "foreign": (lambda state, _: state.write_bytes(b"\x19\x43\x56\x54" * 999), "not a glacis image"),
    "later_format": (lambda state, _: flip(state, len("glacis image")), "format 3"),
    "state_cut": (lambda state, _: os.truncate(state, state.stat().st_size - 1), "altered"),
    "state_altered": (lambda state, _: flip(state, state.stat().st_size // 2), "altered"),
    "other_processor": (lambda state, _: require_features(state.parent, ["teleport"]), "CPU feature teleport"),
    "memory_cut": (lambda _, memory: os.truncate(memory, 4096), None),
    "memory_altered": (lambda _, memory: flip(memory, memory.stat().st_size // 2), None),
    "memory_missing": (lambda _, memory: memory.unlink(), None),
    "link": (lambda _, memory: replace_by_link(memory), "symbolic link"),
    "fifo": (lambda state, _: replace_by_fifo(state), "not a regular file"),
    "another_owner": (lambda _, memory: os.chown(memory, ORDINARY_ID, -1), "another owner"),
}


@pytest.fixture(scope="module")
def saved(glacis: Runtime, image: Path) -> Iterator[Stage]:
    with temporary_bundle(image, []) as bundle:
        stage = Stage(glacis, bundle)
        stage.save_python("import resource; log = open('/mnt/log', 'w')")
        yield stage


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_image_is_refused(saved: Stage, scratch: Path, name: str) -> None:
    copy = Path(shutil.copytree(saved.image, scratch / "copy"))
    memory = max(copy.glob("*.memory"), key=lambda file: file.stat().st_size)
    damage, words = DAMAGE[name]
    damage(copy / STATE, memory)
    assert_one_line(saved.restore("--image-path", copy), words or memory.name)


def test_a_copy_restores_and_a_change_in_place_is_noticed_at_once(saved: Stage, scratch: Path) -> None:
    assert saved.restore("--image-path", shutil.copytree(saved.image, scratch / "copy")) == DONE
    with saved.restored() as guest:
        assert guest.ask("1") == "1" and guest.checkpoint(scratch / "new") == DONE
    memory = max((scratch / "new").glob("*.memory"), key=lambda file: file.stat().st_size)
    times = memory.stat()
    flip(memory, 0)
    os.utime(memory, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert_one_line(saved.restore("--image-path", scratch / "new"), memory.name)


def test_the_image_of_a_container_is_not_for_do(saved: Stage) -> None:
    assert_one_line(run(*saved.runtime.command, "do", "--from", saved.image), "cannot restore")


def test_a_mapped_file_that_has_changed_is_named(stage: Stage) -> None:
    (stage.bundle.volume / "library").write_text("first")
    stage.save_python("import mmap, os; mapped = mmap.mmap(os.open('/mnt/library', 0), 0, prot=mmap.PROT_READ)")
    assert stage.restore() == DONE
    (stage.bundle.volume / "library").write_text("second")
    assert_one_line(stage.restore(), "/mnt/library", "changed")


def make_volume_read_only(bundle: Bundle) -> None:
    bundle.config["mounts"][-1]["options"] = ["rbind", "ro"]


def limit_files(bundle: Bundle) -> None:
    bundle.process["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 64, "hard": 64}]


def become_a_user(bundle: Bundle) -> None:
    bundle.process["user"] = {"uid": 7, "gid": 7}
    bundle.set_capabilities([])


def forbid_mkdir(bundle: Bundle) -> None:
    bundle.config["linux"]["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["mkdir"], "action": "SCMP_ACT_ERRNO"}]}


# How the restoring bundle is tighter, and what its refusal must say.
REFUSED: dict[str, tuple[Callable[[Bundle], object], str]] = {
    "user": (become_a_user, "only user 7"),
    "read_only_volume": (make_volume_read_only, "cannot write to /mnt/log"),
    "no_volume": (lambda bundle: bundle.config["mounts"].pop(), "no mount at /mnt"),
    "masked_path": (lambda bundle: bundle.config["linux"]["maskedPaths"].append("/mnt/log"), "/mnt/log"),
}

# The same, with an expression and its value in the clone.
CURBED: dict[str, tuple[Callable[[Bundle], object], str, str]] = {
    "capabilities": (lambda bundle: bundle.set_capabilities(["KILL"]), "os.chown('/tmp', 7, 7)", "EPERM"),
    "no_new_privs": (lambda bundle: bundle.process.update(noNewPrivileges=True),
                     "'NoNewPrivs:\\t1' in read('/proc/self/status')", "True"),
    "rlimits": (limit_files, "resource.getrlimit(resource.RLIMIT_NOFILE)", "(64, 64)"),
    "seccomp": (forbid_mkdir, "os.mkdir('/tmp/new')", "EPERM"),
    "read_only_path": (lambda bundle: bundle.config["linux"]["readonlyPaths"].append("/tmp"),
                       "os.mkdir('/tmp/new')", "EROFS"),
}


def tightened(stage: Stage, tighten: Callable[[Bundle], object]) -> Stage:
    bundle = deepcopy(stage.bundle)
    tighten(bundle)
    return Stage(stage.runtime, bundle)


@pytest.mark.parametrize("name", REFUSED)
def test_an_image_that_holds_more_than_the_bundle_grants_is_refused(saved: Stage, name: str) -> None:
    tighten, words = REFUSED[name]
    assert_one_line(tightened(saved, tighten).restore(), words)


@pytest.mark.parametrize("name", CURBED)
def test_a_clone_has_only_the_rights_of_its_bundle(saved: Stage, name: str) -> None:
    tighten, expression, expected = CURBED[name]
    with saved.restored() as free, tightened(saved, tighten).restored() as curbed:
        assert free.ask(expression) != curbed.ask(expression) == expected


SIGNALLING_OUTPUT = """
import fcntl, os, pathlib, time
boot_id = pathlib.Path("/proc/sys/kernel/random/boot_id")
first = boot_id.read_text()
fcntl.fcntl(1, fcntl.F_SETFL, os.O_ASYNC)
print("ready", flush=True)
while boot_id.read_text() == first:
    time.sleep(0.01)
os.write(0, b"through the input")
"""


def test_two_records_of_one_stream_are_one_file(stage: Stage) -> None:
    stage.bundle.process["args"] = ["python3", "-c", SIGNALLING_OUTPUT]
    with stage.launch("run") as guest:
        assert read_line(guest.client.stdout) == "ready\n"
        assert guest.checkpoint(stage.image) == DONE
    write_fields(stage.image, "host stream", (1).to_bytes(4, "little") + read_fields(stage.image, "host stream")[4:])
    assert stage.restore() == Result(0, "through the input", "")
