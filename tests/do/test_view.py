"""What the guest sees."""
import os
import socket
import time
import uuid
from pathlib import Path

import pytest

from containers import assert_one_line, processes_naming, run, status_of
from do.caller import Caller
from rig.bundle import GUEST_PATH
from rig.prefixes import with_mounts
from rig.runtime import Result


def in_a_new_opt(script: str) -> tuple[str, ...]:
    """A prefix that gives /opt other content, in a mount namespace of its own."""
    return with_mounts(f"mount -t tmpfs -o mode=755 tmpfs /opt && {script}")


def test_python_runs_a_script_of_the_working_folder(caller: Caller) -> None:
    caller.make("job.py", "import os; print(6 * 7, os.getcwd(), os.getuid())")
    assert caller.do("--", "python3", "job.py") == Result(0, f"42 {caller.folder} {caller.uid}\n", "")


def test_only_system_folders_are_there_and_they_are_read_only(caller: Caller) -> None:
    system = {"bin", "etc", "lib", "lib32", "lib64", "libx32", "opt", "sbin", "usr"}
    nowhere = caller.at("/")
    assert set(nowhere.do("ls", "/").stdout.split()) - system == {"dev", "proc", "sys", "tmp", "var"}
    assert nowhere.do("find", "/tmp", "/var").stdout == "/tmp\n/var\n/var/tmp\n"
    name = uuid.uuid4().hex
    result = caller.do("touch", f"/{name}", f"/usr/{name}", f"/etc/{name}", f"/tmp/{name}")
    assert result.stderr.count("Read-only file system") == result.stderr.count("\n") == 3
    assert not Path("/tmp", name).exists()


def test_what_only_root_may_read_is_closed(caller: Caller) -> None:
    secrets = "mkdir -m 700 /opt/closed && mkdir -m 711 /opt/blind && echo open | tee /opt/closed/a >/opt/blind/a"
    script = "cat /etc/shadow /opt/closed/a /opt/blind/a; ls /opt/closed; ls /opt/blind"
    result = caller.within(*in_a_new_opt(secrets)).sh(script, "--user=0")
    assert (result.stdout, result.stderr.count("Permission denied")) == ("open\n", 4)
    assert caller.at("/etc").do("cat", "shadow") == Result(1, "", "cat: shadow: Permission denied\n")


def test_writes_to_the_working_folder_are_thrown_away(caller: Caller) -> None:
    kept = caller.make("kept", "old\n")
    script = "echo new >>kept; mkdir made; mv kept made; cat made/kept; ls"
    assert caller.sh(script) == Result(0, "old\nnew\nmade\n", "")
    assert list(caller.folder.iterdir()) == [kept] and kept.read_text() == "old\n"


@pytest.mark.parametrize("folder", ["/", "/tmp", "/var/tmp", "/home", "/proc", "/run", "home"])
def test_a_home_or_a_folder_of_the_whole_host_is_no_working_folder(caller: Caller, folder: str) -> None:
    secret = caller.make("../home/secret", "")
    outcome = caller.at(caller.base / folder).json("sh", "-c", f"pwd; ls -A; ! test -e {secret}")
    assert (outcome["exit_code"], outcome["stdout"], outcome["working_folder"]) == (0, "/tmp\n", None)


def test_a_home_that_has_another_owner_is_a_home(user: Caller) -> None:
    os.chown(user.base / "home", 0, user.uid)
    os.chmod(user.base / "home", 0o770)
    assert user.at(user.base / "home").json("true")["working_folder"] is None


def test_a_home_under_another_name_is_a_home(caller: Caller) -> None:
    bound = caller.within(*with_mounts(f"mount --bind {caller.base}/home /srv"))
    assert bound.at("/srv").json("true")["working_folder"] is None


@pytest.mark.parametrize("flag", ["--keep=out", "--keep={}/out/new", "--save=./out/new", "--volume=out:/out",
                                  "--keep=../work/out", "--rootfs=out", "--log=out/log", "--audit-log=out/log"])
@pytest.mark.parametrize("target", ["../home", "{}/../home"])
def test_a_projects_link_chooses_nothing_of_the_hosts(caller: Caller, flag: str, target: str) -> None:
    (caller.folder / "out").symlink_to(target.format(caller.folder))
    result = caller.sh("touch made", flag.format(caller.folder))
    assert result.status == 125 and "goes through a link in the working folder" in result.stderr
    assert os.listdir(caller.base / "home") == []


def test_a_link_that_starts_to_lead_out_gets_no_image(caller: Caller) -> None:
    (caller.folder / "image").symlink_to("kept/../../home")
    result = caller.sh("read line", "--keep=kept", "--save=image")
    assert result.status == 125 and "goes through a link in the working folder" in result.stderr
    assert os.listdir(caller.base / "home") == []


def test_a_sessions_command_follows_no_link_of_the_project(caller: Caller) -> None:
    (caller.folder / "out").symlink_to("../home")
    with caller.session() as name:
        for argv in ("exec", "--keep=out"), ("--log=out/log", "exec"):
            assert "goes through a link in the working folder" in caller.glacis(*argv, name, "touch", "made").stderr
    assert os.listdir(caller.base / "home") == []


def test_other_links_and_paths_are_followed(caller: Caller) -> None:
    (caller.folder / "inner").symlink_to(caller.make("real").name)
    (caller.base / "home/data").symlink_to(caller.folder / "real")
    for path in "inner", "../home/data":
        assert caller.sh("echo >>/out/file", f"--volume={path}:/out") == Result(0, "", "")
    (caller.folder / "home").symlink_to("../home")
    stale = caller.run("env", f"PWD={caller.base}", "glacis", "do", f"--volume={caller.base}/home:/out", "true")
    assert stale == Result(0, "", "")
    assert caller.at(caller.base / "home").sh("cat /out/file", "--volume=data:/out") == Result(0, "\n\n", "")


def test_a_folders_name_stays_text_in_the_list(caller: Caller) -> None:
    with caller.at(caller.make("é\x1b[1m\u009b")).session():
        assert "/é\\x1b[1m\\xc2\\x9b " in caller.glacis("list").stdout


def test_a_home_in_the_working_folder_is_hidden(caller: Caller) -> None:
    caller.make("../home/secret", "")
    assert caller.at(caller.base).do("find", "home", "work") == Result(0, "home\nwork\n", "")


def test_of_a_home_in_a_system_folder_only_the_working_folder_shows(caller: Caller) -> None:
    home = f"mkdir -p /opt/home/notes /opt/home/work/own && chown -R {caller.uid} /opt/home"
    result = caller.within(*in_a_new_opt(home)).at("/opt/home/work").run(
        "env", "HOME=/opt/home", "glacis", "do", "sh", "-c", "touch new; find /opt | sort")
    assert result == Result(0, "/opt\n/opt/home\n/opt/home/work\n/opt/home/work/new\n/opt/home/work/own\n", "")


def test_a_hosts_long_uptime_on_all_its_cpus_overflows_nothing(root: Caller) -> None:
    """Linux's greatest offset makes two CPUs enough."""
    offset = 2**63 // 10**9 // 2 - int(time.clock_gettime(time.CLOCK_BOOTTIME)) - 1
    old = root.within("unshare", "--time", f"--boottime={offset}", "--fork")
    if old.run("true").status:
        pytest.skip("this host has no time namespaces")
    result = old.sh("sleep 2; cat /proc/uptime /proc/stat")
    assert result.status == 0 and float(result.stdout.split()[1]) > offset


def test_no_socket_of_the_host_is_reached(caller: Caller) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(caller.folder / "socket"))
        server.listen()
        os.chown(caller.folder / "socket", caller.uid, caller.uid)
        program = "from socket import *; print(*(socket(AF_UNIX).connect_ex(p) > 0 for p in ('socket', '/v/socket')))"
        assert caller.do("--volume=.:/v", "python3", "-c", program).stdout == "True True\n"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_nothing_is_inherited_unless_it_is_named(caller: Caller) -> None:
    def environment(*flags: str) -> str:
        return caller.run("env", "TOKEN=secret", "glacis", "do", *flags, "env").stdout

    clean = f"PATH={GUEST_PATH}\nHOME=/tmp\nLANG=C.UTF-8\n"
    assert environment() == clean
    assert environment("--env", "TOKEN", "--env=UNSET", "-e", "A=b=c") == clean + "TOKEN=secret\nA=b=c\n"
    assert caller.run("sh", "-c", "glacis do ls /proc/self/fd 7</etc/passwd").stdout.split() == ["0", "1", "2", "3"]


def test_writes_to_a_volume_last(caller: Caller) -> None:
    volume = caller.make("../a:b")
    file = caller.make("../file", "text\n")
    flags = ("--volume", "../a:b:/out", "-v", f"{volume}:/seen/:ro", "-v", f"{file}:/in/file:ro")
    result = caller.sh("cat /in/file >/out/copy; cat /seen/copy; rm /seen/copy", *flags)
    assert (result.stdout, "Read-only file system" in result.stderr) == ("text\n", True)
    assert (volume / "copy").read_text() == "text\n" and (volume / "copy").stat().st_uid == caller.uid


def test_a_volume_can_be_the_working_folder_or_lie_anywhere(caller: Caller) -> None:
    assert caller.sh("touch lasts", "-v", f"..:{caller.base}").status == 0
    volume = caller.make("../volume")
    assert caller.sh("touch out/a /usr/new/b", "-v", f"{volume}:{caller.folder}/out", "-v", f"{volume}:/usr/new"
                     ) == Result(0, "", "")
    assert (os.listdir(caller.folder), sorted(os.listdir(volume))) == (["lasts"], ["a", "b"])


def test_a_volume_can_lie_behind_a_link_such_as_bin(caller: Caller) -> None:
    file = caller.make("../file", "text\n")
    assert caller.do("-v", f"{file}:/bin/new", "cat", "/bin/new") == Result(0, "text\n", "")


def test_the_hosts_root_as_an_image_opens_nothing(caller: Caller) -> None:
    secret = caller.make("../home/secret", "")
    assert caller.sh(f"! test -e {secret} && ! test -e /root && ! head -c0 /etc/shadow", "--rootfs=/").status == 0


def test_workdir_and_user(caller: Caller) -> None:
    caller.make("below")
    assert caller.do("--workdir", "below", "pwd").stdout == f"{caller.folder}/below\n"
    assert caller.sh("pwd; id -u; id -g", "--workdir=/usr", "--user=7:8").stdout == "/usr\n7\n8\n"
    assert caller.sh("id -u; touch /tmp/a", "-w", "/tmp", "-u", "nobody") == Result(0, "65534\n", "")
    assert caller.sh("pwd; touch new; ls", "--workdir=/root") == Result(0, "/root\nnew\n", "")


def test_another_image_takes_writes_and_mounts_and_is_never_changed(caller: Caller, image: Path) -> None:
    caller.make("own", "")
    guarded = caller.within(*with_mounts(f"mount -o bind,ro {image} /opt"))
    script = "ls; ls /new/place; echo new >/run/lock/file; cat /run/lock/file /etc/passwd"
    result = guarded.sh(script, "--rootfs=/opt", "--volume=.:/new/place")
    assert result == Result(0, "own\nown\nnew\n" + (image / "etc/passwd").read_text(), "")


def image_with_a_link_that_moves(caller: Caller, image: Path, destination: str) -> tuple[str | Path, ...]:
    """The flags for one in which what is mounted at `destination` lands on /a, and so covers the way there."""
    root = caller.make("../image")
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    (root / "a").mkdir()
    (root / "a/link").symlink_to(".")
    (root / destination[1:]).symlink_to("/a/link")
    return "--rootfs", root, "--volume", f"{image}/usr:/usr:ro", "--workdir=/a"


def test_an_images_link_uncovers_no_home(root: Caller, image: Path) -> None:
    flags = image_with_a_link_that_moves(root, image, "/srv")
    root.make("home")
    root.make("home/key", "secret")
    moved = root.within(*with_mounts(f"mount --bind {root.folder} /srv"))
    result = moved.at("/srv").run("env", "HOME=/srv/home", "glacis", "do", *flags, "find", "/a/home")
    assert result == Result(0, "/a/home\n", "")


def test_an_images_link_opens_no_system_folder(root: Caller, image: Path) -> None:
    flags = image_with_a_link_that_moves(root, image, "/opt")
    caller = root.within(*in_a_new_opt("echo secret >/opt/key && chmod 600 /opt/key")).at("/opt")
    assert caller.do(*flags, "cat", "/a/key") == Result(1, "", "cat: /a/key: Permission denied\n")


def mounts_of_the_gofer(caller: Caller, *flags: str | Path) -> dict[str, str]:
    """The first flag of each, ro or rw."""
    with caller.session(*flags) as name:
        [gofer] = [pid for pid in processes_naming(name) if status_of(pid)["Name"] == "glacis-gofer"]
        lines = Path(f"/proc/{gofer}/mountinfo").read_text().splitlines()
    return {fields[4]: fields[5][:2] for fields in map(str.split, lines)}


def test_the_gofer_keeps_a_system_folder_apart_from_an_image(root: Caller, image: Path) -> None:
    mounts = mounts_of_the_gofer(root.at("/etc"), "--rootfs", image)
    assert "/annex/etc" in mounts and "/lower/etc" not in mounts


def test_an_images_link_leaves_a_folder_of_a_volume_read_only(root: Caller, image: Path) -> None:
    flags = image_with_a_link_that_moves(root, image, "/srv")
    volume, fixed = root.make("../volume"), root.make("../volume/fixed")
    mounts = mounts_of_the_gofer(root, *flags, "-v", f"{volume}:/srv", "-v", f"{fixed}:/srv/fixed:ro")
    assert (mounts["/lower/a"], mounts["/lower/a/fixed"], os.listdir(volume)) == ("rw", "ro", ["fixed"])


def test_global_flags_follow_do_and_end_at_the_program(caller: Caller) -> None:
    result = caller.do("--no-patch", "--strace", "echo", "--help", "--", "-v")
    assert result.stdout == "--help -- -v\n" and "exit_group(0)" in result.stderr


@pytest.mark.parametrize("flag", [
    "--volume=/usr", "--volume=/usr:relative", "--volume=/absent:/a", "--volume=/usr:/", "--volume=/usr:/a/../b",
    "--volume=/usr:/a:rx", "--volume=/dev/null:/a", "--env==a", "--user=no such", "--user=1:", "--rootfs=/etc/passwd",
    "--network=namespace", "--volume-ipc=shared", "--name=alone", "--idle-timeout=1", "--detach",
    "--overlay-size=1m"])
def test_a_wrong_flag_is_named(root: Caller, flag: str) -> None:
    result = root.do(flag, "true")
    assert_one_line(result, flag.partition("=")[0])
    assert result.status == 125


@pytest.mark.parametrize("kind", ["user", "pid", "mnt", "net"])
def test_a_host_without_namespaces_gets_one_line(user: Caller, kind: str) -> None:
    # The limit belongs to the user namespace that the ordinary user makes here.
    result = user.run("unshare", "--map-root-user", "sh", "-c",
                      f"echo 0 >/proc/sys/user/max_{kind}_namespaces && exec glacis do id")
    assert_one_line(result, "this host cannot confine a sandbox: it refuses")
    assert result.status == 125


def test_the_sentry_is_never_the_hosts_root(program: Path) -> None:
    assert_one_line(run("unshare", "--map-root-user", program, "do", "id"), "no user but the host's root")
