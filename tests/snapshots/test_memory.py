"""What an image holds of a guest's memory, and what the restored memory costs and does."""
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pytest

from containers import assert_one_line, read_line, status_of, wait_until
from rig import syscall_suite
from rig.bundle import VOLUME
from rig.prefixes import with_mounts
from snapshots.guest import DONE, Guest, Stage

MIB = 1 << 20
MAPS_A_FILE = "import mmap; file = open('/mnt/library'); mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)"


def cases(*names: str) -> list[str]:
    return [case.name for case in syscall_suite.list_cases()
            if case.topic == "restored_memory" and any(name in case.name for name in names or [""])]


def run_with_snapshots(stage: Stage, names: Sequence[str], *environment: str) -> None:
    """Saves and restores at each snapshot_point of tests/syscalls/restored_memory.c."""
    stage.bundle.bind("/opt", syscall_suite.BINARY.parent)
    stage.bundle.process["args"] = [f"/opt/{syscall_suite.BINARY.name}", VOLUME, *names]
    stage.bundle.process["env"] += ["SNAPSHOT_POINTS=1", *environment]
    verdicts, restores = [], 0
    with ExitStack() as stack:
        guest = stack.enter_context(stage.launch("run"))
        while line := read_line(guest.client.stdout):
            if line != "snapshot\n":
                verdicts.append(line.strip())
                continue
            assert guest.checkpoint(stage.image) == DONE
            stack.close()
            guest = stack.enter_context(stage.restored())
            assert guest.client.stdin and guest.client.stdin.write(b"\n")
            restores += 1
        assert guest.client.stderr and guest.client.stderr.read() == b""
    assert verdicts == [f"pass {name}" for name in names] and restores >= len(names)


def in_mount_namespace(stage: Stage, *mount: str | Path) -> Stage:
    """Each command runs after this mount, which the host does not see."""
    prefix = with_mounts(f"mount {shlex.join(map(str, mount))}")
    return Stage(type(stage.runtime)(stage.runtime.name, prefix + stage.runtime.command), stage.bundle)


def test_restored_memory_behaves_as_before(stage: Stage) -> None:
    run_with_snapshots(stage, cases())


def test_an_image_on_a_noexec_mount(stage: Stage) -> None:
    stage.image.mkdir()
    noexec = in_mount_namespace(stage, "-o", "bind,noexec", stage.image, stage.image)
    run_with_snapshots(noexec, cases("the_map_and", "hot_sites"))


def test_a_host_that_gives_no_page_map(stage: Stage) -> None:
    """A /proc that is partly hidden keeps the Sentry from mounting its own."""
    blind = in_mount_namespace(stage, "--bind", "/dev/null", "/proc/keys")
    with blind.python("import mmap; huge = mmap.mmap(-1, 1 << 40, flags=mmap.MAP_PRIVATE | 0x4000)") as guest:
        assert_one_line(guest.checkpoint(stage.image), "pagemap", "64 GiB")
        assert guest.ask("len(huge)") == str(1 << 40)
    run_with_snapshots(blind, cases("the_map_and", "mremap_moves", "terabytes"), "LITTLE_WRITABLE=1")


def kibibytes(guest: Guest, field: str) -> int:
    return max(int(status_of(pid)[field].split()[0]) for pid in guest.container.pids("glacis-stub"))


def test_only_written_pages_are_saved_and_none_is_read_early(stage: Stage) -> None:
    stage.save_python("import os; data = bytearray(os.urandom(1 << 20)) * 64; zeroes = b'\\0' * (64 << 20)")
    assert 64 * MIB < sum(file.stat().st_size for file in stage.memory_files()) < 80 * MIB
    with stage.restored() as guest:
        assert guest.ask("1") == "1" and kibibytes(guest, "VmRSS") < 16 << 10
        assert guest.ask("data.count(data[:1 << 20]), zeroes.count(0) >> 20") == "(64, 64)"
        assert kibibytes(guest, "RssAnon") < 8 << 10


def test_memory_that_a_fork_would_wipe_is_not_in_the_image(stage: Stage) -> None:
    stage.save_python("import mmap; page = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE); page.madvise(18)\n"
                      "for i in range(4096): page[i] = i * i % 251")
    secret = bytes(i * i % 251 for i in range(4096))
    assert not any(secret in file.read_bytes() for file in stage.image.iterdir())
    with stage.restored() as guest:
        assert guest.ask("set(page[:])") == "{0}"


def test_patched_sites_come_back_out_under_no_patch(stage: Stage) -> None:
    stage.save_python("import ctypes, os\n"
                      "code = lambda: ctypes.string_at(ctypes.CDLL(None).getppid, 16)\n"
                      "original = code(); [os.getppid() for _ in range(500)]")
    for runtime, is_original in ((stage.runtime, False), (stage.runtime.with_options("--no-patch"), True)):
        with Stage(runtime, stage.bundle).restored() as guest:
            assert guest.ask("os.getppid(), code() == original") == f"(0, {is_original})"


def test_a_mapped_file_is_known_by_its_bytes(stage: Stage) -> None:
    library = stage.bundle.volume / "library"
    library.write_text("first")
    stage.save_python(MAPS_A_FILE)
    before = library.stat()
    os.replace(shutil.copy(library, library.with_name("copy")), library)
    assert stage.restore() == DONE
    library.write_text("other")
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_one_line(stage.restore(), "the mapped file /mnt/library has changed")


def test_a_mapped_standard_stream_fails_the_checkpoint(stage: Stage) -> None:
    """In a clone, it would show the restoring command's file."""
    stage.bundle.process["args"] = ["python3", "-c", "import mmap, signal; print('ready', flush=True)\n"
                                    "mapped = mmap.mmap(1, 0, prot=mmap.PROT_READ)\n"
                                    "print('mapped', flush=True); signal.pause()"]
    with stage.container() as container, container.output.open("w+") as output:
        launch = container.argv("run", "--detach", "--bundle", container.bundle.folder)
        subprocess.run(launch, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=True)
        wait_until(lambda: "mapped" in container.output.read_text())
        assert_one_line(container.command("checkpoint", "--image-path", stage.image), "has mapped a file")


def test_a_write_through_a_mapping_is_a_change(stage: Stage) -> None:
    """The second write to a page leaves the file's times alone."""
    (stage.bundle.volume / "library").write_text("first")
    with stage.python("import mmap; file = open('/mnt/library', 'r+'); mapped = mmap.mmap(file.fileno(), 0)\n"
                      "mapped.write(b'F')") as guest:
        assert guest.checkpoint(stage.image, "--leave-running") == DONE == stage.restore()
        assert guest.ask("mapped.write(b'I')") == "1"
    assert_one_line(stage.restore(), "the mapped file /mnt/library has changed")


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_memory_is_bounded_by_the_restoring_bundle(stage: Stage, limit: str) -> None:
    stage.save_python("import mmap, resource; big = mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)\n"
                      f"resource.setrlimit(resource.{limit}, (1 << 29, 1 << 29))")
    assert stage.restore() == DONE
    stage.bundle.process["rlimits"] += [{"type": limit, "soft": 1 << 29, "hard": 1 << 29}]
    assert_one_line(stage.restore(), limit)
