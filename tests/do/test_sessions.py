"""A sandbox that stays for many commands."""
import json
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from containers import TIMEOUT, assert_one_line, processes_naming, read_line, status_of, wait_until
from do.caller import Caller, pick
from do.test_limits import HOARD, RESIST
from do.test_result import TRY_BPF
from rig.runtime import Result
from test_terminal import on_terminal

COUNT = "i=0; while :; do i=$((i + 1)); echo $i >>/out/count; sleep 0.01; done"
IN_THE_BACKGROUND = "tail -f /dev/null >/dev/null 2>&1 &"
LIST_PROGRAMS = ("ps", "-e", "-o", "comm=")


def statuses(caller: Caller) -> dict[str, str]:
    return {row["id"]: row["status"] for row in json.loads(caller.glacis("list", "--format=json").stdout)}


def test_commands_share_files_and_settings_until_it_is_deleted(caller: Caller) -> None:
    with caller.session("--env", "A=1", "--env", "B=1") as name:
        assert caller.glacis("exec", name, "sh", "-c", "cat >here; echo two >/tmp/there", stdin="one\n").status == 0
        script = "cat here /tmp/there; echo $A$B >&2; exit 3"
        assert caller.glacis("exec", name, "-e", "B=2", "--", "sh", "-c", script) == Result(3, "one\ntwo\n", "12\n")
        assert caller.glacis("exec", "--workdir=/usr", "--user=7", name, "sh", "-c", "pwd; id -u").stdout == "/usr\n7\n"
        assert caller.glacis("exec", name, "absent").status == 127
        assert statuses(caller) == {name: "running"}
        assert_one_line(caller.do("--name", name, "--detach"), "already exists")
        assert caller.glacis("delete", name) == Result(0, "", "")
        assert statuses(caller) == {} and not processes_naming(name) and not list(caller.folder.iterdir())
        outcome = caller.json(name, "true", verb="exec")
        assert outcome["exit_code"] == 125 and "does not exist" in outcome["error"]


def test_its_working_folder_may_have_any_name(root: Caller) -> None:
    with root.at(root.make("caf\udce9")).session() as name:
        assert root.glacis("exec", name, "echo", "here") == Result(0, "here\n", "")


def test_each_command_has_a_result_of_its_own(caller: Caller) -> None:
    with caller.session("--max-output=3") as name:
        for file in ("first", "second"):
            script = f"touch {file}; echo {file}; python3 -c '{TRY_BPF}' 4"
            outcome = caller.json("--keep", f"../{file}", name, "sh", "-c", script, verb="exec")
            assert pick(outcome, "exit_code", "stdout", "truncated", "unsupported_syscalls", "files_changed") == (
                4, file[:3], True, ["bpf"], [{"path": file, "change": "added"}])
            assert outcome["cpu_seconds"] > 0 and outcome["peak_memory_bytes"] > 1 << 20
            assert (caller.base / file / file).exists()
        outcome = caller.json("--max-output=1k", name, "echo", "whole", verb="exec")
        assert pick(outcome, "stdout", "truncated", "unsupported_syscalls") == ("whole\n", False, [])


def test_json_can_be_the_default_of_a_session(root: Caller) -> None:
    started = root.json("--name=a", "--detach")
    try:
        assert (started["exit_code"], started["working_folder"]) == (0, str(root.folder))
        assert json.loads(root.glacis("exec", "a", "echo").stdout)["stdout"] == "\n"
        assert root.glacis("exec", "--json=false", "a", "echo").stdout == "\n"
    finally:
        root.glacis("delete", "a")


def test_a_timeout_ends_all_of_one_command_and_nothing_else(caller: Caller) -> None:
    with caller.session("--timeout=0.5", "--", "sleep", "600") as name:
        assert caller.glacis("exec", "--timeout=1m", name, "sh", "-c", IN_THE_BACKGROUND).status == 0
        assert pick(caller.json(name, "sh", "-c", RESIST, verb="exec"), "exit_code", "timed_out") == (124, True)
        assert caller.glacis("exec", "--timeout=1m", name, *LIST_PROGRAMS).stdout.split() == ["sleep", "tail", "ps"]


@pytest.mark.parametrize("script, status", [("yes", 124), ("head -c 75000 /dev/zero", 0)])
def test_a_reader_that_stalls_past_the_timeout_costs_no_session(root: Caller, script: str, status: int) -> None:
    with root.session() as name:
        with root.start("exec", "--tty", "--timeout=2", name, "sh", "-c", script) as client:
            time.sleep(5)  # past the two seconds that the Sentry has to obey
            client.communicate(timeout=TIMEOUT)
            assert client.returncode == status
        assert root.glacis("exec", name, "true") == Result(0, "", "")


def test_a_keep_that_is_cut_short_fails(root: Caller) -> None:
    """The files are saved after the output, so the command waits with its status known."""
    with root.session() as name:
        script = "touch new; head -c 75000 /dev/zero"
        with root.start("exec", "--max-output=1m", "--keep=../kept", name, "sh", "-c", script) as client:
            wait_until(lambda: root.glacis("exec", name, "ls").stdout == "new\n")
            wait_until(lambda: root.glacis("exec", name, *LIST_PROGRAMS).stdout == "ps\n")
            assert root.glacis("delete", "--force", name).status == 0
            assert b"before its files were saved" in client.communicate(timeout=TIMEOUT)[1]
            assert client.returncode == 125


def test_a_timeout_ends_two_processes_that_trace_each_other(root: Caller) -> None:
    code = ("import ctypes, os, time; parent = os.getpid(); other = os.fork() or parent; "
            "SEIZE, TRACE_EXIT = 0x4206, 0x40; "
            "print(ctypes.CDLL(None).ptrace(SEIZE, other, 0, TRACE_EXIT), flush=True); time.sleep(600)")
    with root.session() as name:
        result = root.glacis("exec", "--timeout=3", name, "python3", "-c", code)
        assert (result.status, result.stdout) == (124, "0\n0\n")
        assert root.glacis("exec", name, *LIST_PROGRAMS).stdout == "ps\n"


def test_a_timeout_ends_a_command_that_an_earlier_one_traces(root: Caller) -> None:
    tracer = ("import ctypes, time; SEIZE, TRACE_EXIT = 0x4206, 0x40; pid = int(open('/tmp/pid').read()); "
              "print(ctypes.CDLL(None).ptrace(SEIZE, pid, 0, TRACE_EXIT), flush=True); time.sleep(600)")
    with root.session() as name:
        root.glacis("exec", name, "sh", "-c", f'mkfifo /tmp/pid; python3 -c "{tracer}" >/tmp/said 2>&1 &')
        assert root.glacis("exec", "--timeout=3", name, "sh", "-c", "echo $$ >/tmp/pid; exec sleep 600").status == 124
        assert root.glacis("exec", name, "cat", "/tmp/said") == Result(0, "0\n", "")


def test_a_link_starts_no_command_where_its_user_cannot_go(root: Caller) -> None:
    root.make("../closed")
    root.make("../closed/open").chmod(0o755)
    with root.session("--user=1000", f"--volume={root.base}/closed:/closed") as name:
        links = "cd /tmp; mkdir a; ln -s /closed/open a/in; ln -s /usr out"
        assert root.glacis("exec", name, "sh", "-c", links).status == 0
        assert root.glacis("exec", "--workdir=/tmp/out", name, "pwd", "-P") == Result(0, "/usr\n", "")
        assert root.glacis("exec", "--workdir=/closed/open", name, "true") == Result(0, "", "")
        assert "permission denied" in root.glacis("exec", "--workdir=/tmp/a/in", name, "true").stderr.lower()


def test_the_cpu_time_of_a_command_stays_counted(root: Caller) -> None:
    work = "import time\nwhile time.process_time() < 0.2: pass"
    with root.session() as name:
        assert root.glacis("exec", name, "python3", "-c", work).status == 0
        assert int(root.glacis("exec", name, "head", "-1", "/sys/fs/cgroup/cpu.stat").stdout.split()[1]) >= 200000


def test_a_command_gets_a_terminal_when_its_exec_has_one(caller: Caller) -> None:
    with caller.session() as name:
        with on_terminal(caller.shell("glacis", "exec", name, "stty", "size")) as (screen, client):
            assert (screen.until("\r\n"), client.wait(TIMEOUT)) == ("30 100", 0)


def test_a_command_dies_with_its_exec(caller: Caller) -> None:
    with caller.session() as name:
        with caller.start("exec", name, "sh", "-c", RESIST) as client:
            assert read_line(client.stdout) == "ready\n"
        wait_until(lambda: caller.glacis("exec", name, *LIST_PROGRAMS).stdout == "ps\n")


def test_it_outlives_a_command_that_runs_out_of_memory(limited: Caller) -> None:
    with limited.session("--memory=64m") as name:
        assert pick(limited.json(name, *HOARD, verb="exec"), "exit_code", "oom_killed") == (137, True)
        outcome = limited.json(name, "true", verb="exec")
        assert pick(outcome, "exit_code", "oom_killed") == (0, False) and outcome["peak_memory_bytes"] < 32 << 20


def test_files_are_copied_in_and_out(caller: Caller) -> None:
    source = caller.make("../in", "text\n")
    with caller.session() as name:
        assert caller.glacis("cp", source, f"{name}:/tmp/in") == Result(0, "", "")
        assert caller.glacis("exec", name, "sh", "-c", "tr a-z A-Z </tmp/in >/tmp/out").status == 0
        assert caller.glacis("cp", f"{name}:/tmp/out", "../out") == Result(0, "", "")
    assert (caller.base / "out").read_text() == "TEXT\n"


def switches(pids: list[int]) -> list[str]:
    threads = (int(thread.name) for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir())
    return [status_of(thread)["voluntary_ctxt_switches"] for thread in threads]


def is_still(caller: Caller, look: Callable[[], object]) -> bool:
    """Whether what `look` gives stays the same while another sandbox comes and goes."""
    before = look()
    caller.do("sleep", "0.1")
    return look() == before


def test_pause_stops_it_with_or_without_a_cgroup(caller: Caller) -> None:
    count = caller.make("../out") / "count"
    with caller.session("--volume=../out:/out", "sh", "-c", COUNT) as name:
        wait_until(count.exists)
        assert caller.glacis("pause", name) == Result(0, "", "")
        assert statuses(caller) == {name: "paused"}
        assert_one_line(refused := caller.glacis("exec", name, "true"), "is paused")
        assert refused.status == 125 and is_still(caller, count.read_text)
        before = count.read_text()
        assert caller.glacis("resume", name) == Result(0, "", "")
        wait_until(lambda: count.read_text() != before)
        assert caller.glacis("pause", name).status == caller.glacis("delete", name).status == 0
        assert not processes_naming(name)


def test_an_idle_session_never_wakes(caller: Caller) -> None:
    with caller.session() as name:
        caller.glacis("exec", name, "true")
        pids = processes_naming(name)
        wait_until(lambda: is_still(caller, lambda: switches(pids)))


def test_an_idle_session_is_deleted_but_not_a_busy_one(limited: Caller) -> None:
    with limited.session("--idle-timeout=1.5") as name:
        with limited.start("exec", name, "sh", "-c", "sleep 1.7; echo done") as client:
            assert (read_line(client.stdout), client.wait(TIMEOUT)) == ("done\n", 0)
        wait_until(lambda: not processes_naming(name))
        assert statuses(limited) == {}


@pytest.mark.parametrize("arguments, status", [(["--", "absent"], 127), (["--keep=a"], 125), (["--cpus=0"], 125)])
def test_one_that_cannot_start_leaves_nothing(limited: Caller, arguments: list[str], status: int) -> None:
    result = limited.do("--name=a", "--detach", *arguments)
    assert_one_line(result)
    assert (result.status, statuses(limited)) == (status, {})


def test_a_flag_for_containers_is_refused(root: Caller) -> None:
    with root.session() as name:
        assert_one_line(root.glacis("exec", "--detach", name, "true"), "--detach is not for a session")


def test_a_copy_of_nothing_but_a_device_fails(caller: Caller) -> None:
    with caller.session() as name:
        result = caller.glacis("cp", f"{name}:/dev/zero", "copy")
    assert (result.status, "it is not a file" in result.stderr) == (1, True)


def test_an_environment_that_no_command_could_get_is_refused(caller: Caller) -> None:
    result = caller.do("--name=large", "--detach", *(f"--env={name}={'x' * 100_000}" for name in "AB"))
    assert result.status == 125 and "the environment is larger than 192 KiB" in result.stderr
    assert statuses(caller) == {}


def test_a_session_whose_result_cannot_be_printed_does_not_stay(caller: Caller) -> None:
    result = caller.run("sh", "-c", "glacis do --name=unheard --detach --json >/dev/full")
    assert result.status == 125 and "cannot write to standard output" in result.stderr
    assert statuses(caller) == {}


def test_a_folder_for_state_that_another_user_made_is_refused(user: Caller) -> None:
    (user.base / "glacis").mkdir()
    result = user.do("--name", "mine", "--detach")
    assert result.status == 125 and "is open to another user" in result.stderr
