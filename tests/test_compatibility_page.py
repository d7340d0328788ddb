"""docs/compatibility.md says what the syscall table says."""
import subprocess

from rig import PROJECT


def test_page_is_current() -> None:
    generated = subprocess.check_output([PROJECT / "tools/compatibility-page"], text=True)
    current = (PROJECT / "docs/compatibility.md").read_text() == generated
    assert current, "run: tools/compatibility-page >docs/compatibility.md"
