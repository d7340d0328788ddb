"""Runs each flood in a small sandbox, checks that the rest of it lives, and times `kill` and `delete`."""
import argparse
import json
import select
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from enum import Enum
from time import perf_counter

from containers import TIMEOUT, Client, Container, container_of, read_line, run, started, wait_until
from rig import BUILD, image
from rig.bundle import DOCKER_CAPABILITIES
from rig.runtime import GLACIS, Result, temporary_bundle

MEMORY = 32 << 20
AMPLE_MEMORY = 1 << 30
TASKS = 64
HOST_DESCRIPTORS = 2048
FLOOD_SECONDS = 120
KILLED = "killed"
BYSTANDER = ("sh", "-c", "echo ready; while read line; do echo $line; done")


class Room(Enum):
    """What a command from outside can still do."""
    FORK = ("sh", "-c", "ls /usr/bin/ls | cat")
    EXEC = ("ls", "/usr/bin/ls")
    NONE = ()  # the flood holds every task, and must let go first


@dataclass(frozen=True)
class Flood:
    ending: str  # ENODATA is for those that meet no refusal, and stop by themselves
    leaves: Room = Room.FORK
    most_steps: int = sys.maxsize
    tasks: int = TASKS
    options: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()  # beyond Docker's


# The floods of flood.c. After a + comes one that starts with the Sentry's heap already short. One that ends in AMPLE
# has so much memory that it meets a fixed limit first.
AMPLE = "/ample"
FLOODS = {
    "touched_memory": Flood(KILLED),
    "memory_filled_by_read": Flood(KILLED),
    "shared_memory": Flood(KILLED),
    "page_tables": Flood(KILLED),
    "page_cache": Flood("ENODATA"),
    "tmpfs_data": Flood("ENOSPC"),
    "tmpfs_small_files": Flood("ENOSPC"),
    "tmpfs_sparse_files": Flood("ENOSPC", most_steps=HOST_DESCRIPTORS - 384),
    "tmpfs_allocation": Flood("ENOSPC"),
    "tmpfs_mappings": Flood("ENOMEM"),
    "mapped_then_truncated": Flood("ENOSPC", most_steps=0),
    "mapped_then_written": Flood("ENOSPC", most_steps=0),
    "mapped_then_allocated": Flood("ENOSPC", most_steps=0),
    "tmpfs_holes_read": Flood(KILLED),
    "memfd_data": Flood("ENOSPC"),
    "memfd_mappings": Flood(KILLED),
    "sysv_memory": Flood("ENOMEM"),
    "sysv_messages": Flood("ENOMEM"),
    "mappings": Flood("ENOMEM", most_steps=65000),
    "shared_mappings": Flood("ENOMEM"),
    "descriptors": Flood("ENFILE"),
    "descriptor_table": Flood("ENOMEM"),
    "host_files": Flood("ENFILE"),
    "host_directories": Flood("ENFILE", most_steps=HOST_DESCRIPTORS - 256),
    "host_sockets": Flood("ENFILE"),
    "udp_peers": Flood("ENFILE", options=("--allow", "127.0.0.1")),
    "unix_backlogs": Flood("ENOMEM"),
    "tcp_backlogs": Flood("ENOBUFS"),
    "udp_filled_later": Flood("ENOBUFS", leaves=Room.EXEC),
    "udp_filled_by_another": Flood("ENODATA", leaves=Room.EXEC),
    "terminals": Flood("ENFILE"),
    "pipes": Flood("ENFILE"),
    "pipes_filled_later": Flood("ENOMEM", leaves=Room.EXEC),
    "stream_sockets": Flood("ENFILE"),
    "streams_filled_later": Flood("ENOBUFS", leaves=Room.EXEC, most_steps=4400),
    "datagrams_sent_later": Flood("ENOBUFS", leaves=Room.EXEC),
    "small_datagrams_sent_later": Flood("ENOBUFS", leaves=Room.EXEC),
    "proc_files_read_later": Flood("ENOMEM", leaves=Room.EXEC),
    "directories_read_later": Flood("ENOMEM", leaves=Room.EXEC),
    "descriptors_in_flight": Flood("ETOOMANYREFS"),
    "epoll_watches": Flood("ENOMEM", leaves=Room.EXEC),
    "nested_epoll": Flood("ELOOP", most_steps=5),
    "inotify_watches": Flood("ENOSPC"),
    "inotify_events": Flood("ENODATA"),
    "locks": Flood("ENOLCK", most_steps=65536),
    "names": Flood("ENOSPC"),
    "hard_links": Flood("ENOSPC"),
    "missing_names": Flood("ENODATA"),
    "xattrs": Flood("ENOSPC"),
    "deep_path": Flood("ENOSPC"),
    "fork_bomb": Flood("EAGAIN", leaves=Room.NONE),
    "costly_forks": Flood("ENOMEM", leaves=Room.EXEC, tasks=4096),
    "threads": Flood("EAGAIN", leaves=Room.NONE, most_steps=TASKS - 2),
    "polls": Flood("ENOMEM", leaves=Room.EXEC, tasks=256),
    "seccomp_filters": Flood("ENOMEM", tasks=256),
    "groups": Flood("ENOMEM", tasks=256),
    "timers": Flood("EAGAIN"),
    "signals": Flood("EAGAIN"),
    "timers+costly_forks": Flood("ENOMEM", leaves=Room.EXEC),
    "some_mappings+large_proc_files": Flood("ENOMEM", leaves=Room.EXEC, most_steps=60),
    "some_mappings+timers+costly_forks": Flood("ENOMEM", most_steps=0),
    "timers+descriptor_table": Flood("ENOMEM", most_steps=0),
    "timers+inotify_watches": Flood("ENOSPC", most_steps=100),
    "two_watches+timers+unread_events": Flood("ENODATA", most_steps=100),
    "timers+mappings": Flood("ENOMEM", most_steps=256),
    "timers+locks": Flood("ENOLCK", most_steps=200),
    "timers+overlay_names": Flood("ENOSPC", most_steps=0, options=("--overlay",)),
    "timers+one_pipe": Flood("EAGAIN", most_steps=1),
    "timers+one_socket": Flood("EAGAIN", most_steps=1),
    "timers+udp_peers": Flood("ENODATA", options=("--allow", "127.0.0.1")),
    "timers/ample": Flood("EAGAIN", most_steps=65536),
    "signals/ample": Flood("EAGAIN", most_steps=131072),
    "sysv_messages/ample": Flood("ENOMEM", most_steps=(128 << 20) // 8000),
    "terminals/ample": Flood("ENOSPC", most_steps=4096),
    "inotify_instances/ample": Flood("EMFILE", most_steps=128),
    "inotify_watches/ample": Flood("ENOSPC", most_steps=65536),
    "xattrs/ample": Flood("ENOSPC", most_steps=100 + 100 * 256),
    "mounts/ample": Flood("ENOSPC", most_steps=4096, capabilities=("SYS_ADMIN",)),
    "events_in_flight/ample": Flood("ETOOMANYREFS", most_steps=65537),
    "full_sockets/ample": Flood("ENODATA", most_steps=(256 << 20) // 200000),
}


@dataclass(frozen=True)
class Sandbox:
    container: Container
    bystander: Client

    def assert_lives(self, room: Room = Room.FORK) -> None:
        assert self.bystander.stdin
        self.bystander.stdin.write(b"still here\n")
        assert read_line(self.bystander.stdout) == "still here\n"
        result = self.container.exec(*room.value)
        assert result == Result(0, "/usr/bin/ls\n", ""), result

    def memory_used(self) -> int:
        return int(json.loads(self.container.command("events", "--stats").stdout)["data"]["memory"]["usage"]["usage"])

    def flooding(self, name: str) -> AbstractContextManager[Client]:
        return started(*self.container.argv("exec"), "/opt/flood", *name.removesuffix(AMPLE).split("+"))


@dataclass(frozen=True)
class Outcome:
    ending: str
    steps: int
    kill_seconds: float
    delete_seconds: float

    def suits(self, flood: Flood) -> bool:
        return self.ending == flood.ending and self.steps <= flood.most_steps


@contextmanager
def small_sandbox(flood: Flood = Flood(""), memory: int = MEMORY) -> Iterator[Sandbox]:
    runtime = GLACIS.with_options(*flood.options)
    with temporary_bundle(image.BASE.path(), BYSTANDER) as bundle, container_of(runtime, bundle) as container:
        bundle.config["root"]["readonly"] = "--overlay" not in flood.options
        bundle.bind("/opt", BUILD / "tests")
        bundle.config["linux"]["resources"].update(memory={"limit": memory, "swap": memory},
                                                   pids={"limit": flood.tasks})
        bundle.set_capabilities([*DOCKER_CAPABILITIES, *flood.capabilities])
        bundle.process["rlimits"] = [{"type": f"RLIMIT_{kind}", "soft": 1 << 20, "hard": 1 << 20}
                                     for kind in ("NOFILE", "SIGPENDING")]
        bundle.save()
        with started("prlimit", f"--nofile={HOST_DESCRIPTORS}",
                     *container.argv("run", "--detach", "--bundle", bundle.folder)) as bystander:
            assert bystander.wait(TIMEOUT) == 0
            assert read_line(bystander.stdout) == "ready\n"
            yield Sandbox(container, bystander)


def await_ending(flood: Client) -> tuple[str, int]:
    """The errno and the number of steps."""
    assert flood.stdout and select.select([flood.stdout], [], [], FLOOD_SECONDS)[0], "the flood has no end"
    if line := read_line(flood.stdout):
        return line.split()[0], int(line.split()[1])
    status = flood.wait(TIMEOUT)
    return KILLED if status == 137 else f"status {status}", 0


def timed(container: Container, *command: str) -> float:
    start = perf_counter()
    assert run(*container.argv(command[0]), *command[1:]) == Result(0, "", "")
    return perf_counter() - start


def survive(name: str, neighbour: Sandbox) -> Outcome:
    """All checks are made while the flood still holds what it took."""
    memory = AMPLE_MEMORY if name.endswith(AMPLE) else MEMORY
    with small_sandbox(FLOODS[name], memory) as sandbox, sandbox.flooding(name) as flood:
        container = sandbox.container
        ending, steps = await_ending(flood)
        room = FLOODS[name].leaves
        if room is Room.NONE:
            assert flood.stdin
            flood.stdin.close()
            assert flood.wait(TIMEOUT) == 0
            room = Room.EXEC
        if name == "page_tables":  # the host frees those some milliseconds after their process has ended
            wait_until(lambda: sandbox.memory_used() < MEMORY // 2)
        sandbox.assert_lives(room)
        neighbour.assert_lives()
        return Outcome(ending, steps, timed(container, "kill", "KILL"), timed(container, "delete"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/floods", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(FLOODS)} (default: all)")
    names = parser.parse_args().names or FLOODS
    if unknown := set(names) - set(FLOODS):
        parser.error(f"no flood is called {min(unknown)}")
    failed = False
    print(f"{'flood':36}{'ends with':14}{'steps':>8}{'kill, ms':>10}{'delete, ms':>12}")
    with small_sandbox() as neighbour:
        for name in names:
            outcome = survive(name, neighbour)
            bad = not outcome.suits(FLOODS[name]) or max(outcome.kill_seconds, outcome.delete_seconds) > 1
            failed |= bad
            print(f"{name:36}{outcome.ending:14}{outcome.steps or '':>8}{outcome.kill_seconds * 1000:10.0f}"
                  f"{outcome.delete_seconds * 1000:12.0f}{'  FAILED' if bad else ''}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
