"""The bare platform with a tiny guest, and a hostile guest in a whole sandbox."""
import shutil
import subprocess
from collections.abc import Callable

import pytest

from rig import BUILD
from rig.bundle import Bundle
from rig.runtime import Result, Runtime


@pytest.mark.parametrize("name", ["results", "registers", "faults", "fork", "threads"])
def test_tiny_guest(name: str) -> None:
    ended = subprocess.run([BUILD / "tests/platform/platform-tests", name], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.mark.parametrize("attack", ["jump", "replay", "alter", "publish", "entries", "resist", "stall", "bells"])
def test_hostile_guest_harms_only_itself(glacis: Runtime, make_bundle: Callable[..., Bundle], attack: str) -> None:
    bundle = make_bundle("/mnt/hostile-guest", attack)
    shutil.copy(BUILD / "tests/platform/hostile-guest", bundle.volume)
    assert glacis.run(bundle) == Result(0, "", "")
