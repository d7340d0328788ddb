"""Each Check test in tests/unit/."""
import subprocess

import pytest

from rig import BUILD

BINARY = BUILD / "tests/unit-tests"


@pytest.mark.parametrize("name", subprocess.check_output([BINARY, "--list"], text=True).split())
def test_unit(name: str) -> None:
    suite, case = name.split(".")
    ended = subprocess.run([BINARY], env={"CK_RUN_SUITE": suite, "CK_RUN_CASE": case}, capture_output=True, text=True)
    if ended.returncode != 0:
        pytest.fail(ended.stdout + ended.stderr, pytrace=False)
