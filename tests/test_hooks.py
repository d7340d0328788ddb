"""The hooks of config.json: their order, their input, where each runs, and what a failure does."""
import json
import os
from collections.abc import Callable

import pytest

from containers import READY_THEN_WAIT, TIMEOUT, assert_one_line, container_of, started, wait_until
from rig.bundle import VOLUME, Bundle
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]
STAGES = ("prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop")


def shell_hook(script: str, *environment: str) -> dict[str, object]:
    return {"path": "/bin/sh", "args": ["sh", "-c", script], "env": list(environment)}


def test_hooks_run_in_order_and_get_the_state(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("true")) as container:
        bundle = container.bundle
        script = "(echo $STAGE $(/bin/uname -nr) $PWD; /bin/cat) >>$FOLDER/seen"
        bundle.config["hooks"] = {
            stage: [shell_hook(script, f"STAGE={stage}",
                               f"FOLDER={VOLUME if stage == 'startContainer' else bundle.volume}")]
            for stage in STAGES}
        assert container.run() == Result(0, "", "")
    lines = (bundle.volume / "seen").read_text().splitlines()
    outside = f"{os.uname().nodename} {os.uname().release} {bundle.folder}"
    places = (outside, outside, f"box {os.uname().release} {bundle.config['root']['path']}", "box 6.12.0-glacis /",
              outside, outside)
    assert lines[::2] == [f"{stage} {place}" for stage, place in zip(STAGES, places)]
    states = [json.loads(line) for line in lines[1::2]]
    pid = states[0]["pid"]
    assert pid > 1 and [(state["status"], state["pid"]) for state in states] == [
        *[("creating", pid)] * 3, ("created", 1), ("running", pid), ("stopped", 0)]


@pytest.mark.parametrize("stage, hook, message", [
    *((stage, shell_hook("echo no network >&2; exit 4"), "failed with status 4: no network") for stage in STAGES[1:5]),
    *((stage, {"path": "/bin/sleep", "args": ["sleep", "600"], "timeout": 1}, "took longer than 1 s")
      for stage in ("prestart", "startContainer")),
    *((stage, {"path": "/absent"}, "No such file or directory") for stage in ("prestart", "startContainer")),
])
def test_a_failed_hook_ends_the_container(glacis: Runtime, make_bundle: MakeBundle, stage: str, hook: object,
                                          message: str) -> None:
    with container_of(glacis, make_bundle("sleep", "600")) as container:
        folder = container.bundle.folder
        container.bundle.config["hooks"] = {stage: [hook], "poststop": [shell_hook(": >cleaned")]}
        assert_one_line(container.run("--pid-file", folder / "pid"), f"the {stage} hook", message)
        assert container.leftovers() == [] and (folder / "cleaned").exists() and not (folder / "pid").exists()


def test_a_failed_start_leaves_a_stopped_container(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.bundle.config["hooks"] = {"startContainer": [{"path": "/bin/false"}]}
        container.launch("create")
        assert_one_line(container.command("start"), "the startContainer hook /bin/false failed with status 1")
        wait_until(lambda: container.state()["status"] == "stopped")
        assert container.output.read_text() == ""


def test_a_failed_poststop_hook_is_only_a_warning(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("true")
    bundle.config["hooks"] = {"poststop": [{"path": "/bin/false"}, shell_hook(": >cleaned")]}
    result = glacis.run(bundle)
    assert result.status == 0 and "the poststop hook /bin/false failed" in result.stderr
    assert (bundle.folder / "cleaned").exists()


def test_a_forced_delete_ends_a_hook_that_hangs(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("true")) as container:
        bundle = container.bundle
        bundle.config["hooks"] = {"prestart": [shell_hook(": >begun; exec /bin/sleep 600")]}
        bundle.save()
        with started(*container.argv("create", "--bundle", bundle.folder)) as creation:
            wait_until((bundle.folder / "begun").exists)
            assert container.command("delete", "--force") == Result(0, "", "")
            assert b"the container has ended" in creation.communicate(timeout=TIMEOUT)[1] and creation.returncode == 1


READ_PID = r"""pid=$(/bin/sed -E 's/.*"pid": ?([0-9]+).*/\1/'); """


def test_what_a_hook_mounts_through_the_pid_stays_off_the_host(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("true")
    bundle.config["hooks"] = {"createRuntime": [
        shell_hook(READ_PID + f"/bin/nsenter -t $pid -m /bin/mount -t tmpfs hooked {bundle.volume}")]}
    prefix = ("unshare", "--mount", "sh", "-c", '"$@"; echo $? $(grep -c hooked /proc/mounts)', "sh")
    assert glacis.run_uncapped(bundle, 60, prefix=prefix).stdout == "0 0\n"


@pytest.mark.parametrize("flags", [(), ("--detach",)])
def test_poststart_finds_the_containers_files_through_the_pid(glacis: Runtime, make_bundle: MakeBundle,
                                                              flags: tuple[str, ...]) -> None:
    bundle = make_bundle("sh", "-c", f"until test -e {VOLUME}/mark; do sleep 0.01; done")
    with container_of(glacis, bundle) as container:
        container.bundle.config["hooks"] = {"poststart": [shell_hook(READ_PID + f": >/proc/$pid/root{VOLUME}/mark")]}
        container.launch("run", *flags)
        assert (container.bundle.volume / "mark").exists()


def test_a_run_with_a_hook_holds_none_of_the_hosts_mounts(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "echo ready; exec sleep 100")
    bundle.config["hooks"] = {"prestart": [shell_hook("true")]}
    with container_of(glacis, bundle) as container, container.start_attached():
        assert not os.path.exists(f"/proc/{container.state()['pid']}/root{bundle.folder}")
