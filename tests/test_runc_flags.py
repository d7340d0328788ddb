"""The corners of runc's command line that engines and scripts use."""
import json
import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from containers import (AS_ORDINARY_USER, READY_THEN_WAIT, TIMEOUT, Container, assert_one_line, container_of,
                        public_copy, read_line, run, started)
from rig.bundle import Bundle
from rig.runtime import Result, Runtime

MakeBundle = Callable[..., Bundle]
COPY_3_TO_4 = ("sh", "-c", "cat <&3 >&4; ls /proc/$$/fd")


@pytest.fixture
def running(glacis: Runtime, make_bundle: MakeBundle) -> Iterator[Container]:
    with container_of(glacis, make_bundle(*READY_THEN_WAIT)) as container:
        container.start_detached()
        yield container


def with_descriptors(redirections: str, *argv: str, before: str = "") -> Result:
    return run("sh", "-c", f'{before} exec "$@" {redirections}', "sh", *argv, stdin="passed\n")


def run_argv(container: Container, *flags: str) -> list[str]:
    container.bundle.save()
    return container.argv("run", "--bundle", container.bundle.folder, *flags)


def test_run_and_exec_preserve_descriptors(glacis: Runtime, make_bundle: MakeBundle, running: Container) -> None:
    with container_of(glacis, make_bundle(*COPY_3_TO_4)) as other:
        for argv in (run_argv(other, "--preserve-fds=2"), [*running.argv("exec", "--preserve-fds=2"), *COPY_3_TO_4]):
            assert with_descriptors("3<&0 4>&2 5<&0", *argv) == Result(0, "0\n1\n2\n3\n4\n", "passed\n")


def test_only_the_guest_keeps_a_preserved_pipe_open(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis, make_bundle("sh", "-c", "echo ready >&3; exec sleep 600 3>&-")) as container:
        argv = run_argv(container, "--preserve-fds=1")
        with started("sh", "-c", 'exec "$@" 3>&1 >/dev/null', "sh", *argv) as client:
            assert [read_line(client.stdout), read_line(client.stdout)] == ["ready\n", ""]
            assert client.poll() is None


def test_activated_descriptors_come_first(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("sh", "-c", "cat <&3 >&4; echo $LISTEN_PID $LISTEN_FDS $LISTEN_FDNAMES")
    with container_of(glacis, bundle) as container:
        assert with_descriptors("3<&0 4>&2", *run_argv(container, "--preserve-fds=1"),
                                before="LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES=job") == Result(
            0, "1 1 job\n", "passed\n")


@pytest.mark.parametrize("family, host, options", [
    (socket.AF_INET, "127.0.0.1", ()), (socket.AF_INET6, "::1", ("--network=none",)),
    (socket.AF_INET, "127.0.0.1", ("--max-egress=1m",))])
def test_a_guest_serves_the_callers_listener(glacis: Runtime, make_bundle: MakeBundle, family: socket.AddressFamily,
                                             host: str, options: tuple[str, ...]) -> None:
    bundle = make_bundle("python3", "-ISc", """
import socket
listener = socket.socket(fileno=3)
listener.listen(5)
connection, peer = listener.accept()
connection.sendall(connection.recv(9) + f" {listener.getsockname()[1]} {peer[1]}".encode())""")
    with socket.create_server((host, 0), family=family) as listener, \
            socket.create_connection(listener.getsockname()[:2], TIMEOUT) as client, \
            container_of(glacis.with_options(*options), bundle) as container:
        client.sendall(b"early")
        argv = run_argv(container, "--preserve-fds=1")
        assert run("bash", "-c", f'exec "$@" 3<&{listener.fileno()}', "sh", *argv,
                   pass_fds=[listener.fileno()]) == Result(0, "", "")
        assert client.recv(99).decode() == f"early {listener.getsockname()[1]} {client.getsockname()[1]}"


@pytest.mark.parametrize("redirections, count, message", [
    ("", "1", "descriptor 3 is to be passed on, but is not open"),
    ("3</", "1", "cannot pass on descriptor 3: is a directory"),
    ("", "-1", "--preserve-fds must be a number"),
    ("", "1025", "at most 1024 descriptors"),
])
def test_a_descriptor_that_cannot_be_passed_is_named(glacis: Runtime, make_bundle: MakeBundle, redirections: str,
                                                     count: str, message: str) -> None:
    with container_of(glacis, make_bundle("true")) as container:
        # The log file takes the first free number, and must not be taken for the caller's.
        argv = run_argv(container, f"--preserve-fds={count}", f"--log={container.output}")
        assert_one_line(with_descriptors(redirections, *argv), message)
        assert container.leftovers() == []


def test_run_keeps_the_state_and_takes_the_flags_that_it_ignores(glacis: Runtime, make_bundle: MakeBundle) -> None:
    with container_of(glacis.with_options("--rootless", "false", "--criu", "criu"), make_bundle("false")) as container:
        assert container.run("--keep", "--no-pivot", "--no-new-keyring", "--no-subreaper") == Result(1, "", "")
        assert container.state()["status"] == "stopped"


def test_a_pidfd_is_sent(glacis: Runtime, make_bundle: MakeBundle, scratch: Path) -> None:
    with socket.create_server(str(scratch / "pidfd"), family=socket.AF_UNIX) as server, \
            container_of(glacis, make_bundle("true")) as container:
        container.launch("create", "--pidfd-socket", scratch / "pidfd")
        with server.accept()[0] as connection, os.fdopen(socket.recv_fds(connection, 99, 1)[1][0]) as pidfd:
            assert f"Pid:\t{container.state()['pid']}\n" in Path(f"/proc/self/fdinfo/{pidfd.fileno()}").read_text()


def test_exec_takes_runcs_flags(running: Container) -> None:
    flags = ("-g", "5", "--additional-gids=60", "--apparmor=x", "--process-label=y", "--cgroup=/")
    assert running.exec("id", "-G", flags=flags) == Result(0, "0 5 60\n", "")
    assert_one_line(running.exec("id", flags=("-g", "tty")), '--additional-gids takes a number, not "tty"')
    assert_one_line(running.exec("id", flags=("--cgroup=inner",)), "--cgroup is not supported")


def test_exec_refuses_an_option_that_it_could_not_apply(running: Container) -> None:
    assert_one_line(running.exec("true", flags=("--network=none",)), "--network is set when a sandbox is made")
    assert_one_line(running.exec("true", flags=("--strace",)), "--strace is set when a sandbox is made")


def test_a_process_file_keeps_the_limits_that_it_does_not_name(running: Container) -> None:
    show, file = ["sh", "-c", "ulimit -n; ulimit -l"], running.bundle.folder / "process.json"
    limit = {"type": "RLIMIT_MEMLOCK", "soft": 4096, "hard": 4096}
    file.write_text(json.dumps({"args": show, "cwd": "/", "env": ["PATH=/usr/bin"], "rlimits": [limit]}))
    assert running.exec(flags=("--process", str(file))) == Result(0, "16384\n4\n", "")


def test_exec_can_wait_for_a_paused_container(running: Container) -> None:
    assert running.command("pause") == Result(0, "", "")
    assert running.exec("true").status == 255
    with started(*running.argv("exec", "--ignore-paused"), "echo", "entered") as client:
        assert running.command("resume") == Result(0, "", "")
        assert (read_line(client.stdout), client.wait(TIMEOUT)) == ("entered\n", 0)


def test_ps_passes_options_to_the_hosts(running: Container) -> None:
    heading, *rows = run(*running.argv("ps"), "-eo", "ppid,pid,comm").stdout.splitlines()
    assert heading.split() == ["PPID", "PID", "COMMAND"]
    assert sorted(int(row.split()[1]) for row in rows) == sorted(json.loads(running.command("ps", "-f", "json").stdout))
    assert_one_line(run(*running.argv("ps"), "-eo", "comm"), "no column PID")


@pytest.mark.parametrize("spelling, number", [("SIGRTMIN+3", 37), ("rtmax", 64), ("IO", 29)])
def test_kill_knows_more_names(glacis: Runtime, make_bundle: MakeBundle, spelling: str, number: int) -> None:
    bundle = make_bundle("bash", "-c", f"trap 'exit 9' {number}; echo ready; sleep 600 & wait")
    with container_of(glacis, bundle) as container, container.start_attached() as client:
        assert run(*container.argv("kill"), spelling) == Result(0, "", "")
        assert client.wait(TIMEOUT) == 9


def test_features_names_only_what_a_config_may_use(glacis: Runtime, make_bundle: MakeBundle) -> None:
    features = json.loads(run(*glacis.command, "features").stdout)
    assert run(*glacis.command, "--version").stdout.splitlines()[1] == f"spec: {features['ociVersionMax']}"
    linux, seccomp = features["linux"], features["linux"]["seccomp"]
    bundle = make_bundle("grep", "CapBnd", "/proc/self/status")
    bundle.process["capabilities"]["bounding"] = linux["capabilities"]
    bundle.mount("/opt", "tmpfs", "tmpfs", *(name for name in features["mountOptions"]
                                             if name.removeprefix("r") not in ("bind", "idmap")))
    bundle.config["hooks"] = {name: [{"path": "/bin/true"}] for name in features["hooks"]}
    bundle.config["linux"]["namespaces"] = [{"type": name} for name in linux["namespaces"] if name != "user"]
    bundle.config["linux"]["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW", "architectures": seccomp["archs"], "flags": seccomp["supportedFlags"],
        "syscalls": [*({"names": ["acct"], "action": action} for action in seccomp["actions"]),
                     {"names": ["swapon"], "action": "SCMP_ACT_ERRNO",
                      "args": [{"index": 0, "op": operator, "value": 1} for operator in seccomp["operators"]]}]}
    assert glacis.run(bundle) == Result(0, "CapBnd:\t000001ffffffffff\n", "")
    assert "rro" in features["mountOptions"]


@pytest.mark.parametrize("rootless", [False, True])
@pytest.mark.parametrize("writer", ["glacis", "runc"])
def test_a_generated_config_runs(request: pytest.FixtureRequest, glacis: Runtime, image: Path, scratch: Path,
                                 writer: str, rootless: bool) -> None:
    scratch.chmod(0o777)
    (scratch / "rootfs").symlink_to(image)
    user = AS_ORDINARY_USER if rootless else ()
    program = public_copy(glacis, scratch)
    spec = [*user, program if writer == "glacis" else request.getfixturevalue(writer).command[0], "spec", "-b", scratch,
            *["--rootless"] * rootless]
    assert run(*spec) == Result(0, "", "")
    written = (scratch / "config.json").read_text()
    assert run(*spec).status == 1 and (scratch / "config.json").read_text() == written
    ended = run(*user, program, "--root", scratch / "state", "run", "-b", scratch, scratch.name,
                stdin="echo $(id -u) $(tty); exit 3\n")
    assert (ended.status, ended.stderr) == (3, "") and "0 /dev/pts/0" in ended.stdout


def test_a_connection_to_the_callers_listener_can_be_half_closed(glacis: Runtime, make_bundle: MakeBundle) -> None:
    bundle = make_bundle("python3", "-ISc", """
import socket
connection, _ = socket.socket(fileno=3).accept()
connection.shutdown(socket.SHUT_WR)
print(connection.recv(9).decode())""")
    with socket.create_server(("127.0.0.1", 0)) as listener, \
            socket.create_connection(listener.getsockname(), TIMEOUT) as client, \
            container_of(glacis, bundle) as container, ThreadPoolExecutor() as pool:
        guest = pool.submit(run, "bash", "-c", f'exec "$@" 3<&{listener.fileno()}', "sh",
                            *run_argv(container, "--preserve-fds=1"), pass_fds=[listener.fileno()])
        assert client.recv(9) == b""
        client.sendall(b"after")
        assert guest.result() == Result(0, "after\n", "")
