"""A container's cgroup, its limits, `update` and `events`. tools/test-cgroup-v2 runs these under every driver."""
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from cgroup_drivers import DRIVERS, UNIFIED, Driver, driver_named, files_of
from containers import (READY_THEN_WAIT, assert_one_line, container_of, processes_naming, read_line, run, started,
                        wait_until)
from rig import cgroup
from rig.bundle import Bundle
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]

MB = 1 << 20
DONE = Result(0, "", "")
GREEDY = ("perl", "-e", "$text = 'x' x 5e8")
SHOW_LIMITS = ("sh", "-c", "cd /sys/fs/cgroup; cat memory.max cpu.max pids.max; nproc; head -1 /proc/meminfo | xargs")
FORK_UNTIL_REFUSED = """
import os, signal
for count in range(100):
    try:
        if not os.fork():
            signal.pause()
    except BlockingIOError:
        break
print(count)
"""


@pytest.fixture(params=DRIVERS)
def driver(request: pytest.FixtureRequest, glacis: Runtime, scratch: Path) -> Iterator[Driver]:
    with driver_named(request.param, glacis, scratch) as found:
        yield found


@pytest.fixture
def waiting(make_bundle: MakeBundle) -> Bundle:
    bundle = make_bundle(*READY_THEN_WAIT)
    bundle.mount("/sys/fs/cgroup", "cgroup", "cgroup", "ro")
    return bundle


def shown(memory: int, cpu: str, tasks: int, cpus: int = len(os.sched_getaffinity(0))) -> Result:
    return Result(0, f"{memory}\n{cpu}\n{tasks}\n{cpus}\nMemTotal: {memory >> 10} kB\n", "")


def test_the_cgroup_holds_every_process_and_every_setting(driver: Driver, waiting: Bundle) -> None:
    cpu = str(min(os.sched_getaffinity(0)))
    expected = {"cpuset.cpus": cpu, "cpuset.mems": "0"} | ({
        "memory.max": str(96 * MB), "memory.swap.max": str(32 * MB), "memory.low": str(16 * MB),
        "cpu.max": "45000 50000", "cpu.max.burst": "1000", "cpu.weight": "157",
    } if UNIFIED else {
        "memory.limit_in_bytes": str(96 * MB), "memory.swappiness": "0",
        "cpu.cfs_quota_us": "45000", "cpu.cfs_period_us": "50000", "cpu.shares": "4096",
    })
    with driver.container(
        waiting, memory={"limit": 96 * MB, "swap": 128 * MB, "reservation": 16 * MB, "swappiness": 0},
        cpu={"quota": 45000, "period": 50000, "burst": 1000, "shares": 4096, "cpus": cpu, "mems": "0"},
        pids={"limit": 77}, hugepageLimits=[{"pageSize": "2MB", "limit": 0}],
    ) as container:
        container.start_detached()
        assert files_of(container, *expected) == expected
        assert container.exec(*SHOW_LIMITS) == shown(96 * MB, "45000 50000", 77, 1)
        folders = container.cgroups()
        for folder in folders:
            members = {int(pid) for pid in (folder / "cgroup.procs").read_text().split()}
            assert container.id in folder.name and members >= set(processes_naming(container.id))
    assert folders and not any(map(Path.exists, folders))


def test_a_device_is_throttled(driver: Driver, waiting: Bundle) -> None:
    disks = sorted(Path("/sys/block").glob("*/dev"))
    if not disks:
        pytest.skip("this host has no block device")
    number = disks[0].read_text().strip()
    device = dict(zip(("major", "minor"), map(int, number.split(":"))))
    throttles = {"throttleReadBpsDevice": [device | {"rate": 900 * MB}],
                 "throttleWriteIOPSDevice": [device | {"rate": 5000}]}
    with driver.container(waiting, blockIO=throttles) as container:
        container.start_detached()
        files = ("io.max", "blkio.throttle.read_bps_device", "blkio.throttle.write_iops_device")
        assert list(files_of(container, *files).values()) == (
            [f"{number} rbps={900 * MB} wbps=max riops=max wiops=5000"] if UNIFIED
            else [f"{number} {900 * MB}", f"{number} 5000"])
        lifted = json.dumps({"blockIO": {name: [device | {"rate": 0}] for name in throttles}})
        assert run(*container.argv("update", "-r", "-"), stdin=lifted) == DONE
        assert set(files_of(container, *files).values()) == {""}


def test_at_the_memory_limit_one_process_is_killed_and_reported(driver: Driver, waiting: Bundle) -> None:
    waiting.process["oomScoreAdj"] = 1000  # as for a pod without requests
    with driver.container(waiting, memory={"limit": 64 * MB, "swap": 64 * MB}) as container:
        container.start_detached()
        with started(*container.argv("events", "--interval", "100ms")) as events:
            assert json.loads(read_line(events.stdout))["type"] == "stats"
            assert container.exec(*GREEDY).status == 137
            wait_until(lambda: json.loads(read_line(events.stdout)) == {"type": "oom", "id": container.id})
            assert container.exec("true") == DONE
            run(*container.argv("kill"), "KILL")
            assert events.communicate()[1] == b"" and events.returncode == 0


def test_a_read_into_new_memory_kills_only_the_reader(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "dd if=/dev/zero of=/dev/null bs=512M count=1; echo $?")
    bundle.config["linux"]["resources"]["memory"] = {"limit": 64 * MB, "swap": 64 * MB}
    assert glacis.run(bundle) == Result(0, "137\n", "Killed\n")


def test_at_the_pids_limit_fork_fails(driver: Driver, make_bundle: MakeBundle) -> None:
    with driver.container(make_bundle("python3", "-Sc", FORK_UNTIL_REFUSED), pids={"limit": 10}) as container:
        assert container.run() == Result(0, "9\n", "")


def test_update_changes_and_lifts_limits(driver: Driver, waiting: Bundle) -> None:
    with driver.container(waiting, memory={"limit": 64 * MB, "swap": 64 * MB}) as container:
        container.start_detached()
        assert container.command("update", "--memory", "0.25g", "--memory-swap=512m", "--cpu-quota", "180000",
                                 "--cpu-period", "200000", "--pids-limit", "50", "--cpu-share", "2048") == DONE
        assert container.exec(*SHOW_LIMITS) == shown(256 * MB, "180000 200000", 50)
        assert set(files_of(container, "cpu.weight", "cpu.shares").values()) == {"79" if UNIFIED else "2048"}

        change = {"memory": {"limit": 96 * MB, "swap": 96 * MB}, "pids": {"limit": 0},
                  "cpu": {"period": 150000, "shares": 1024, "cpus": str(min(os.sched_getaffinity(0)))}}
        assert run(*container.argv("update", "--resources", "-"), stdin=json.dumps(change)) == DONE
        assert container.exec(*SHOW_LIMITS) == shown(96 * MB, "180000 150000", 50, 1)

        assert container.command("update", "--memory", "-1", "--cpu-quota", "-1", "--pids-limit", "1") == DONE
        lifted = files_of(container, "memory.max", "cpu.max", "memory.limit_in_bytes", "cpu.cfs_quota_us")
        assert sorted(lifted.values()) == (["max", "max 150000"] if UNIFIED else ["-1", str(2 ** 63 - 4096)])
        assert_one_line(container.exec("true"), "resource temporarily unavailable")


def test_a_refused_update_changes_nothing(driver: Driver, waiting: Bundle) -> None:
    with driver.container(waiting) as container:
        container.start_detached()
        files = ("pids.max", "memory.max", "memory.limit_in_bytes")
        before = files_of(container, *files)
        for flag, value, cause in (("--cpu-quota", "5", "invalid argument"), ("--memory-swap", "1m", "no higher"),
                                   ("--cpu-share", "-1", "--cpu-share=-1: it is not a whole number")):
            assert_one_line(container.command("update", "--memory", "1g", "--pids-limit", "9", flag, value), cause)
        assert files_of(container, *files) == before


def test_statistics_have_runcs_names(driver: Driver, waiting: Bundle) -> None:
    with driver.container(waiting, memory={"limit": 128 * MB}, pids={"limit": 40}) as container:
        container.start_detached()
        assert container.exec("dd", "if=/dev/zero", "of=/dev/null", "bs=16M", "count=1").status == 0

        def stats() -> Any:
            return json.loads(container.command("events", "--stats").stdout)

        wait_until(lambda: stats()["data"]["memory"]["usage"]["usage"] < 16 * MB)  # an exit is reported first
        event = stats()
        assert (event["type"], event["id"]) == ("stats", container.id)
        memory, pids = event["data"]["memory"], event["data"]["pids"]
        assert 0 < memory["usage"]["usage"] < 16 * MB < memory["usage"]["max"] < memory["usage"]["limit"] == 128 * MB
        assert memory["raw"]["pgfault"] > 0 and event["data"]["cpu"]["usage"]["total"] > 0
        assert pids["current"] > 0 and pids["limit"] == 40 and event["data"]["cpuset"]["cpus"]
        assert_one_line(container.command("events", "--interval", "5"), "--interval=5: it is not a time")


def test_a_paused_container_is_frozen_and_can_be_deleted(driver: Driver, make_bundle: MakeBundle) -> None:
    with driver.container(make_bundle("sh", "-c", "echo ready; while :; do /bin/true; done")) as container:
        container.start_detached()
        for verb, report in (("pause", ("frozen 1", "FROZEN")), ("resume", ("frozen 0", "THAWED"))) * 3:
            assert container.command(verb) == DONE
            reports = files_of(container, "cgroup.events" if UNIFIED else "freezer.state")
            assert reports.popitem()[1].endswith(report)
        assert container.command("pause") == DONE


def test_a_cgroup_that_holds_processes_is_refused(driver: Driver, waiting: Bundle, make_bundle: MakeBundle) -> None:
    with driver.container(waiting) as first, driver.container(make_bundle("true")) as second:
        first.start_detached()
        second.bundle.config["linux"]["cgroupsPath"] = waiting.config["linux"]["cgroupsPath"]
        assert_one_line(second.run(), "already holds processes")
        assert first.exec("true") == DONE


def test_a_cgroup_above_another_containers_is_refused(glacis: Runtime, waiting: Bundle, make_bundle: MakeBundle,
                                                      scratch: Path) -> None:
    waiting.config["linux"]["cgroupsPath"] = f"/{scratch.name}/inner"
    with container_of(glacis, waiting) as first, container_of(glacis, make_bundle("true")) as second:
        first.start_detached()
        parents = [folder.parent for folder in first.cgroups()]
        second.bundle.config["linux"]["cgroupsPath"] = f"/{scratch.name}"
        result = second.run()
    for parent in parents:
        parent.rmdir()
    assert_one_line(result, "already holds processes")


def test_delete_leaves_a_cgroup_that_another_has_taken(glacis: Runtime, waiting: Bundle, make_bundle: MakeBundle,
                                                       scratch: Path) -> None:
    again = make_bundle(*READY_THEN_WAIT)
    waiting.config["linux"]["cgroupsPath"] = again.config["linux"]["cgroupsPath"] = f"/{scratch.name}"
    with container_of(glacis, waiting) as first, container_of(glacis, again) as second:
        first.start_detached()
        assert run(*first.argv("kill"), "KILL") == DONE
        first.wait_until_stopped()
        second.start_detached()
        deleted = first.command("delete")
        assert deleted.status == 0 and "is left" in deleted.stderr
        assert second.exec("true") == DONE


def test_delete_removes_empty_cgroups_below_its_own(glacis: Runtime, waiting: Bundle) -> None:
    with container_of(glacis, waiting) as container:
        container.start_detached()
        top = container.cgroups()[0]
        (top / "child/grandchild").mkdir(parents=True)
    assert not top.exists()


def test_root_does_not_run_outside_the_cgroup_that_was_named(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("true")
    bundle.config["linux"]["cgroupsPath"] = "/named"
    del bundle.config["linux"]["resources"]
    script = 'for point in $(findmnt -Rlno TARGET /sys/fs/cgroup); do mount -o remount,bind,ro $point; done; exec "$@"'
    result = glacis.run_uncapped(bundle, 60, prefix=("unshare", "--mount", "sh", "-c", script, "sh"))
    assert_one_line(result, "linux.cgroupsPath is set, but")


def test_a_killed_caller_leaves_no_cgroup(driver: Driver, waiting: Bundle) -> None:
    with driver.container(waiting) as container:
        with container.start_attached():
            folders = container.cgroups()
        wait_until(lambda: not any(map(Path.exists, folders)))


def test_the_guest_sees_the_limits_of_a_parent(glacis: Runtime, waiting: Bundle, scratch: Path) -> None:
    waiting.process["args"] = SHOW_LIMITS
    del waiting.config["linux"]["resources"]
    with cgroup.capped(scratch.name, 200 * MB, 300) as inside:
        result = glacis.run_uncapped(waiting, 60, prefix=inside).stdout.splitlines()
    assert (result[0], result[2], result[4]) == (str(200 * MB), "300", f"MemTotal: {200 << 10} kB")


def test_at_a_parents_pids_limit_fork_fails(glacis: Runtime, make_bundle: MakeBundle, scratch: Path) -> None:
    bundle = make_bundle("python3", "-Sc", FORK_UNTIL_REFUSED)
    del bundle.config["linux"]["resources"]
    with cgroup.capped(scratch.name, 1 << 30, 40 + 4 * (os.cpu_count() or 1)) as inside:
        result = glacis.run_uncapped(bundle, 60, prefix=inside)
    assert (result.status, result.stderr) == (0, "") and 0 < int(result.stdout)


@pytest.mark.parametrize(("resources", "cause"), [
    ({"memory": {"limit": -1, "swap": MB}}, "memory.swap: needs a memory limit"),
    ({"memory": {"swap": MB}}, "memory.swap needs a memory limit"),
    ({"blockIO": {"weight": 5}}, "blockIO.weight: must be from 10 to 1000"),
    ({"hugepageLimits": [{"pageSize": "../x", "limit": 0}]}, "pageSize: must be a size"),
    ({"unified": {"../memory.max": "1"}}, "must be the name of a file"),
    ({"unified": {"pids.max": "none"}}, 'must be "max" or a number')])
def test_bad_resources_are_refused(glacis: Runtime, make_bundle: MakeBundle, resources: object, cause: str) -> None:
    with container_of(glacis, make_bundle("true")) as container:
        container.bundle.config["linux"]["resources"] = resources
        assert_one_line(container.run(), cause)


@pytest.mark.parametrize(("path", "cause"), [
    ("/a/b", "needs SLICE:PREFIX:NAME"), ("a--b.slice:p:n", "not the name of a slice"),
    ("a:p:n", "not the name of a slice"), ("a.slice:p:../n", "the name of a scope"),
    ("a.slice:p:n.slice", "the name of a scope")])
def test_a_bad_scope_is_refused(glacis: Runtime, make_bundle: MakeBundle, path: str, cause: str) -> None:
    with container_of(glacis.with_options("--systemd-cgroup"), make_bundle("true")) as container:
        container.bundle.config["linux"]["cgroupsPath"] = path
        assert_one_line(container.run(), cause)
