"""The limits of linux.resources, which a cgroup and the Sentry enforce."""
import json
from collections.abc import Callable
from pathlib import Path

from containers import READY_THEN_WAIT, assert_one_line, container_of, processes_naming, run
from rig.bundle import Bundle
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]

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


def test_at_the_memory_limit_one_process_is_killed(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "python3 -c 'b\"x\" * (512 << 20)'; echo $?; head -1 /proc/meminfo | tr -s ' '")
    bundle.config["linux"]["resources"]["memory"] = {"limit": 64 << 20, "swap": 64 << 20}
    assert glacis.run(bundle) == Result(0, "137\nMemTotal: 65536 kB\n", "Killed\n")


def test_at_the_pids_limit_fork_fails(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("python3", "-c", FORK_UNTIL_REFUSED)
    bundle.config["linux"]["resources"]["pids"] = {"limit": 20}
    assert glacis.run(bundle) == Result(0, "19\n", "")


def test_update_changes_and_lifts_limits(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        host = Path("/proc/meminfo").read_text().split()[1]
        for limit, shown in ((64 << 20, "65536"), (128 << 20, "131072"), (-1, host)):
            change = json.dumps({"memory": {"limit": limit, "swap": limit}})
            assert run(*container.argv("update", "--resources", "-"), stdin=change) == Result(0, "", "")
            assert container.exec("head", "-1", "/proc/meminfo").stdout.split()[1] == shown
        assert run(*container.argv("update", "-r", "-"), stdin='{"pids": {"limit": 1}}').status == 0
        assert_one_line(container.exec("true"), "resource temporarily unavailable")


def test_the_cgroup_holds_every_process_and_the_cpu_limits(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.bundle.config["linux"]["cgroupsPath"] = container.id
        container.bundle.config["linux"]["resources"]["cpu"] = {"quota": 50000, "cpus": "0"}
        container.start_detached()
        folders = container.cgroups()
        for folder in folders:
            members = {int(pid) for pid in (folder / "cgroup.procs").read_text().split()}
            assert folder.name == container.id
            assert members >= {*processes_naming(container.id), *container.pids("glacis-stub")}
        quotas = [file for name in ("cpu.max", "cpu.cfs_quota_us") for folder in folders for file in folder.glob(name)]
        assert [file.read_text().split()[0] for file in quotas] == ["50000"]
        assert container.exec("nproc").stdout == "1\n"
    assert folders and not any(map(Path.exists, folders))
