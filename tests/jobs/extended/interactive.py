#!/usr/bin/python3
"""A person at a terminal: job control in bash, Ctrl-C and Ctrl-Z, the Python prompt, less and vi."""
import os
import pty
import select
import sys
from pathlib import Path

PROMPT = "ready> "
CTRL_C, CTRL_D, CTRL_Z, ESCAPE = "\x03", "\x04", "\x1a", "\x1b"

shell, terminal = pty.fork()
if shell == 0:
    os.execvpe("bash", ["bash", "--norc", "-i"], os.environ | {"PS1": PROMPT, "TERM": "vt100"})
unread = b""


def type_and_expect(keys: str, *answers: str) -> None:
    global unread
    os.write(terminal, keys.encode())
    for answer in answers:
        while answer.encode() not in unread:
            if not select.select([terminal], [], [], 20)[0]:
                sys.exit(f"after {keys!r}, no {answer!r} in {unread!r}")
            unread += os.read(terminal, 4096)
        unread = unread.partition(answer.encode())[2]
    print(f"{keys!r} gave {answers}")


type_and_expect("", PROMPT)
type_and_expect("(expr 1 + 100; exec tr a-z A-Z)\r", "101")
type_and_expect("running\r", "RUNNING")
type_and_expect(CTRL_Z, "Stopped", PROMPT)
type_and_expect("bg; wait %1; jobs -l\r", "tty input", PROMPT)
type_and_expect("fg\r", "exec tr")
type_and_expect("again\r", "AGAIN")
type_and_expect(CTRL_C, PROMPT)
type_and_expect("echo status $?\r", "status 130", PROMPT)

type_and_expect("python3 -q\r", ">>> ")
type_and_expect("6 * 7\r", "42", ">>> ")
type_and_expect(CTRL_D, PROMPT)

type_and_expect("stty rows 10 cols 60; seq 1000 1500 | less\r", "1008")
type_and_expect("G", "1500", "END")
type_and_expect("q", PROMPT)

type_and_expect("vi note\r", "New")
type_and_expect(f"iwritten in vi{ESCAPE}:wq\r", PROMPT)
print(Path("note").read_text(), end="")

type_and_expect("exit 3\r", "exit")
print(os.waitstatus_to_exitcode(os.waitpid(shell, 0)[1]))
