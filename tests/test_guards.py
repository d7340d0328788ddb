"""The list that tools/guards works from still fits the source and the tests."""
import re
import subprocess
import sys
from collections.abc import Callable

import pytest

from guards.all import GROUPS
from rig import PROJECT
from rig.bundle import Bundle
from rig.runtime import Runtime


@pytest.mark.parametrize("group", GROUPS)
def test_each_guard_is_where_the_list_says(group: str) -> None:
    assert len({guard.name for guard in GROUPS[group]}) == len(GROUPS[group])
    for guard in GROUPS[group]:
        assert all(text != (PROJECT / path).read_text() for path, text in guard.files_without_it(PROJECT).items())


def test_each_guard_names_a_test() -> None:
    named = {f"tests/{guard.test}" for guards in GROUPS.values() for guard in guards}
    files = {test.partition("::")[0] for test in named}
    listed = subprocess.check_output([sys.executable, "-m", "pytest", "--collect-only", *files], cwd=PROJECT, text=True)
    assert named - {*listed.splitlines(), *re.sub(r"\[.*", "", listed).splitlines()} == set()


def test_a_plain_container_runs(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    """tools/guards runs this with each guard out, since a glacis that does nothing would fail any test."""
    bundle = make_bundle("sh", "-c", "ls /usr/bin/ls | cat >/mnt/file && cat /mnt/file")
    assert glacis.run(bundle).stdout == "/usr/bin/ls\n"
