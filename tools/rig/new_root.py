"""A new Debian root with only the essential packages, apt and mount, which commands enter as a machine's own."""
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from rig import cgroup
from rig.image import Image

BARE = Image("bare", "GLACIS_BARE_IMAGE", ("apt", "mount"))
BARE_13 = Image("bare-13", "GLACIS_BARE_13_IMAGE", BARE.packages, release="trixie")
MEMORY_LIMIT = 8 << 30
PIDS_LIMIT = 16384

# A chroot would not do: Linux lets no process in one make a user namespace. $2 stays where it is.
ENTER = """
root=$1 shared=$2 && shift 2
mount --bind "$root" "$root"
mkdir -p "$root$shared"
for folder in /dev /proc /sys "$shared"; do mount --rbind "$folder" "$root$folder"; done
cd "$root" && pivot_root . mnt && cd /
umount --lazy /mnt
exec "$@"
"""


@dataclass(frozen=True)
class NewRoot:
    path: Path

    @staticmethod
    def make(path: Path, image: Image = BARE) -> "NewRoot":
        subprocess.run(["cp", "--archive", image.path(), path], check=True)
        for name in ("etc/hosts", "etc/resolv.conf"):
            shutil.copyfile(f"/{name}", path / name)
        # Nobody is there to say yes, and no package may start a daemon.
        (path / "etc/apt/apt.conf.d/unattended").write_text('APT { Get::Assume-Yes "1"; Install-Recommends "0"; };\n')
        (path / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (path / "usr/sbin/policy-rc.d").chmod(0o755)
        return NewRoot(path)

    def entering(self, shared: Path) -> list[str]:
        """A prefix for a command in a new mount namespace, which keeps one folder of the host."""
        return ["sh", "-ec", ENTER, "sh", str(self.path), str(shared)]

    def shell(self, script: str) -> None:
        """Runs a script as root, with the host's network for apt. Each command must succeed."""
        with cgroup.capped(f"{self.path.parent.name}-{self.path.name}", MEMORY_LIMIT, PIDS_LIMIT) as capping:
            subprocess.run([*capping, "unshare", "--mount", "--pid", "--uts", "--ipc", "--kill-child", "--mount-proc",
                            *self.entering(Path("/dev/shm")), "env", "-i", "HOME=/root",
                            "DEBIAN_FRONTEND=noninteractive", "PATH=/usr/local/bin:/usr/sbin:/usr/bin",
                            "bash", "-euo", "pipefail", "-c", f'sudo() {{ "$@"; }}\n{script}\nexit'],
                           stdin=subprocess.DEVNULL, check=True)
