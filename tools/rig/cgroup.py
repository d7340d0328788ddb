"""A control group that caps a runtime's memory and processes, whether or not the runtime applies limits."""
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

HIERARCHIES = Path("/sys/fs/cgroup")


def _limit_files(name: str, memory: int, pids: int) -> dict[Path, int]:
    if (HIERARCHIES / "cgroup.controllers").exists():
        return {HIERARCHIES / name / "memory.max": memory, HIERARCHIES / name / "pids.max": pids}
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = {controller: HIERARCHIES / controller / path.lstrip("/") for _, controller, path in rows}
    return {own["memory"] / name / "memory.limit_in_bytes": memory, own["pids"] / name / "pids.max": pids}


def _kill_members_and_remove(group: Path) -> None:
    for _ in range(500):
        for child in filter(Path.is_dir, group.iterdir()):
            _kill_members_and_remove(child)
        with suppress(OSError):
            group.rmdir()
            return
        for pid in (group / "cgroup.procs").read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        time.sleep(0.01)
    group.rmdir()


@contextmanager
def capped(name: str, memory: int, pids: int) -> Iterator[list[str]]:
    """Yields a prefix that runs a command in a new group. Whatever is still in it afterwards is killed."""
    limits = _limit_files(name, memory, pids)
    groups = {file.parent for file in limits}
    try:
        for file, limit in limits.items():
            file.parent.mkdir(exist_ok=True)
            file.write_text(str(limit))
        join = "".join(f"echo 0 >'{group}/cgroup.procs' && " for group in groups)
        yield ["sh", "-c", join + 'exec "$@"', "sh"]
    finally:
        for group in filter(Path.exists, groups):
            _kill_members_and_remove(group)
