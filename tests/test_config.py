"""config.json: what its fields do to the guest, and the one line that each fault in a bundle gets."""
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from containers import AS_ORDINARY_USER, ORDINARY_ID, Container, assert_one_line, container_of, public_copy, run
from rig.bundle import Bundle
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]


def set_field(config: Any, field: str, value: object) -> None:
    keys: list[Any] = [int(key) if key.isdigit() else key for key in field.split("/")]
    *parents, last = keys
    for key in parents:
        config = config[key] if isinstance(config, list) else config.setdefault(key, {})
    config[last] = value


def run_text(container: Container, text: str) -> Result:
    (container.bundle.folder / "config.json").write_bytes(text.encode())
    return container.command("run", "--bundle", container.bundle.folder)


@pytest.mark.parametrize("script, fields", [
    ("id; umask; pwd; hostname", {
        "process/user": {"uid": 1, "gid": 8, "umask": 0o27, "additionalGids": [50, 5]},
        "process/cwd": "/tmp/made/here", "hostname": "other"}),
    ("grep -E '^(Cap|NoNew)' /proc/self/status", {"process/noNewPrivileges": True}),
    ("grep ^Cap /proc/self/status", {"process/capabilities": None}),
    ("grep ^Cap /proc/self/status", {"process/user/uid": 1}),
    ("grep ^Cap /proc/self/status", {"process/user/uid": 1, "process/capabilities/inheritable": ["CAP_KILL"],
                                     "process/capabilities/ambient": ["CAP_KILL"]}),
    ("ulimit -Sn; ulimit -Hn; ulimit -Sf; ulimit -Hf", {"process/rlimits": [
        {"type": "RLIMIT_NOFILE", "soft": 100, "hard": 200},
        {"type": "RLIMIT_FSIZE", "soft": 1 << 40, "hard": (1 << 64) - 1}]}),
    ("tr '\\0' ' ' </proc/1/environ", {"process/env": ["A=1", "PATH=/bin", "A=2=é"], "process/user/uid": 1}),
    ("echo $HOME", {"process/env": ["PATH=/bin", "HOME="], "process/user/uid": 4242}),
    ("cat /proc/self/oom_score_adj /proc/sys/kernel/msgmax", {
        "process/oomScoreAdj": 300, "linux/sysctl": {"kernel.msgmax": "4000"}}),
    ("stat -c '%F %t %T %a %u' /dev/more/zero; head -c2 /dev/more/zero | od", {"linux/devices": [
        {"path": "/dev/more/zero", "type": "c", "major": 1, "minor": 5, "fileMode": 0o640, "uid": 3}]}),
])
def test_the_guest_sees_what_it_sees_under_runc(glacis: Runtime, runc: Runtime, make_bundle: MakeBundle, script: str,
                                                fields: dict[str, object]) -> None:
    bundle = make_bundle("sh", "-ec", script)
    for field, value in fields.items():
        set_field(bundle.config, field, value)
    expected = runc.run(bundle)
    assert expected.status == 0
    assert glacis.run(bundle) == expected


def test_the_limit_on_open_files_is_the_callers_unless_it_is_named(
        glacis: Runtime, runc: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "ulimit -Sn; ulimit -Hn")
    bundle.process["rlimits"] = []
    bundle.launcher = ["prlimit", "--nofile=3000"]
    assert glacis.run(bundle) == runc.run(bundle) == Result(0, "3000\n3000\n", "")


def test_a_huge_limit_on_open_files_can_be_changed(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "ulimit -Sn 5000; ulimit -Sn; ulimit -Hn")
    bundle.process["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 1024, "hard": 1073741816}]
    assert glacis.run(bundle) == Result(0, "5000\n1048576\n", "")


def test_the_scheduler_and_io_priority_are_set(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "chrt -p 1; nice; ionice")
    bundle.process["scheduler"] = {"policy": "SCHED_BATCH", "nice": 7}
    bundle.process["ioPriority"] = {"class": "IOPRIO_CLASS_BE", "priority": 6}
    assert glacis.run(bundle) == Result(0, "pid 1's current scheduling policy: SCHED_BATCH\n"
                                           "pid 1's current scheduling priority: 0\n7\nbest-effort: prio 6\n", "")


def test_a_config_as_people_save_it_works(glacis: Runtime, make_bundle: MakeBundle, image: Path) -> None:
    with container_of(glacis, make_bundle("cat", "/srv/file")) as container:
        bundle = container.bundle
        (bundle.folder / "my rööt").symlink_to(image)
        (bundle.volume / "file").write_text("content")
        bundle.mount("srv", "none", "volume", "bind")
        bundle.config |= {"root": {"path": "my rööt", "readonly": True}, "hooks": None, "annotations": {}, "new": [1]}
        bundle.config["linux"] |= {"maskedPaths": None, "devices": [], "intelRdt": None, "cgroupsPath": ""}
        bundle.config["linux"]["resources"] = {"memory": {"limit": -1, "swap": -1}, "pids": {"limit": 0}, "cpu": {}}
        text = "\ufeff" + json.dumps(bundle.config, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
        assert run_text(container, text) == Result(0, "content", "")


def test_keys_count_in_any_case_as_under_runc(glacis: Runtime, runc: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "id -u; grep NoNewPrivs /proc/self/status")
    bundle.process.update({"user": {"UID": 7}, "nonewprivileges": True})
    assert glacis.run(bundle) == runc.run(bundle) == Result(0, "7\nNoNewPrivs:\t1\n", "")


@pytest.mark.parametrize("highest", [(1 << 63) - 1, (1 << 64) - 1])
def test_the_highest_number_is_no_limit(glacis: Runtime, make_bundle: MakeBundle, highest: int) -> None:
    bundle = make_bundle("echo", "started")
    bundle.config["linux"]["resources"] = {
        "memory": {"limit": highest, "swap": highest}, "pids": {"limit": highest}, "cpu": {"quota": highest}}
    assert glacis.run(bundle) == Result(0, "started\n", "")


def test_a_bundles_path_may_be_any_text(glacis: Runtime, image: Path, scratch: Path) -> None:
    with container_of(glacis, Bundle(scratch / 'my "bündle"', image, ["true"])) as container:
        container.launch("create")
        assert container.state()["bundle"] == str(container.bundle.folder)
    latin = Bundle(scratch / os.fsdecode(b"b\xfcndle"), image, ["true"])
    assert_one_line(glacis.run(latin), "needs a path in UTF-8")
    assert not (latin.folder / "state").exists()


@pytest.mark.parametrize("writer", ["runc", "crun"])
def test_what_another_runtime_writes_works(glacis: Runtime, make_bundle: MakeBundle, image: Path, writer: str) -> None:
    if not shutil.which(writer):
        pytest.skip(f"{writer} is not installed")
    for flags in ((), ("--rootless",)):
        bundle = make_bundle()
        assert run(writer, "spec", *flags, cwd=bundle.folder).status == 0
        bundle.config = json.loads((bundle.folder / "config.json").read_text())
        bundle.config["root"]["path"] = str(image)
        bundle.process.update({"terminal": False, "args": ["id", "-u"]})
        if flags:  # but root is not whom it is for
            assert_one_line(glacis.run(bundle), "config.json: linux.", "uidMappings")
        else:
            assert glacis.run(bundle) == Result(0, "0\n", "")


def test_the_smallest_config_works(glacis: Runtime, make_bundle: MakeBundle, image: Path) -> None:
    config = {"root": {"path": str(image), "readonly": True},
              "process": {"args": ["sh", "-c", "echo $$ >/dev/null; echo $$"], "cwd": "/"}}
    with container_of(glacis, make_bundle()) as container:
        assert run_text(container, json.dumps(config)) == Result(0, "1\n", "")


@pytest.mark.parametrize("text, message", [
    ("", "config.json:1:1: the file is empty"),
    ('{"a": [1', "config.json:1:8: parse error: premature EOF"),
    ('{\n  "root": {"path": "x",}\n}', "config.json:2:24: JSON allows no comma after the last item"),
    ('{"a": 1} x', "config.json:1:10: parse error: trailing garbage"),
    ('{"hostname": "a\\u0000b"}', "a string holds a NUL"),
    ("[" * 1000, "nested too deeply"),
    ("[]", "config.json: must be an object"),
    ("null", "config.json: process: is missing"),
], ids=range(8))
def test_broken_json_is_located(glacis: Runtime, make_bundle: MakeBundle, text: str, message: str) -> None:
    with container_of(glacis, make_bundle()) as container:
        assert_one_line(run_text(container, text), str(container.bundle.folder), message)
        assert container.leftovers() == []


@pytest.mark.parametrize("field, value, message", [
    ("root", None, "config.json: root: is missing"),
    ("root/readonly", "yes", "root.readonly: must be true or false"),
    ("root/path", "absent", "/absent: no such file or directory"),
    ("root/path", "config.json", "config.json: not a directory"),
    ("hostname", "x" * 65, "hostname: is longer than 64 bytes"),
    ("process/args", [], "process.args: must name a program"),
    ("process/args", ["sh", 1], "process.args[1]: must be a string"),
    ("process/args", ["absent"], 'cannot run "absent": no such file or directory'),
    ("process/args", ["/etc/passwd"], 'cannot run "/etc/passwd": permission denied'),
    ("process/args", ["/a\nb"], r'"/a\nb"'),
    ("process/env", ["PATH"], "process.env[0]: must have the form NAME=VALUE"),
    ("process/cwd", "tmp", "process.cwd: must be an absolute path"),
    ("process/cwd", "/etc/passwd", "working directory /etc/passwd: not a directory"),
    ("process/user/uid", -1, "process.user.uid: must be a whole number from 0 to 4294967294"),
    ("process/rlimits/0/type", "RLIMIT_FUN", 'process.rlimits[0].type: "RLIMIT_FUN" is not a resource limit'),
    ("process/rlimits/0/hard", 1 << 64, "process.rlimits[0].hard: must be a whole number"),
    ("process/rlimits/0/hard", 1, "process.rlimits[0]: the soft limit is above the hard one"),
    ("process/scheduler", {"policy": "SCHED_DEADLINE"}, 'scheduler.policy: "SCHED_DEADLINE" is not supported'),
    ("process/scheduler", {"policy": "SCHED_FIFO"}, "process.scheduler.priority: must be above 0"),
    ("mounts/7/options", ["rbind", "tmpcopyup"], 'mounts[7].options: "tmpcopyup" is only for a tmpfs'),
    ("mounts/7/source", "/absent", "config.json: mounts[7].source: /absent: no such file or directory"),
    ("mounts/7/destination", "/etc/passwd", "on /etc/passwd: not a directory"),
    ("mounts/7/destination", "/usr/..", "on /usr/..: device or resource busy"),
    ("mounts/7/options", ["rbind", "remount"], 'mounts[7].options: "remount" is not supported'),
    ("mounts/7/options", ["rbind", "idmap"], "the id-mapped mount on /mnt needs mappings, or a user namespace"),
    ("mounts/6/options", ["idmap"], "mounts[6]: only a bind can have its ids mapped"),
    ("mounts/6/type", "nfs", 'config.json: mounts[6].type: "nfs" is not supported'),
    ("mounts/0/options", ["NOSUID"], 'config.json: mounts[0].options: "NOSUID" is not supported'),
    ("mounts/6/options", ["size=much"], "cannot mount tmpfs on /tmp with size=much: invalid argument"),
    ("hooks/startContainer", [{"path": "true"}], "hooks.startContainer[0].path: must be an absolute path"),
    ("linux/namespaces/3/path", "/proc/1/ns/pid", "linux.namespaces[3].path: a sandbox cannot share a pid namespace"),
    ("linux/namespaces/2/path", "/absent", "config.json: linux.namespaces[2].path: /absent: no such file"),
    ("linux/namespaces/2/path", "/etc", "cannot join the network namespace /etc"),
    ("linux/resources/memory/limit", 512, "config.json: linux.resources.memory.limit: is in bytes"),
    ("linux/sysctl", {"vm.absent": "1"}, "linux.sysctl.vm.absent: is not supported"),
    ("linux/sysctl", {"kernel.msgmax": "much"}, 'cannot set kernel.msgmax to "much": invalid argument'),
    ("linux/cgroupsPath", "/a/../..", 'config.json: linux.cgroupsPath: "/a/../.." does not name a cgroup below'),
    ("linux/resources/cpu/cpus", "nine", "config.json: linux.resources: cannot set cpuset.cpus to nine"),
])
def test_a_fault_gets_one_line_and_leaves_nothing(glacis: Runtime, make_bundle: MakeBundle, field: str, value: object,
                                                  message: str) -> None:
    with container_of(glacis, make_bundle("echo", "started")) as container:
        set_field(container.bundle.config, field, value)
        assert_one_line(container.run(), message)
        assert container.leftovers() == []


@pytest.mark.parametrize("flags", [(), ("--detach",)])
@pytest.mark.parametrize("size", [0, 20, 200])
def test_a_broken_elf_file_gets_one_line(glacis: Runtime, make_bundle: MakeBundle, image: Path, size: int,
                                         flags: tuple[str, ...]) -> None:
    with container_of(glacis, make_bundle("/mnt/broken")) as container:
        program = container.bundle.volume / "broken"
        program.write_bytes((image / "usr/bin/true").read_bytes()[:size])
        program.chmod(0o755)
        assert_one_line(container.run(*flags), 'cannot run "/mnt/broken": exec format error')
        assert container.leftovers() == []


@pytest.mark.parametrize("mapped", [False, True])
def test_an_ordinary_user_runs_a_bundle(glacis: Runtime, make_bundle: MakeBundle, scratch: Path, mapped: bool) -> None:
    bundle = make_bundle("sh", "-c", "touch /mnt/made; id -u; stat -c %u /mnt/made")
    bundle.folder.chmod(0o777)
    if mapped:
        mapping = [{"containerID": 0, "hostID": ORDINARY_ID, "size": 1}]
        bundle.config["linux"] |= {"uidMappings": mapping, "gidMappings": mapping}
        bundle.config["linux"]["namespaces"].append({"type": "user"})
    with container_of(Runtime("glacis", (*AS_ORDINARY_USER, str(public_copy(glacis, scratch)))), bundle) as container:
        assert_one_line(container.run(), "this user can make no cgroup")
        del bundle.config["linux"]["resources"]["memory"]
        assert container.run() == Result(0, "0\n0\n", "")
    assert (bundle.volume / "made").stat().st_uid == ORDINARY_ID


def test_only_an_ordinary_user_may_leave_the_mappings_out(glacis: Runtime, make_bundle: MakeBundle,
                                                          scratch: Path) -> None:
    bundle = make_bundle("id", "-u")
    bundle.folder.chmod(0o777)
    del bundle.config["linux"]["resources"]
    bundle.config["linux"]["namespaces"].append({"type": "user"})
    assert_one_line(glacis.run(bundle), "a new user namespace needs uidMappings and gidMappings")
    with container_of(Runtime("glacis", (*AS_ORDINARY_USER, str(public_copy(glacis, scratch)))), bundle) as container:
        assert container.run() == Result(0, "0\n", "")


def test_root_maps_a_range_of_ids(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "touch /mnt/made && chown 7 /mnt/made && stat -c %u:%g /mnt/made")
    mapping = [{"containerID": 0, "hostID": 200000, "size": 65536}]
    bundle.config["linux"] |= {"uidMappings": mapping, "gidMappings": mapping}
    bundle.config["linux"]["namespaces"].append({"type": "user"})
    assert glacis.run(bundle) == Result(0, "7:0\n", "")
    assert run("stat", "-c", "%u:%g", bundle.volume / "made").stdout == "200007:200000\n"
