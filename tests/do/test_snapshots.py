"""Saving a warm program or a session, and starting from the image."""
import json
import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from containers import assert_one_line, processes_naming
from do.caller import Caller, pick
from rig.runtime import Result

DONE = Result(0, "", "")
WARM = ("python3", "-c", "import sys; kept = 6; open('warm', 'w').close(); print('warming', flush=True); "
                         "exec(sys.stdin.read())")
SERVE = ("sh", "-c", "mkfifo /tmp/in /tmp/out; n=0; while cat /tmp/in; do n=$((n + 1)); echo $n >/tmp/out; done")
ASK = ("sh", "-c", "until test -p /tmp/out; do sleep 0.01; done; echo >/tmp/in; cat /tmp/out")


def test_each_request_starts_from_the_warm_program(caller: Caller) -> None:
    image = caller.base / "image"
    assert caller.do("--save", image, "--", *WARM) == Result(0, "warming\n", "")
    assert (image.stat().st_uid, stat.S_IMODE(image.stat().st_mode)) == (caller.uid, 0o700)
    code = "kept *= 7; print(kept); open('warm').close(); print('error', file=sys.stderr); exit(3)"
    for _ in range(2):
        assert caller.do("--from", image, stdin=code) == Result(3, "42\n", "error\n")
    assert caller.do("--from", image, "ls") == Result(0, "warm\n", "")
    assert not list(caller.folder.iterdir()) and not processes_naming(str(image))


def test_any_user_can_save_a_program_with_many_addresses(caller: Caller) -> None:
    """Without the host's page map, which an ordinary user's Gofer must be able to open, this is refused."""
    image = caller.base / "image"
    code = "import mmap; huge = mmap.mmap(-1, 1 << 38, flags=0x4002); huge[-1] = 7; input(); print(huge[-1])"
    assert caller.do("--save", image, "--", "python3", "-c", code) == DONE
    assert caller.do("--from", image, stdin="\n") == Result(0, "7\n", "")


def test_a_clone_has_the_limits_and_the_result_of_its_own_command(root: Caller) -> None:
    image = root.base / "image"
    assert pick(root.json("--save", image, "sh"), "exit_code", "error") == (0, None)
    script = "echo 123456; touch new; sleep 600 & wait\n"
    result = root.do("--from", image, "--json", "--timeout=0.3", "--max-output=3", stdin=script)
    assert pick(json.loads(result.stdout), "exit_code", "stdout", "limits_reached", "files_changed") == (
        124, "123", ["timeout", "max-output"], [{"path": "new", "change": "added"}])


@pytest.mark.parametrize("flags", [("true",), ("--detach", "--name=late")])
def test_loading_an_image_is_under_the_timeout(root: Caller, flags: tuple[str, ...]) -> None:
    """A hundredth of a CPU needs many seconds to copy the file, which has a hole."""
    image = root.base / "image"
    assert root.do("--save", image, "sh", "-c", "head -c 50M /dev/zero >/tmp/a; truncate -s 1G /tmp/a; cat") == DONE
    result = root.do("--from", image, "--cpus=0.01", "--timeout=0.05", *flags)
    assert result.status == 125 and "the timeout ran out while" in result.stderr
    assert not processes_naming(str(image))


def test_a_program_that_never_waits_for_input_is_not_saved(root: Caller) -> None:
    image = root.base / "image"
    for argv, status in ((["true"], 125), (["false"], 1), (["--timeout=0.05", "sleep", "600"], 124)):
        result = root.do("--save", image, *argv)
        assert result.status == status and "never waited for its standard input" in result.stderr
    assert_one_line(root.do("--save", "/dev/null/image", "cat"), "not a directory")
    assert_one_line(root.do("--save", image, "--name=a", "--detach"), "--save")
    assert_one_line(root.do("--from", image), "no such file")
    assert not image.exists()


def test_a_session_is_parked_and_taken_up_again(caller: Caller) -> None:
    image = caller.base / "image"
    with caller.session(*SERVE) as name:
        assert caller.glacis("exec", name, *ASK).stdout == "1\n"
        assert caller.glacis("pause", name) == DONE
        assert caller.glacis("checkpoint", "--image-path", image, "--leave-running", name) == DONE
        assert caller.glacis("resume", name) == DONE
        assert caller.glacis("exec", name, *ASK).stdout == "2\n"
        assert caller.glacis("checkpoint", "--image-path", image, name) == DONE
        assert not processes_naming(f"--name\0{name}")
    assert caller.do("--from", image, *ASK) == Result(0, "3\n", "")
    with caller.session("--from", image) as name:
        assert [caller.glacis("exec", name, *ASK).stdout for _ in range(2)] == ["3\n", "4\n"]


def test_an_image_needs_its_program_and_its_folders(root: Caller) -> None:
    image = root.base / "image"
    with root.session() as name:
        assert root.glacis("exec", name, "touch", "file") == DONE
        assert root.glacis("checkpoint", "--image-path", image, name) == DONE
    assert_one_line(root.do("--from", image), "no program of its own")
    assert_one_line(root.do("--from", image, "--env=A=1"), "--env")
    assert_one_line(root.at(root.make("../other")).do("--from", image, "ls"), str(root.folder), "working folder")


@pytest.mark.parametrize("rounds", [5, pytest.param(100, marks=pytest.mark.long)])
def test_commands_beside_a_checkpoint_do_not_notice_it(root: Caller, rounds: int) -> None:
    image, data = root.base / "image", root.make("../data", "x" * 300_000)
    done = threading.Event()

    def repeat(expected: str, *argv: str | Path) -> None:
        while not done.is_set():
            assert root.glacis(*argv) == Result(0, expected, "")

    with root.session() as name, ThreadPoolExecutor() as pool:
        others = [pool.submit(repeat, "6\n", "exec", name, "sh", "-c", "seq 6 | wc -l"),
                  pool.submit(repeat, "ok\n", "exec", "--tty", name, "echo", "ok"),
                  pool.submit(repeat, "", "cp", data, f"{name}:/tmp/data")]
        try:
            for _ in range(rounds):
                assert root.glacis("checkpoint", "--image-path", image, "--leave-running", name) == DONE
                assert root.do("--from", image, "sh", "-c", "cat /tmp/data 2>&- | wc -c").stdout in ("0\n", "300000\n")
        finally:
            done.set()
        for other in others:
            other.result()


def test_a_session_is_not_parked_with_a_file_whose_bytes_are_gone(caller: Caller) -> None:
    notes = caller.make("notes", "old")
    image = caller.base / "image"
    with caller.session() as name:
        assert caller.glacis("exec", name, "chmod", "700", "notes") == DONE
        caller.make("draft", "new").rename(notes)
        result = caller.glacis("checkpoint", "--image-path", image, name)
        assert result.status == 1 and "has moved notes or set its attributes" in result.stderr
        assert caller.glacis("exec", name, "rm", "notes") == DONE
        assert caller.glacis("checkpoint", "--image-path", image, name) == DONE


def test_a_stream_that_was_opened_again_keeps_its_access(caller: Caller) -> None:
    code = "import fcntl, os; fd = os.open('/dev/stderr', 0); input(); print(fcntl.fcntl(fd, fcntl.F_GETFL) & 3)"
    both_ways = ("sh", "-c", 'exec "$@" 2<>log', "sh", "glacis", "do")
    assert caller.run(*both_ways, "--save=../image", "python3", "-c", code).status == 0
    assert caller.run(*both_ways, "--from=../image", stdin="\n").stdout == f"{os.O_RDONLY}\n"
