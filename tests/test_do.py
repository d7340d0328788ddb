"""`glacis do`, for root and for an ordinary user."""
import os
import signal
import uuid
from pathlib import Path

import pytest

from containers import (AS_ORDINARY_USER, ORDINARY_ID, TIMEOUT, assert_one_line, processes_naming, public_copy,
                        read_line, run, started, wait_until)
from rig.bundle import GUEST_PATH
from rig.runtime import Result, Runtime


@pytest.fixture
def public_glacis(glacis: Runtime, scratch: Path) -> Path:
    return public_copy(glacis, scratch)


@pytest.fixture(params=[(), AS_ORDINARY_USER], ids=["root", "user"])
def do(request: pytest.FixtureRequest, public_glacis: Path) -> tuple[str, ...]:
    return (*request.param, str(public_glacis), "do", "--")


def test_python_runs(do: tuple[str, ...]) -> None:
    assert run(*do, "python3", "-c", "print(6*7)") == Result(0, "42\n", "")


def test_streams_and_the_user_pass_through(do: tuple[str, ...]) -> None:
    uid = ORDINARY_ID if do[0] == AS_ORDINARY_USER[0] else 0
    assert run(*do, "sh", "-c", "cat; id -u >&2; exit 3", stdin="in") == Result(3, "in", f"{uid}\n")


def test_the_environment_is_clean(do: tuple[str, ...]) -> None:
    result = run(*do, "env", env={"PATH": os.environ["PATH"], "TOKEN": "secret"})
    assert result == Result(0, f"PATH={GUEST_PATH}\nHOME=/tmp\nLANG=C.UTF-8\n", "")


def test_only_system_folders_are_there_and_only_tmp_is_writable(do: tuple[str, ...]) -> None:
    system = {"bin", "etc", "lib", "lib32", "lib64", "libx32", "opt", "sbin", "usr"}
    assert set(run(*do, "ls", "/").stdout.split()) - system == {"dev", "proc", "sys", "tmp", "var"}
    assert run(*do, "find", "/tmp", "/var").stdout == "/tmp\n/var\n/var/tmp\n"
    name = uuid.uuid4().hex
    result = run(*do, "touch", f"/{name}", f"/usr/{name}", f"/etc/{name}", f"/tmp/{name}")
    assert result.stderr.count("Read-only file system") == result.stderr.count("\n") == 3
    assert not Path("/tmp", name).exists()


def test_what_only_root_may_read_is_closed(do: tuple[str, ...]) -> None:
    assert run(*do, "cat", "/etc/shadow") == Result(1, "", "cat: /etc/shadow: Permission denied\n")


def test_a_home_in_a_system_folder_is_hidden(public_glacis: Path) -> None:
    prepare = 'mount -t tmpfs tmpfs /opt && mkdir -p /opt/home/notes && HOME=/opt/home exec "$@"'
    result = run("unshare", "--mount", "sh", "-c", prepare, "sh", public_glacis, "do", "find", "/opt")
    assert result == Result(0, "/opt\n/opt/home\n", "")


@pytest.mark.parametrize("arguments, status, message", [
    (["absent"], 127, 'cannot run "absent" from the host\'s system folders: no such file or directory'),
    (["/etc/passwd"], 126, 'cannot run "/etc/passwd": permission denied'),
    ([], 125, "usage: glacis do"),
])
def test_a_failure_has_its_own_status(do: tuple[str, ...], arguments: list[str], status: int, message: str) -> None:
    result = run(*do, *arguments)
    assert_one_line(result, message)
    assert result.status == status


@pytest.mark.parametrize("prepare, message", [
    ("exec </", "cannot pass on standard input: is a directory"),
    ("ulimit -f 1000", "under a limit on file size (ulimit -f)"),
])
def test_what_the_caller_passes_down_is_named_as_the_cause(do: tuple[str, ...], prepare: str, message: str) -> None:
    result = run("sh", "-c", f'{prepare}; exec "$@"', "sh", *do, "true")
    assert_one_line(result, message)
    assert result.status == 125


def test_a_pipeline_ends_when_its_reader_does(do: tuple[str, ...]) -> None:
    result = run("bash", "-c", 'set -o pipefail; "$@" | head -1', "bash", *do, "yes")
    assert result == Result(128 + signal.SIGPIPE, "y\n", "")


@pytest.mark.parametrize("flag", ["--network=namespace", "--allow=example.org"])
def test_a_flag_that_needs_a_network_is_refused(public_glacis: Path, flag: str) -> None:
    result = run(public_glacis, "do", flag, "--dns=127.0.0.1", "true")
    assert_one_line(result, flag.partition("=")[0])
    assert result.status == 125


def test_flags_end_at_the_program(public_glacis: Path) -> None:
    result = run(public_glacis, "do", "--no-patch", "echo", "--help", "--", "-v")
    assert result == Result(0, "--help -- -v\n", "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_it_and_nothing_is_left(do: tuple[str, ...], number: int) -> None:
    marker = uuid.uuid4().hex
    argv = [*do, "sh", "-c", "sleep 600 & echo ready; exec sleep 600", marker]
    with started(*argv) as client:
        assert read_line(client.stdout) == "ready\n"
        assert len(processes_naming(marker)) == 3
        client.send_signal(number)
        assert client.wait(TIMEOUT) == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not processes_naming(marker))


def test_a_reader_sees_the_guest_close_its_output(do: tuple[str, ...]) -> None:
    argv = [*do, "sh", "-c", "exec >&-; read line"]
    with started(*argv) as client:
        assert read_line(client.stdout) == ""
        assert client.poll() is None


@pytest.mark.parametrize("kind", ["user", "pid", "mnt", "net"])
def test_a_host_without_namespaces_gets_one_line(public_glacis: Path, kind: str) -> None:
    # The limit belongs to the user namespace that the ordinary user makes here.
    forbid = f'echo 0 >/proc/sys/user/max_{kind}_namespaces && exec "$@"'
    result = run(*AS_ORDINARY_USER, "unshare", "--map-root-user", "sh", "-c", forbid, "sh", public_glacis, "do", "id")
    assert_one_line(result, "this host cannot confine a sandbox: it refuses")
    assert result.status == 125


def test_the_sentry_is_never_the_hosts_root(public_glacis: Path) -> None:
    assert_one_line(run("unshare", "--map-root-user", public_glacis, "do", "id"), "no user but the host's root")
