"""/proc and /sys show the sandbox's own limits and processes, where under runc they would show the host's."""
import os
from collections.abc import Callable

import pytest

from rig.bundle import Bundle
from rig.runtime import Result, Runtime

READ_EVERYTHING = """
import errno, os, stat
for top in ("/proc", "/sys"):
    for folder, _, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in names if name != "mem"):
            try:
                if stat.S_ISREG(os.lstat(path).st_mode):
                    open(path, "rb").read()
            except OSError as error:
                if error.errno != errno.ENOENT or "/fd" not in path:
                    print(path, error)
"""


def with_cgroup_view(bundle: Bundle) -> Bundle:
    bundle.mount("/sys/fs/cgroup", "cgroup", "cgroup", "ro")
    return bundle


def test_shows_the_limits(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    script = """
        cd /sys/fs/cgroup && cat memory.max cpu.max pids.max /sys/devices/system/cpu/online
        grep MemTotal /proc/meminfo; grep -c ^processor /proc/cpuinfo
    """
    bundle = with_cgroup_view(make_bundle("sh", "-c", script))
    bundle.config["linux"]["resources"].update(
        memory={"limit": 256 << 20}, pids={"limit": 77},
        cpu={"quota": 50000, "period": 50000, "cpus": str(min(os.sched_getaffinity(0)))})
    assert glacis.run(bundle) == Result(0, "268435456\n50000 50000\n77\n0\nMemTotal:         262144 kB\n1\n", "")


def test_classes_of_hardware_are_there_and_empty(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle("sh", "-c", "cd /sys/class && find block input power_supply thermal")
    assert glacis.run(bundle) == Result(0, "block\ninput\npower_supply\nthermal\n", "")


def test_shows_no_limit_as_max(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = with_cgroup_view(make_bundle("cat", "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/cpu.max"))
    del bundle.config["linux"]["resources"]["memory"]
    result = glacis.run_uncapped(bundle, 60)
    assert result.stdout.endswith(" 100000\n") and result.stderr == ""
    if result.stdout != "max\nmax 100000\n":
        pytest.skip("the tests themselves run under a limit")


def test_lists_only_guests(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle("sh", "-c", "sleep 60 & echo /proc/[0-9]*")
    assert glacis.run(bundle) == Result(0, "/proc/1 /proc/2\n", "")


def test_every_file_can_be_read(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = with_cgroup_view(make_bundle("python3", "-IS", "-c", READ_EVERYTHING))
    assert glacis.run(bundle) == Result(0, "", "")


def test_a_tunable_changes_inside_the_sandbox(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    script = """
        cd /proc/sys/kernel
        echo renamed >hostname && uname -n
        { echo many >pid_max || echo 1 >osrelease; } 2>/dev/null || echo refused
    """
    bundle = make_bundle("bash", "-c", script)
    bundle.config["linux"]["readonlyPaths"] = []
    assert glacis.run(bundle) == Result(0, "renamed\nrefused\n", "")


def test_the_kernels_options_unpack(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    result = glacis.run(make_bundle("zcat", "/proc/config.gz"))
    assert (result.status, result.stderr) == (0, "")
    assert {"CONFIG_EPOLL=y", "# CONFIG_IO_URING is not set"} <= set(result.stdout.splitlines())
