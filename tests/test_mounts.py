"""The mounts of config.json, as the guest sees them and as they leave the host."""
import os
from collections.abc import Callable
from pathlib import Path

import pytest

from containers import READY_THEN_WAIT, assert_one_line, container_of, read_line, started
from overlays import under_overlayfs
from rig.bundle import Bundle
from rig.prefixes import with_mounts
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]


def use_own_root(bundle: Bundle, image: Path) -> Path:
    """Gives the bundle a read-only root in which mount points can be made without touching the shared image."""
    root = bundle.folder / "root"
    root.mkdir()
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    bundle.config["root"]["path"] = str(root)
    bundle.bind("/usr", image / "usr")
    return root


def test_mount_points_are_made_in_a_read_only_root(glacis: Runtime, make_bundle: MakeBundle, image: Path) -> None:
    bundle = make_bundle("sh", "-c", "cat /a/b/file /c/file /tmp/d/file /mnt/e/file; pwd; touch /a/new")
    root = use_own_root(bundle, image)
    data = bundle.folder / "data"
    data.mkdir()
    (data / "file").write_text("x")
    bundle.process["cwd"] = "/work/here"
    bundle.bind("/c/file", data / "file")
    for destination in ("/a/b", "/tmp/d", "/mnt/e"):
        bundle.bind(destination, data)
    assert glacis.run(bundle) == Result(1, "xxxx/work/here\n", "touch: cannot touch '/a/new': Read-only file system\n")
    assert (root / "a/b").is_dir() and (root / "c/file").is_file() and (bundle.volume / "e").is_dir()
    assert not any((root / "tmp").iterdir()) and not any((root / "dev").iterdir())


@pytest.mark.parametrize("target", ["{outside}", "../../../../../../../..{outside}", "../outside"])
def test_a_destination_cannot_leave_the_root(glacis: Runtime, make_bundle: MakeBundle, image: Path,
                                             target: str) -> None:
    bundle = make_bundle("ls", "/link/inner")
    root = use_own_root(bundle, image)
    outside = bundle.folder / "outside"
    outside.mkdir()
    (root / "link").symlink_to(target.format(outside=outside))
    (bundle.volume / "file").touch()
    bundle.bind("/link/inner", bundle.volume)
    bundle.mount("/../outside/dots", "tmpfs", "tmpfs")
    assert glacis.run(bundle) == Result(0, "file\n", "")
    assert not any(outside.iterdir())


def test_options_and_protected_paths_work_as_under_runc(glacis: Runtime, runc: Runtime,
                                                        make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", """
        stat -c '%n %a' /opt /srv /tmp/new; df --output=size /srv
        cp /bin/true /opt && /opt/true
        cat /mnt/secret; ls /mnt/secrets; touch /mnt/secrets/x /mnt/fixed/x /media/x
        echo 1 >/proc/sys/kernel/msgmax""")
    bundle.mount("/opt", "tmpfs", "tmpfs", "noexec")
    bundle.mount("/srv", "tmpfs", "tmpfs", "ro", "rw", "size=1m", "rprivate")
    bundle.mount("/tmp/new", "tmpfs", "tmpfs")
    bundle.mount("/media", "tmpfs", "tmpfs", "ro")
    for folder in ("secrets", "fixed"):
        (bundle.volume / folder).mkdir()
    for file in ("secret", "secrets/key"):
        (bundle.volume / file).write_text("hidden")
    bundle.config["linux"]["maskedPaths"] += ["/mnt/secret", "/mnt/secrets", "/mnt/absent"]
    bundle.config["linux"]["readonlyPaths"] += ["/mnt/fixed"]
    expected = runc.run(bundle)
    assert expected.stderr.count("Read-only") == 4 and "hidden" not in expected.stdout
    assert glacis.run(bundle) == expected


def test_read_only_holds_for_the_mounts_below_a_volume(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "touch /mnt/below/a /srv/below/b; ls /srv/below /opt/below")
    below = bundle.volume / "below"
    below.mkdir()
    bundle.launcher = [*with_mounts(f"mount -t tmpfs tmpfs {below}")]
    bundle.bind("/srv", bundle.volume)
    bundle.mount("/opt", "bind", str(bundle.volume), "bind")
    assert glacis.run(bundle) == Result(
        0, "/opt/below:\n\n/srv/below:\na\n", "touch: cannot touch '/srv/below/b': Read-only file system\n")


def test_tmpcopyup_copies_what_the_tmpfs_covers(glacis: Runtime, runc: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", """
        find /mnt -mindepth 1 -printf '%p %y %m %U:%G %l\\n' | sort; cksum /mnt/a/b/large; stat -fc %T /etc /mnt/a
        grep -c root /etc/passwd; echo changed >/mnt/a/b/large; touch /etc/new""")
    (bundle.volume / "a/b").mkdir(parents=True)
    large = bundle.volume / "a/b/large"
    large.write_bytes(bytes(range(256)) * 1000)
    os.chown(large, 7, 8)
    large.chmod(0o4750)
    (bundle.volume / "a/link").symlink_to("/absent")
    for number in range(200):
        (bundle.volume / f"a/file-{number}").touch()
    bundle.mount("/mnt/a", "tmpfs", "tmpfs", "tmpcopyup")
    bundle.mount("/mnt/a/b", "tmpfs", "tmpfs", "tmpcopyup")
    bundle.mount("/etc", "tmpfs", "tmpfs", "rw", "rprivate", "nosuid", "nodev", "tmpcopyup")
    bundle.mount("/tmp/absent", "tmpfs", "tmpfs", "tmpcopyup")
    expected = runc.run(bundle)
    assert expected.status == 0 and "/mnt/a/b/large f 4750 7:8" in expected.stdout
    assert glacis.run(bundle) == expected
    assert large.stat().st_size == 256000


def test_a_copy_that_does_not_fit_is_reported(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("true")
    bundle.mount("/etc", "tmpfs", "tmpfs", "tmpcopyup", "size=4k")
    assert_one_line(glacis.run(bundle), "cannot mount tmpfs on /etc: no space left on device")


def test_a_read_only_tmpfs_gets_its_content_first(glacis: Runtime, runc: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "echo x >/dev/null; touch /dev/shm/new /dev/new; ls /dev/pts")
    bundle.config["mounts"][2]["options"].append("ro")
    bundle.config["mounts"][2]["destination"] = "//dev/."
    expected = runc.run(bundle)
    assert expected == Result(0, "ptmx\n", "touch: cannot touch '/dev/new': Read-only file system\n")
    assert glacis.run(bundle) == expected


def test_the_options_that_engines_add_are_taken(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "cat /mnt/link /srv/link; readlink /srv/link")
    (bundle.volume / "file").write_text("x\n")
    (bundle.volume / "link").symlink_to("file")
    bundle.mount("/srv", "bind", str(bundle.volume), "rbind", "rshared", "rro", "Z", "sync", "nosymfollow")
    bundle.mount("/opt", "tmpfs", "shm", "notmpcopyup", "huge=advise", 'context="system_u:object_r:tmp_t:s0:c1,c2"')
    assert glacis.run(bundle) == Result(0, "x\nfile\n", "cat: /srv/link: Too many levels of symbolic links\n")


def test_the_first_terminal_is_the_console(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "stat -c %t:%T /dev/console >/dev/console")
    bundle.config["mounts"][2]["options"].append("ro")
    bundle.process["terminal"] = True
    assert glacis.run(bundle) == Result(0, "88:0\r\n", "")


@pytest.mark.parametrize("options", [(), ("--overlay",)])
def test_an_images_link_uncovers_nothing_in_a_volume(glacis: Runtime, make_bundle: MakeBundle, image: Path,
                                                     options: tuple[str, ...]) -> None:
    bundle = make_bundle("sh", "-c", "cd /landing; cat open secret secrets/key; echo changed >fixed/file")
    root = use_own_root(bundle, image)
    bundle.config["root"]["readonly"] = False
    (root / "landing").mkdir()
    (root / "landing/link").symlink_to(".")
    (root / "data").symlink_to("landing/link")
    source = bundle.folder / "source"
    for name in "open", "secret", "secrets/key", "fixed/file":
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(name)
    bundle.bind("/data", source, writable=True)
    bundle.config["linux"]["maskedPaths"] += ["/data/secret", "/data/secrets"]
    bundle.config["linux"]["readonlyPaths"] += ["/data/fixed"]
    result = glacis.with_options(*options).run(bundle)
    assert result.stdout == "open" and (options or "Read-only file system" in result.stderr)
    assert (source / "fixed/file").read_text() == "fixed/file"


def test_volumes_at_and_below_protected_paths(glacis: Runtime, runc: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "cat /mnt/bound /mnt/fixed/below/key; ls -A /mnt/hidden /opt; touch /srv/x /opt/x")
    source = bundle.folder / "source"
    source.mkdir()
    (source / "key").write_text("key\n")
    bundle.bind("/mnt/bound", source / "key")
    for destination in ("/mnt/hidden/below", "/mnt/fixed/below", "/opt", "/srv"):
        bundle.bind(destination, source, writable=True)
    bundle.mount("/mnt/hidden/memory", "tmpfs", "tmpfs")
    bundle.config["linux"]["maskedPaths"] += ["/mnt/bound", "/mnt/hidden", "/opt"]
    bundle.config["linux"]["readonlyPaths"] += ["/mnt/fixed", "/srv"]
    expected = runc.run(bundle)
    assert expected.stdout.count("key") == 1 and expected.stderr.count("Read-only") == 2
    assert glacis.run(bundle) == expected


@pytest.mark.parametrize("own_mapping", [False, True])
def test_an_id_mapped_volume_keeps_the_guests_ids_on_disk(glacis: Runtime, make_bundle: MakeBundle,
                                                          own_mapping: bool) -> None:
    bundle = make_bundle("sh", "-c", "touch /srv/made; stat -c %u:%g /srv/old /mnt/old")
    (bundle.volume / "old").touch()
    os.chown(bundle.volume / "old", 7, 8)
    mappings = dict.fromkeys(("uidMappings", "gidMappings"), [{"containerID": 0, "hostID": 200000, "size": 65536}])
    bundle.config["linux"] |= mappings
    bundle.config["linux"]["namespaces"].append({"type": "user"})
    bundle.mount("/srv", "bind", str(bundle.volume), "rbind", *([] if own_mapping else ["ridmap"]))
    bundle.config["mounts"][-1] |= mappings if own_mapping else {}
    result = glacis.run(bundle)
    if "cannot map the ids" in result.stderr:
        pytest.skip("the scratch folder's filesystem has no id-mapped mounts")
    assert result == Result(0, "7:8\n65534:65534\n", "")
    assert (bundle.volume / "made").stat().st_uid == 0


@pytest.mark.parametrize("read_only_paths, follows", [([], True), (["/srv"], False)])
def test_only_a_writable_bind_follows_the_host(glacis: Runtime, make_bundle: MakeBundle, read_only_paths: list[str],
                                               follows: bool) -> None:
    bundle = make_bundle(*READY_THEN_WAIT)
    bundle.mount("/srv", "bind", str(bundle.volume), "rbind", "rslave")
    bundle.config["linux"]["readonlyPaths"] += read_only_paths
    bundle.save()
    with container_of(glacis, bundle) as container:
        with started(*with_mounts("mount --make-rshared /"),
                     *container.argv("run", "--bundle", bundle.folder)) as client:
            assert read_line(client.stdout) == "ready\n"
            [gofer] = container.pids("glacis-gofer")
            [line] = [line for line in Path(f"/proc/{gofer}/mountinfo").read_text().splitlines() if " /srv " in line]
            assert ("master:" in line) == follows


def test_a_plain_option_does_not_undo_a_recursive_one(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("touch", "/srv/new")
    bundle.mount("/srv", "bind", str(bundle.volume), "rbind", "rro", "rw")
    assert "Read-only file system" in glacis.run(bundle).stderr


@pytest.mark.parametrize("flag, script, shown", [
    ("nosuid", "/mnt/id -u", "1000"), ("noexec", "/mnt/script", "Permission denied"),
    ("nosymfollow", "cat /mnt/link", "Too many levels of symbolic links"), ("suid", "/mnt/id -u", "0")])
def test_a_bind_keeps_the_restrictions_of_the_hosts_mount(glacis: Runtime, make_bundle: MakeBundle, image: Path,
                                                          flag: str, script: str, shown: str) -> None:
    bundle = make_bundle("sh", "-c", f"{script} 2>&1")
    bundle.process.update(user={"uid": 1000, "gid": 1000}, noNewPrivileges=False)
    source = bundle.folder / "source"
    source.mkdir()
    bundle.mount("/mnt", "bind", str(source), "rbind")
    prepare = (f"mount -t tmpfs -o {flag} source {source}; cd {source}; install -m 4755 {image}/usr/bin/id .; "
               'echo true >script; chmod +x script; ln -s script link; exec "$@"')
    result = glacis.run_uncapped(bundle, 60, prefix=("unshare", "--mount", "sh", "-ec", prepare, "sh"))
    assert result.stdout.split(": ")[-1] == f"{shown}\n"


def test_the_root_keeps_the_restrictions_of_the_hosts_mount(glacis: Runtime, make_bundle: MakeBundle,
                                                            image: Path) -> None:
    bundle = make_bundle("findmnt", "-no", "VFS-OPTIONS", "/")
    result = glacis.run_uncapped(bundle, 60, prefix=with_mounts(f"mount --bind -o nosuid {image} {image}"))
    assert "nosuid" in result.stdout


@pytest.mark.parametrize("field, path", [("maskedPaths", "/proc/self/environ"), ("readonlyPaths", "/proc/1")])
def test_a_path_of_a_process_is_not_left_unprotected(glacis: Runtime, make_bundle: MakeBundle, field: str,
                                                     path: str) -> None:
    bundle = make_bundle("true")
    bundle.config["linux"][field] = [path]
    assert_one_line(glacis.run(bundle), f"cannot protect {path}")


def test_a_listed_device_replaces_a_usual_one(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("stat", "-c", "%a %u %T", "/dev/random")
    bundle.config["linux"]["devices"] = [
        {"path": "/dev/random", "type": "c", "major": 1, "minor": 9, "fileMode": 0o600, "uid": 7}]
    assert glacis.run(bundle) == Result(0, "600 7 9\n", "")


CHANGES_THROUGH_ONE_LINK = """
cd /linked
cat 1a >/dev/null; echo new >1b
ls -l >/dev/null; cp 1b 2b
exec 3<3a 4>>3b; echo more >&4; cat <&3; stat -c %s 3a 3b
chmod 600 4a 4b 5a; cat 6a 6b >/dev/null; chown 7 6a 6b
mv 7a 7c; chmod 600 7c; rm 8a; echo more >>8b
ln 7c 7d; echo more >>7d; stat -c '%h %s' 7b 7c
ln 9a 9c; echo more >>9c; stat -c '%h %s' 9a 9c
echo made >made; ln made again; exec 5<made; flock 5; sleep 1.1; flock -n again true || echo shared
echo still >&4; stat -c %s 3b; flock 4; flock -n 3b true || echo locked
"""


@pytest.mark.parametrize("as_volume", [False, True], ids=["root", "volume"])
def test_on_overlayfs_a_change_goes_to_the_link_that_was_named(glacis: Runtime, runc: Runtime, make_bundle: MakeBundle,
                                                               image: Path, as_volume: bool) -> None:
    def outcome(runtime: Runtime) -> Result:
        show = "stat -c '%n %a %u' *; grep '' *"
        bundle = make_bundle("sh", "-c", CHANGES_THROUGH_ONE_LINK + show)
        root = use_own_root(bundle, image)
        bundle.config["root"]["readonly"] = False
        (root / "linked").mkdir()
        for number in range(1, 10):
            (root / f"linked/{number}a").write_text("old\n")
            os.link(root / f"linked/{number}a", root / f"linked/{number}b")
        layered = root / "linked" if as_volume else root
        if as_volume:
            bundle.bind("/linked", layered, writable=True)
        prefix = under_overlayfs(layered, bundle.volume, f"cd {root}/linked; {show}")
        return runtime.run_uncapped(bundle, 60, prefix=prefix)

    expected = outcome(runc)
    assert expected.stdout.count("1a:old\n1b:new\n") == 2 and expected.stderr == ""
    assert outcome(glacis) == expected


@pytest.mark.parametrize("name", ["a", "b"])
def test_on_overlayfs_a_link_of_an_earlier_run_stays_the_file_that_is_open(glacis: Runtime, make_bundle: MakeBundle,
                                                                           image: Path, name: str) -> None:
    bundle = make_bundle("sh", "-c", f"""
        ls -l >/dev/null; exec 3>>{name}; flock 3; echo x >&3; ln {name} c; sleep 1.2; ls -l >/dev/null
        flock -n {name} true || readlink /proc/self/fd/3; echo y >&3; stat -c %s {name}""")
    root = use_own_root(bundle, image)
    bundle.config["root"]["readonly"] = False
    bundle.process["cwd"] = "/"
    link = ("sh", "-c", f'touch {root}/a; ln {root}/a {root}/b; sleep 0.1; exec "$@"', "sh")
    result = glacis.run_uncapped(bundle, 60, prefix=(*under_overlayfs(root, bundle.volume, "true"), *link))
    assert result == Result(0, f"/{name}\n4\n", "")
