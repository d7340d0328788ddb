"""OCI bundles with the mounts, capabilities and protected paths that Docker gives a container."""
import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rig.prefixes import with_mounts

DOCKER_CAPABILITIES = ("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
                       "NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT")
GUEST_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MEMORY_LIMIT = 4 << 30
PIDS_LIMIT = 4096

# Where a bundle's own writable volume appears. /opt, /srv and /media are empty too, and free for other volumes.
VOLUME = "/mnt"

KERNEL_MOUNTS = (
    ("/proc", "proc", ""),
    ("/sys", "sysfs", "ro nosuid nodev noexec"),
    ("/dev", "tmpfs", "nosuid mode=755 size=65536k"),
    ("/dev/pts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"),
    ("/dev/mqueue", "mqueue", "nosuid nodev noexec"),
    ("/dev/shm", "tmpfs", "nosuid nodev mode=1777 size=65536k"),
    ("/tmp", "tmpfs", "mode=1777"),
)


class Bundle:
    """A bundle in `folder`, with a read-only root. Change `config` freely: it is saved before each run."""

    def __init__(self, folder: Path, image: Path, argv: Sequence[str]) -> None:
        self.folder = folder
        self.volume = folder / "volume"
        self.launcher: list[str] = []  # a command prefix that prepares the host for the runtime
        self.config: dict[str, Any] = {
            "ociVersion": "1.0.2",
            "hostname": "box",
            "root": {"path": str(image), "readonly": True},
            "process": {
                "args": list(argv),
                "cwd": "/",
                "env": [f"PATH={GUEST_PATH}", "HOME=/tmp", "LANG=C.UTF-8"],
                "terminal": False,
                "user": {"uid": 0, "gid": 0},
                "rlimits": [{"type": "RLIMIT_NOFILE", "soft": 16384, "hard": 16384}],
            },
            "mounts": [],
            "linux": {
                "namespaces": [{"type": kind} for kind in ("ipc", "mount", "network", "pid", "uts")],
                "resources": {
                    "devices": [{"allow": False, "access": "rwm"}],
                    "memory": {"limit": MEMORY_LIMIT},
                    "pids": {"limit": PIDS_LIMIT},
                },
                # Under runc the guest talks to the machine's own kernel, and must not retune it.
                "readonlyPaths": [f"/proc/{name}" for name in ("bus", "fs", "irq", "sys", "sysrq-trigger")],
                "maskedPaths": ["/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"],
            },
        }
        self.set_capabilities(DOCKER_CAPABILITIES)
        for destination, kind, options in KERNEL_MOUNTS:
            self.mount(destination, kind, kind, *options.split())
        self.volume.mkdir(parents=True)
        self.volume.chmod(0o777)
        self.bind(VOLUME, self.volume, writable=True)

    @property
    def process(self) -> dict[str, Any]:
        process: dict[str, Any] = self.config["process"]
        return process

    def set_capabilities(self, names: Sequence[str]) -> None:
        spelled = [f"CAP_{name}" for name in names]
        self.process["capabilities"] = {kind: spelled for kind in ("bounding", "effective", "permitted")}

    def mount(self, destination: str, kind: str, source: str, *options: str) -> None:
        self.config["mounts"].append(
            {"destination": destination, "type": kind, "source": source, "options": list(options)})

    def bind(self, destination: str, source: Path, writable: bool = False) -> None:
        self.mount(destination, "bind", str(source), "rbind", "rw" if writable else "ro")

    def make_root_writable(self) -> None:
        """Lays an overlay over the image, as Docker does. It is mounted only for `Runtime.run`, and only there."""
        root, upper, work = (self.folder / name for name in ("root", "upper", "work"))
        for folder in (root, upper, work):
            folder.mkdir()
        layers = f"lowerdir={self.config['root']['path']},upperdir={upper},workdir={work}"
        mount = shlex.join(["mount", "-t", "overlay", "-o", layers, "overlay", str(root)])
        self.launcher = [*with_mounts(mount)]
        self.config["root"] = {"path": str(root), "readonly": False}

    def save(self) -> None:
        (self.folder / "config.json").write_text(json.dumps(self.config, indent=2))
