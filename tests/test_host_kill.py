"""The host kills one guest process, as its OOM killer may."""
import os
import signal
from collections.abc import Callable
from pathlib import Path

import pytest

from containers import TIMEOUT, container_of, read_line
from rig.bundle import Bundle
from rig.runtime import Runtime

MARK = "only-the-child-maps-this"
PROGRAM = """
import mmap, os, signal, time
child = os.fork()
if child == 0:
    with open("/mnt/{mark}", "r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    {sleep}
    os._exit(0)
os.chdir(f"/proc/{{child}}")
while "{mark}" not in open("maps").read() or open("stat").read().split()[2] not in "ST":
    time.sleep(0.002)
print("ready", flush=True)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
os.chdir("/")
os.system("echo alive")
"""


@pytest.mark.parametrize("sleep", [
    "time.sleep(600)", "os.read(os.pipe()[0], 1)", "os.kill(os.getpid(), signal.SIGSTOP)",
])
def test_the_parent_of_a_sleeper_sees_sigkill(glacis: Runtime, make_bundle: Callable[..., Bundle], sleep: str) -> None:
    bundle = make_bundle("python3", "-IS", "-c", PROGRAM.format(mark=MARK, sleep=sleep))
    (bundle.volume / MARK).write_text("text")
    with container_of(glacis, bundle) as container, container.start_attached() as client:
        [stub] = (pid for pid in container.pids("glacis-stub") if MARK in Path(f"/proc/{pid}/maps").read_text())
        os.kill(stub, signal.SIGKILL)
        assert read_line(client.stdout) == f"{-signal.SIGKILL}\n"
        assert read_line(client.stdout) == "alive\n"
        assert client.wait(TIMEOUT) == 0
