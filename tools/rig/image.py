"""Debian root filesystems for containers, made with mmdebstrap on first use and then kept."""
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from rig import CACHE
from rig.runtime import remove_folder

RELEASE = "bookworm"
CONDA_PREFIX = "usr/local/conda"


@dataclass(frozen=True)
class Image:
    name: str
    variable: str  # names a root filesystem to use instead
    packages: tuple[str, ...]
    conda_packages: tuple[str, ...] = ()  # for CONDA_PREFIX, if this machine has micromamba
    release: str = RELEASE

    def path(self) -> Path:
        if self.variable in os.environ:
            return Path(os.environ[self.variable]).resolve()
        recipe = " ".join((self.release, *self.packages, *self.conda_packages))
        root = CACHE / f"{self.name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / f"{self.name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not root.exists():
                self._make(root)
        return root.resolve()

    def _make(self, root: Path) -> None:
        print(f"Making the Debian image {root}", file=sys.stderr)
        unfinished = root.with_suffix(".unfinished")
        remove_folder(unfinished)
        subprocess.run(["mmdebstrap", "--quiet", "--variant=essential", f"--include={','.join(self.packages)}",
                        self.release, unfinished, _mirror()], check=True)
        (unfinished / "etc/hosts").write_text("127.0.0.1 localhost box\n::1 localhost\n")
        if self.conda_packages and shutil.which("micromamba"):
            subprocess.run(["micromamba", "create", "--quiet", "--yes", "--always-copy", "--channel", "conda-forge",
                            "--prefix", unfinished / CONDA_PREFIX, *self.conda_packages], check=True)
        unfinished.rename(root)


def _mirror() -> str:
    """The mirror that this machine's apt uses, or Debian's own."""
    known = subprocess.run(["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {RELEASE}",
                            "Origin: Debian"], capture_output=True, text=True, check=True).stdout.split()
    return known[0] if known else "http://deb.debian.org/debian"


BASE = Image("base", "GLACIS_TEST_IMAGE", (
    "busybox", "ca-certificates", "gcc", "git", "iproute2", "libaio1", "libc6-dev", "libpython3.11-testsuite", "make",
    "netbase", "nodejs", "procps", "python3", "python3-numpy", "python3-venv", "sqlite3", "strace", "tzdata"))

EXTENDED = Image("extended", "GLACIS_EXTENDED_IMAGE", (
    *BASE.packages, "acl", "chromium", "curl", "default-jdk-headless", "gdb", "golang-go", "less", "lsof",
    "musl-tools", "nginx-light", "node-typescript", "npm", "openssh-server", "postgresql", "python3-pandas",
    "python3-pip", "python3-psutil", "python3-pytest", "python3-wheel", "redis-server", "rsync", "sudo", "tmux",
    "valgrind", "vim-tiny"), conda_packages=("nodejs=22", "uv"))
