#!/usr/bin/python3
"""Children that are fed, read, signalled and timed out, and one that cannot start."""
import signal
import subprocess

print(len(subprocess.run(["cat"], input=b"x" * 1_000_000, capture_output=True).stdout))
print(subprocess.run("echo out; echo error >&2; exit 3", shell=True, capture_output=True))
print(subprocess.check_output(["sh", "-c", "pwd; echo $WORD; id -u"], cwd="/usr", env={"WORD": "hi"}, user=7))

with subprocess.Popen(["sleep", "100"], start_new_session=True) as sleeper:
    sleeper.send_signal(signal.SIGTERM)
print(sleeper.returncode)

for argv, timeout in ((["sleep", "100"], 0.05), (["/no/such/program"], 10), (["/etc/passwd"], 10)):
    try:
        subprocess.run(argv, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired) as error:
        print(type(error).__name__)
