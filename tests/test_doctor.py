"""`glacis doctor`, with each condition made to fail for its process alone, or in namespaces of the test's own."""
import json
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from containers import AS_ORDINARY_USER, ORDINARY_ID, public_copy, run
from rig.prefixes import after, with_mounts
from rig.runtime import Runtime

Findings = dict[str, dict[str, str]]

# The limits in /proc/sys/user belong to the user namespace that writes them.
IN_USER_NAMESPACE = (*AS_ORDINARY_USER, "unshare", "--map-root-user")
FAKE_SYSCTLS = "mount -t tmpfs tmpfs /proc/sys/kernel && cd /proc/sys/kernel && mkdir yama"
# The root of a chroot may make no user namespace.
CHROOT = 'mount --rbind / /mnt && set -- chroot /mnt "$@"'
HOLD_LISTENER = """
import ctypes, os, struct, sys
SECCOMP, SET_MODE_FILTER, NEW_LISTENER = 317, 1, 8
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7fff0000))
program = struct.pack("HP", 1, ctypes.addressof(allow))
os.set_inheritable(ctypes.CDLL(None).syscall(SECCOMP, SET_MODE_FILTER, NEW_LISTENER, program), True)
sys.exit(os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]))
"""


def with_ranges(owner: object) -> tuple[str, ...]:
    return with_mounts(f"mount -t tmpfs tmpfs /etc && echo {owner}:1000000:9 | tee /etc/subuid >/etc/subgid")


@pytest.fixture
def doctor(glacis: Runtime, scratch: Path) -> Callable[..., Findings]:
    def examine(*prefix: str, flags: tuple[str, ...] = ()) -> Findings:
        result = run(*prefix, public_copy(glacis, scratch), "doctor", "--format=json", *flags)
        findings: Findings = json.loads(result.stdout)
        assert (result.status, result.stderr) == (any(f["verdict"] == "failed" for f in findings.values()), "")
        assert all(("remedy" in finding) == (finding["verdict"] != "ok") for finding in findings.values())
        return findings
    return examine


def test_this_host_is_fit(glacis: Runtime) -> None:
    result = run(*glacis.command, "doctor")
    assert (result.status, result.stderr) == (0, "")
    assert result.stdout.splitlines()[-1] == "ok       sandbox     a shell forked and used a pipe in one"


@pytest.mark.parametrize("prefix, check, verdict, words, sandbox", [
    (("setarch", "--uname-2.6"), "kernel", "failed", "5.19", "ok"),
    (("env", "GLIBC_TUNABLES=glibc.cpu.hwcaps=-OSXSAVE"), "processor", "failed", "XSAVE is missing", "ok"),
    ((*IN_USER_NAMESPACE, *after("echo 0 >/proc/sys/user/max_user_namespaces")),
     "namespaces", "failed", "user.max_user_namespaces=", "failed"),
    ((*IN_USER_NAMESPACE, *after("echo 0 >/proc/sys/user/max_net_namespaces")),
     "namespaces", "failed", "user.max_net_namespaces=", "failed"),
    ((*IN_USER_NAMESPACE, *after("echo 50 >/proc/sys/user/max_pid_namespaces")),
     "namespaces", "warning", "50 pid namespaces", "ok"),
    (with_mounts(f"{FAKE_SYSCTLS} && {CHROOT}"), "namespaces", "failed", "chroot", "failed"),
    (with_mounts(f"{FAKE_SYSCTLS} && echo 0 >unprivileged_userns_clone && {CHROOT}"),
     "namespaces", "failed", "unprivileged_userns_clone=1", "failed"),
    (with_mounts(f"{FAKE_SYSCTLS} && echo 1 >apparmor_restrict_unprivileged_userns && {CHROOT}"),
     "namespaces", "failed", "AppArmor", "failed"),
    (with_mounts(f"{FAKE_SYSCTLS} && echo 3 >yama/ptrace_scope"), "yama", "failed", "ptrace_scope=2", "ok"),
    (with_mounts(f"{FAKE_SYSCTLS} && echo 2 >yama/ptrace_scope"), "yama", "ok", "is 2", "ok"),
    ((sys.executable, "-c", HOLD_LISTENER), "seccomp", "failed", "inherited", "failed"),
    (("prlimit", "--fsize=1000000"), "rlimits", "failed", "ulimit -f", "failed"),
    (("prlimit", "--nofile=1024"), "rlimits", "warning", "1024", "ok"),
    (with_mounts("mount -t tmpfs tmpfs /sys/fs/cgroup"), "cgroups", "warning", "none is mounted", "ok"),
    (AS_ORDINARY_USER, "cgroups", "warning", "this user", "ok"),
    ((*with_mounts("mount --bind $(findmnt -nt cgroup2 -o TARGET -f) /sys/fs/cgroup"),
      *AS_ORDINARY_USER), "cgroups", "warning", "version 2, with no group", "ok"),
    ((*with_ranges(f"1{ORDINARY_ID}"), *AS_ORDINARY_USER), "subids", "warning", "usermod", "ok"),
    ((*with_ranges(ORDINARY_ID), *AS_ORDINARY_USER, "env", "PATH=/absent"), "subids", "warning", "uidmap", "ok"),
    ((*with_ranges(ORDINARY_ID), *AS_ORDINARY_USER), "subids", "ok", "has ranges", "ok"),
])
def test_finding(doctor: Callable[..., Findings], prefix: tuple[str, ...], check: str, verdict: str, words: str,
                 sandbox: str) -> None:
    findings = doctor(*prefix)
    assert findings[check]["verdict"] == verdict and words in " ".join(findings[check].values()), findings
    assert findings["sandbox"]["verdict"] == sandbox, findings


def test_the_configuration_file(doctor: Callable[..., Findings], scratch: Path) -> None:
    file = scratch / "options.json"
    file.write_text('{"network": "none"}')
    assert doctor(flags=("--config", str(file)))["options"] == {"verdict": "ok", "finding": str(file)}
    file.write_text('{"netwrok": "none"}')
    finding = doctor(flags=("--config", str(file)))["options"]["finding"]
    assert finding == f"{file}: netwrok: there is no such option; did you mean network?"
