"""Bundles whose root is a small folder of the test's own, to lay an overlay over."""
import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from containers import AS_ORDINARY_USER, ORDINARY_ID, public_copy
from rig.bundle import Bundle
from rig.runtime import Runtime

WORK = "/work"


def give_own_root(bundle: Bundle, populate: Callable[[Path], object]) -> Path:
    """The root holds only links into /usr and the working folder, which is returned. It has no mount point."""
    image, root = Path(bundle.config["root"]["path"]), bundle.folder / "root"
    work = root / WORK[1:]
    work.mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    populate(work)
    bundle.bind("/usr", image / "usr")
    bundle.config["root"] = {"path": str(root), "readonly": False}
    bundle.process["cwd"] = WORK
    return work


def give_to_ordinary_user(folder: Path) -> None:
    for path in [folder, *folder.rglob("*")]:
        os.lchown(path, ORDINARY_ID, ORDINARY_ID)


def run_by_ordinary_user(glacis: Runtime, bundle: Bundle) -> Runtime:
    """Hands the bundle over, and takes out the limits that need a cgroup."""
    del bundle.config["linux"]["resources"]["memory"]
    program = public_copy(glacis, bundle.folder)
    give_to_ordinary_user(bundle.folder)
    return Runtime("glacis", (shutil.which(AS_ORDINARY_USER[0]) or "", *AS_ORDINARY_USER[1:], str(program)))


def contents(folder: Path) -> dict[str, str | None]:
    """Each path with its text, its link's target after an arrow, or None for a folder."""
    def describe(path: Path) -> str | None:
        if path.is_symlink():
            return f"-> {os.readlink(path)}"
        return None if path.is_dir() else path.read_text(errors="replace")

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


def fingerprint(folder: Path) -> dict[Path, tuple[int, int]]:
    """Any change below the folder changes this."""
    found = ((path, path.lstat()) for path in [folder, *folder.rglob("*")])
    return {path: (stat.S_IMODE(status.st_mode), status.st_ctime_ns) for path, status in found}


def under_overlayfs(folder: Path, scratch: Path, afterwards: str) -> tuple[str, ...]:
    """A prefix that makes `folder` the host's overlayfs over a copy of it, as an engine does. A script follows."""
    script = f"""
        mount -t tmpfs layers {scratch}; cd {scratch}; mkdir upper work; cp --archive {folder} lower
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,index=off layered {folder}
        sleep 0.1; "$@"; {afterwards}"""
    return "unshare", "--mount", "sh", "-ec", script, "sh"
