"""Tasks that sleep, or are stopped or traced, go on in a clone, and gain nothing by having been saved so."""
import errno

import pytest

from rig import syscall_suite
from rig.bundle import DOCKER_CAPABILITIES
from rig.checkpoints import CheckpointsAtPoints
from rig.runtime import Runtime
from snapshots.guest import Stage

# Between them, these reach each point of rest in sentry/task/rest.h.
QUICK = ("restored_tasks.", "ptrace.a_tracer_drops", "ptrace.a_call_changed", "ptrace.a_vfork", "ptrace.exec_traps",
         "ptrace.syscalls_stop")


@pytest.mark.parametrize("prefixes, fewest_points", [(QUICK, 8), pytest.param(("",), 340, marks=pytest.mark.long)],
                         ids=["sample", "all"])
def test_at_snapshot_points(glacis: Runtime, prefixes: tuple[str, ...], fewest_points: int) -> None:
    cases = [case for case in syscall_suite.list_cases() if case.name.startswith(prefixes)]
    checkpoints = CheckpointsAtPoints(seed=1)
    assert [(verdict, stderr) for verdicts, stderr in syscall_suite.run(glacis, cases, checkpoints)
            for verdict in verdicts if verdict.outcome == "fail"] == []
    assert checkpoints.restored >= fewest_points and checkpoints.left_running


PAUSES = """
import ctypes, threading, time
libc, errors = ctypes.CDLL(None, use_errno=True), []
thread = threading.Thread(target=lambda: (libc.pause(), errors.append(ctypes.get_errno())), daemon=True)
thread.start()
while open(f'/proc/self/task/{thread.native_id}/stat').read().split()[2] != 'S':
    time.sleep(0.001)
"""


def test_a_call_in_mid_wait_meets_the_profile_of_the_restoring_bundle(stage: Stage) -> None:
    stage.save_python(PAUSES)
    stage.bundle.config["linux"]["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [{"names": ["pause"], "action": "SCMP_ACT_ERRNO", "errnoRet": errno.EXDEV}]}
    with stage.restored() as guest:
        assert guest.ask("thread.join() or errors") == str([errno.EXDEV])


def test_a_sleep_on_the_time_of_day_keeps_its_remainder(stage: Stage) -> None:
    stage.save_python("""
import ctypes, struct, time
from concurrent.futures import ThreadPoolExecutor
def slept(clock):
    start = time.monotonic()
    ctypes.CDLL(None).clock_nanosleep(clock, 0, struct.pack("2q", 1, 0), None)
    return time.monotonic() - start
sleeps = ThreadPoolExecutor(2).map(slept, (time.CLOCK_REALTIME, time.CLOCK_TAI))
""")
    with stage.restored() as guest:
        assert guest.ask("[each >= 1 for each in sleeps]") == "[True, True]"


def test_a_name_that_the_guest_could_not_set_again_is_the_bundles(stage: Stage) -> None:
    stage.bundle.set_capabilities([*DOCKER_CAPABILITIES, "SYS_ADMIN"])
    stage.save_python("import socket; socket.sethostname('chosen')\n")
    stage.bundle.set_capabilities(DOCKER_CAPABILITIES)
    stage.bundle.config["hostname"] = "given"
    with stage.restored() as guest:
        assert guest.ask("socket.gethostname() == 'given'") == "True"


def test_no_count_of_cpu_time_runs_backwards(stage: Stage) -> None:
    stage.save_python("""
import os, threading, time
used = lambda: sum(map(int, open("/proc/stat").read().split()[1:4]))
child = os.fork()
while time.process_time() < 0.2:
    pass
os.wait() if child else os._exit(0)
before = time.thread_time(), used()
""")
    with stage.restored() as clone:
        assert clone.ask("threading.Thread().start(), time.thread_time() >= before[0], used() >= before[1]") == (
            "(None, True, True)")


def test_a_job_hears_of_a_hang_up_when_its_leader_exits_in_the_clone(stage: Stage) -> None:
    stage.save_python("""
import fcntl, os, signal, termios
master, slave = os.openpty()
(go, let_go), (news, tell) = os.pipe(), os.pipe()
if not os.fork():
    os.close(master), os.setsid(), fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    if os.fork():
        os.write(tell, b"r"), os.read(go, 1)
    else:
        os.write(tell, b"y" if signal.sigtimedwait([signal.SIGHUP], 10) else b"n")
    os._exit(0)
os.read(news, 1), os.close(master)
""")
    with stage.restored() as clone:
        assert clone.ask("os.write(let_go, b'x') and os.read(news, 1)") == "b'y'"
