"""Runs pytest in a virtual machine that has Debian's kernel, systemd, and no network. Nothing in it is kept."""
import subprocess
import sys
import tarfile
from pathlib import Path

from rig import BUILD, PROJECT
from rig.image import Image
from rig.runtime import scratch_folder

SYSTEM = Image("machine", "GLACIS_MACHINE_IMAGE", (
    "busybox", "dbus", "dbus-user-session", "docker.io", "iproute2", "kmod", "libcap2", "libpam-systemd", "libseccomp2",
    "libxxhash0", "libyajl2",
    "linux-image-cloud-amd64", "mount", "netbase", "podman", "procps", "python3-pytest", "systemd-sysv",
    "tiny-initramfs", "udev", "uidmap"))

DEFAULT_TESTS = ("tests/test_cgroups.py", "tests/test_rootless.py", "tests/qemu")
VERDICT = "status of the tests: "  # from tests/qemu/init.sh
TIMEOUT = 3600

# With SMAP, qemu 7.2 takes the stack reads of a user's iretq for the kernel's, and faults.
CPU = "max,la57=off,smap=off"

# The kernel has NVMe and ext4 built in, and so needs no initramfs. The second disk is a tar file.
KERNEL_ARGUMENTS = ("root=/dev/nvme0n1 rw console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off cryptomgr.notests "
                    "apparmor=0 systemd.show_status=false systemd.default_timeout_start_sec=600 init=/bin/sh")
INIT_ARGUMENTS = '-c "mount -t devtmpfs dev /dev && tar xf /dev/nvme0n2 -C /opt && exec /opt/tests/qemu/init.sh"'


def _disk_of(root: Path) -> Path:
    disk = root.with_suffix(".ext4")
    if not disk.exists():
        unfinished = root.with_suffix(".ext4-unfinished")
        subprocess.run(["mke2fs", "-q", "-F", "-t", "ext4", "-d", root, unfinished, "3G"], check=True)
        unfinished.rename(disk)
    return disk


def _pack(folder: Path, arguments: list[str]) -> Path:
    (folder / "arguments").write_text("\n".join(arguments))
    with tarfile.open(folder / "project.tar", "w") as archive:
        archive.add(folder / "arguments", "arguments")
        for name in ("setup.cfg", "tests", "tools", "gofer", "sentry"):  # some tests read the protocols' headers
            archive.add(PROJECT / name, name)
        for name in ("glacis", "tests/broken-sentry", "tests/syscall-tests"):
            archive.add(BUILD / name, f"build/{name}")
    return folder / "project.tar"


def _command(root: Path, project: Path, hybrid: bool) -> list[str]:
    argv = ["timeout", "--foreground", str(TIMEOUT), "qemu-system-x86_64", "-nodefaults", "-no-reboot",
            "-display", "none", "-serial", "stdio", "-accel", "tcg", "-cpu", CPU, "-smp", "2", "-m", "2G",
            "-kernel", str(max((root / "boot").glob("vmlinuz-*"))), "-device", "nvme,serial=disks",
            "-append", f"{KERNEL_ARGUMENTS} systemd.unified_cgroup_hierarchy={int(not hybrid)} -- {INIT_ARGUMENTS}"]
    for number, disk in enumerate((_disk_of(root), project)):
        argv += ["-drive", f"file={disk},format=raw,if=none,snapshot=on,id=disk{number}",
                 "-device", f"nvme-ns,drive=disk{number}"]
    return argv


def main(arguments: list[str]) -> int:
    hybrid = arguments[:1] == ["--hybrid"]
    arguments = arguments[hybrid:]
    if not any(argument.startswith("tests/") for argument in arguments):
        arguments += DEFAULT_TESTS
    status = 1
    with scratch_folder() as folder:
        command = _command(SYSTEM.path(), _pack(folder, arguments), hybrid)
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                              errors="replace") as machine:
            for line in machine.stdout or ():
                if line.startswith(VERDICT):
                    status = int(line.removeprefix(VERDICT))
                else:
                    print(line, end="", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
