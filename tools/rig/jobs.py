"""The jobs in tests/jobs/: real programs whose output is the same on every run.

A job is an executable in core/ or extended/. It starts in an empty volume, sees tests/jobs/ at /srv, and exits
with CANNOT_RUN if the image lacks its program. An extended job gets the larger image, and may write to its root.
"""
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig import PROJECT, image
from rig.bundle import VOLUME, Bundle
from rig.runtime import temporary_bundle

FOLDER = PROJECT / "tests/jobs"
CANNOT_RUN = 77


def find(group: str) -> list[Path]:
    return sorted(filter(Path.is_file, (FOLDER / group).iterdir()))


@contextmanager
def bundle_for(job: Path) -> Iterator[Bundle]:
    extended = job.parent.name == "extended"
    root = image.EXTENDED if extended else image.BASE
    with temporary_bundle(root.path(), [f"/srv/{job.relative_to(FOLDER)}"]) as bundle:
        bundle.bind("/srv", FOLDER)
        bundle.process["cwd"] = VOLUME
        if extended:
            bundle.make_root_writable()
        yield bundle
