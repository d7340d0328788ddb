"""Random sequences of file calls give runc's results, whatever the sandbox has cached along the way."""
from collections.abc import Callable

import pytest

from rig.bundle import Bundle
from rig.runtime import Runtime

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
