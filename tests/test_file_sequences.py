"""Random sequences of file calls give runc's results, whatever the sandbox has cached along the way."""
import os
import random
import re
from collections.abc import Callable
from pathlib import Path

import pytest

from overlays import WORK, give_own_root, under_overlayfs
from rig import checked
from rig.bundle import Bundle
from rig.runtime import Runtime

ROUNDS = 80

# Prints each call with its result. Few names and few descriptors make the calls collide often.
SEQUENCE = """
import errno, os, random, stat, sys
random.seed(int(sys.argv[1]))
os.chmod(".", 0o755)  # in a sticky folder, fs.protected_symlinks would count
pick = random.choice
name = lambda: "/".join(pick("abc") for _ in range(pick([1, 1, 2, 2, 3])))
held = [os.open(".", os.O_TMPFILE | os.O_RDWR) for _ in range(4)]

def show(status):
    return status.st_mode, status.st_uid, status.st_nlink, None if stat.S_ISDIR(status.st_mode) else status.st_size

def reopen(fd, path, flags):
    opened = os.open(path, flags)
    os.dup2(opened, fd)
    os.close(opened)

calls = {
    "mkdir": lambda fd, a, b: os.mkdir(a),
    "rmdir": lambda fd, a, b: os.rmdir(a),
    "unlink": lambda fd, a, b: os.unlink(a),
    "rename": lambda fd, a, b: os.rename(a, b),
    "link": lambda fd, a, b: os.link(a, b, follow_symlinks=False),
    "symlink": lambda fd, a, b: os.symlink(a, b),
    "readlink": lambda fd, a, b: os.readlink(a),
    "stat": lambda fd, a, b: show(os.stat(a)),
    "lstat": lambda fd, a, b: show(os.lstat(a)),
    "list": lambda fd, a, b: sorted(os.listdir(os.path.dirname(a) or ".")),
    "chmod": lambda fd, a, b: os.chmod(a, 0o700 + len(b)),
    "chown": lambda fd, a, b: os.lchown(a, len(b), 0),
    "truncate": lambda fd, a, b: os.truncate(a, len(b)),
    "create": lambda fd, a, b: reopen(fd, a, os.O_RDWR | os.O_CREAT | pick([0, os.O_EXCL, os.O_TRUNC, os.O_APPEND])),
    "open": lambda fd, a, b: reopen(fd, a, os.O_RDONLY),
    "write": lambda fd, a, b: os.write(fd, a.encode()),
    "read": lambda fd, a, b: os.pread(fd, 20, 0),
    "fstat": lambda fd, a, b: show(os.fstat(fd)),
    "fchmod": lambda fd, a, b: os.fchmod(fd, 0o750 + len(b)),
    "statat": lambda fd, a, b: show(os.stat(a, dir_fd=fd)),
}
for _ in range(int(sys.argv[2])):
    call, arguments = pick(list(calls)), (pick(held), name(), name())
    try:
        result = calls[call](*arguments)
    except OSError as error:
        result = errno.errorcode[error.errno]
    print(call, *arguments, result)
"""


@pytest.mark.parametrize("folder", ["/tmp", "/mnt", "/srv"], ids=["tmpfs", "volume", "root"])
def test_results_equal_runcs(glacis: Runtime, runc: Runtime, make_bundle: Callable[..., Bundle], folder: str) -> None:
    def results(runtime: Runtime) -> list[str]:
        bundle = make_bundle("python3", "-c", SEQUENCE, "1", "15000")
        bundle.process["cwd"] = folder
        bundle.make_root_writable()
        ended = runtime.run(bundle)
        assert (ended.status, ended.stderr) == (0, "")
        return ended.stdout.splitlines()

    for step, (ours, theirs) in enumerate(zip(results(glacis), results(runc), strict=True)):
        assert ours == theirs, f"at step {step}"


def populate(work: Path) -> None:
    """Each numbered folder gets files, hard links, symbolic links and folders, under the sequence's names."""
    chance = random.Random(1)
    for number in range(ROUNDS):
        folders, files = [work / str(number)], list[Path]()
        folders[0].mkdir()
        for path in (folder / name for folder in folders for name in "abc"):
            kind = chance.choice(["folder", "folder", "file", "link", "symlink", "nothing"])
            if kind == "folder" and len(path.relative_to(work).parts) < 4:
                path.mkdir()
                folders.append(path)
            elif kind == "link" and files:
                os.link(chance.choice(files), path)
            elif kind == "symlink":
                path.symlink_to(chance.choice("abc"))
            elif kind != "nothing":
                path.write_text(str(path.relative_to(work)))
                files.append(path)


# A long sequence would soon leave nothing of a lower layer, so many short ones run.
SHORT_SEQUENCES = f"""import os, sys
for number in range({ROUNDS}):
    os.chdir(f"{WORK}/{{number}}")
    sys.argv[1:] = number, 300
    exec({SEQUENCE!r})"""


def test_results_on_the_hosts_overlayfs_equal_runcs(glacis: Runtime, runc: Runtime,
                                                    make_bundle: Callable[..., Bundle]) -> None:
    def results(runtime: Runtime) -> list[str]:
        bundle = make_bundle("python3", "-c", SHORT_SEQUENCES)
        work = give_own_root(bundle, populate)
        show = f"find {work} -type f -printf '%P %m %U %s\\n' | sort"
        ended = runtime.run_uncapped(bundle, 60, prefix=under_overlayfs(work.parent, bundle.volume, show))
        assert (ended.status, ended.stderr) == (0, "")
        # A folder's count of links drops to 1 when a file below it is copied up, which the sandbox sees late.
        return re.sub(r"\d+, None\)", "None)", ended.stdout).splitlines()

    for step, (ours, theirs) in enumerate(zip(results(glacis), results(runc), strict=True)):
        assert ours == theirs, f"at step {step}"


def test_results_on_an_overlay_equal_linuxs(glacis: Runtime, runc: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    def results(runtime: Runtime) -> list[str]:
        bundle = make_bundle("python3", "-c", SHORT_SEQUENCES)
        give_own_root(bundle, populate)
        ended = runtime.run(bundle)
        assert (ended.status, ended.stderr) == (0, "")
        return ended.stdout.splitlines()

    for step, (ours, theirs) in enumerate(zip(results(glacis.with_options("--overlay")), results(runc), strict=True)):
        assert ours == theirs, f"at step {step}"


@pytest.mark.skipif(not checked.BINARY.exists(), reason="glacis-checked is not built")
def test_sequences_that_race_on_an_overlay_leave_nothing(make_bundle: Callable[..., Bundle]) -> None:
    rounds = f"""import os, random, sys
for number in range({ROUNDS // 4}):
    os.chdir(f"{WORK}/{{number}}")
    for seed in range(4):
        if not os.fork():
            sys.argv[1:] = number * 4 + seed, 100
            exec({SEQUENCE!r})
            os._exit(0)
    assert [os.wait()[1] for _ in range(4)] == [0] * 4"""
    bundle = make_bundle("python3", "-c", rounds)
    give_own_root(bundle, populate)
    with checked.checked(yield_=1) as build:
        result = build.runtime.with_options("--overlay").run(bundle, timeout=120)
        assert (result.status, result.stderr, build.journal().problems(result.stderr)) == (0, "", [])
