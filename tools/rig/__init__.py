"""What the tests and the tools share: images, bundles, and running them under glacis or another runtime."""
from pathlib import Path
import os

PROJECT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GLACIS_BUILD", PROJECT / "build")).resolve()
CACHE = Path(os.environ.get("GLACIS_TEST_CACHE", "/var/tmp/glacis-tests"))
