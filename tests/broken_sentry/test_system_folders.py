"""A broken Sentry of root's `do` asks for what only root may read. A folder of the test's own stands at /opt."""
import os
import shutil
import struct
from collections.abc import Iterator
from errno import EACCES, EOPNOTSUPP, ESTALE
from pathlib import Path

import pytest

from broken_sentry.gofer import Gofer, entry, identity_of, target, text
from broken_sentry.sentry import Sentry
from broken_sentry.site import PROGRAM, ROOT, Site
from containers import TIMEOUT, started
from rig.prefixes import with_mounts
from rig.runtime import Runtime

EXAMINE = b"\1"
MODIFIED = 1234567890


@pytest.fixture
def opt(glacis: Runtime, scratch: Path) -> Path:
    """Each folder holds a "file" that all may read, and a "secret" that only root may."""
    top = scratch / "opt"
    for folder, mode in ((top, 0o755), (top / "closed", 0o700), (top / "unsearchable", 0o744)):
        folder.mkdir()
        folder.chmod(mode)
        for name, file_mode in (("file", 0o644), ("secret", 0o600)):
            (folder / name).write_text(name)
            (folder / name).chmod(file_mode)
            os.setxattr(folder / name, "user.mark", b"marked")
            os.utime(folder / name, (MODIFIED, MODIFIED))
    return top


@pytest.fixture
def gofer(opt: Path, scratch: Path) -> Iterator[Gofer]:
    with started(*with_mounts(f"mount --bind {opt} /opt && cd /"),
                 shutil.copy(PROGRAM, scratch), "do", "--memory=none", "true") as client:
        yield Gofer(Sentry(client), Site(scratch, rootless=False))
        client.communicate(timeout=TIMEOUT)  # the puppet ends with its input, and `do` then removes its cgroup


def test_what_only_root_may_read_is_neither_opened_nor_watched(gofer: Gofer, opt: Path) -> None:
    top = gofer.hold(gofer.attach(ROOT), opt)
    file, secret, closed = (target(gofer.hold(top, opt / name)) for name in ("file", "secret", "closed"))
    assert gofer.ask("WATCHER").error == gofer.ask("WATCH", target(top)).error == 0
    for operation, argument in (("OPEN", bytes(4)), ("GET_XATTR", text("user.mark")), ("SUBSCRIBE", b"")):
        assert [gofer.ask(operation, asked, argument).error for asked in (file, secret)] == [0, EACCES], operation
    assert gofer.walk(top, "file").fd and gofer.walk(top, "secret").fd is None
    assert struct.pack("q", MODIFIED) in gofer.ask("LIST", target(top), bytes(8), EXAMINE).data
    assert gofer.ask("LIST", closed, bytes(9)).error == EACCES
    assert gofer.ask("WATCH", closed).error == EOPNOTSUPP


@pytest.mark.parametrize("name", ["closed", "unsearchable"])
def test_what_only_root_may_search_tells_nothing(gofer: Gofer, opt: Path, name: str) -> None:
    folder = gofer.hold(gofer.hold(gofer.attach(ROOT), opt), opt / name)
    file = opt / name / "file"
    assert gofer.ask("STAT", target(folder, "file", identity_of(file))).error == EACCES
    for child in ("file", "missing"):
        assert gofer.walk(folder, child).error == gofer.walk(folder, child, "further").error == EACCES
    assert struct.pack("q", MODIFIED) not in gofer.ask("LIST", target(folder), bytes(8), EXAMINE).data

    # The read-only mount would refuse a removal whose premise was true, and so confirm it.
    premise = identity_of(file) + struct.pack("6IQ", file.stat().st_mode, 0, 0, file.parent.stat().st_mode, 0, 0, 1)
    assert gofer.ask("REMOVE", entry(folder, "file"), b"\0", premise).error == ESTALE
