"""Takes each guard out in turn, and checks that its test then fails while a plain container still runs."""
import argparse
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from guards.all import GROUPS
from guards.guard import Guard
from guards.workshop import BuildFailed, Workshop, needs_checked_build
from rig import CACHE, PROJECT, cgroup, image
from rig.runtime import scratch_folder

CONTROL = "test_guards.py::test_a_plain_container_runs"
MEMORY, TASKS = 6 << 30, 8192
PASSED, SKIPPED, CAUGHT = "passed", "skipped", "caught"

# A glacis without one of its guards runs as root, so it sees no process or network of the machine's, and the root
# filesystem is read-only but for /tmp and the test cache. Other mounts, /proc and /sys among them, stay writable.
# The shell stays, to reap orphans, and all that is left dies with it.
ISOLATION = ("unshare", "--mount", "--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc",
             "bash", "-c", """
set -e
ip link set lo up
mount --bind /tmp /tmp
mount --bind "$1" "$1"
mount -t tmpfs tmpfs /run
mount -o remount,bind,ro /
shift
"$@" &
wait $!""", "bash", str(CACHE))


def run_tests(build: Path, tests: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    """For each case, PASSED, SKIPPED or the first line of its failure."""
    report = build / "report.xml"
    report.unlink(missing_ok=True)
    argv = (sys.executable, "-m", "pytest", f"--junit-xml={report}", *(f"tests/{test}" for test in tests))
    with cgroup.capped_in_every_hierarchy(f"glacis-guards-{build.name}", MEMORY, TASKS) as groups:
        ended = subprocess.run([*cgroup.joining(groups), *ISOLATION, *argv], cwd=PROJECT, capture_output=True,
                               env={**os.environ, **settings, "GLACIS_BUILD": str(build)})
    if ended.returncode not in (0, 1) or not report.exists():
        raise RuntimeError(f"pytest could not run {tests}:\n{(ended.stdout + ended.stderr).decode(errors='replace')}")

    def outcome(case: ElementTree.Element) -> str:
        for part in case:
            if part.tag in ("failure", "error"):
                return f"{case.get('name')}: {' '.join(part.get('message', '').split())[:160]}"
        return PASSED if case.find("skipped") is None else SKIPPED
    return [outcome(case) for case in ElementTree.parse(report).iter("testcase")]


def fail_with_guards_in(workshop: Workshop, guards: Sequence[Guard]) -> list[str]:
    """A test that fails anyway would prove nothing."""
    tests: dict[tuple[tuple[str, str], ...], set[str]] = {}
    for guard in guards:
        tests.setdefault(tuple(guard.settings.items()), set()).add(guard.test)
    with scratch_folder() as build:
        workshop.build(build, any(map(needs_checked_build, guards)))
        outcomes = [outcome for settings, names in tests.items()
                    for outcome in run_tests(build, sorted(names), dict(settings))]
    return [outcome for outcome in outcomes if outcome not in (PASSED, SKIPPED)]


def judge(workshop: Workshop, guard: Guard) -> tuple[str, str]:
    """The verdict, and its reason."""
    with scratch_folder() as build:
        try:
            workshop.build(build, needs_checked_build(guard), without=guard)
        except BuildFailed as output:
            return "UNBUILT", "\n    ".join(line for line in str(output).splitlines() if "error" in line)
        control, *outcomes = run_tests(build, (CONTROL, guard.test), guard.settings)
    if control != PASSED:
        return "BROKEN", control
    if set(outcomes) == {SKIPPED}:
        return SKIPPED, f"{guard.test} cannot run here"
    failure = next((outcome for outcome in outcomes if outcome not in (PASSED, SKIPPED)), None)
    return (CAUGHT, failure) if failure else ("MISSED", f"{guard.test} does not fail")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/guards", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORDS", help="only the guards that have these in `GROUP: NAME`")
    parser.add_argument("-j", "--jobs", type=int, default=3, help="how many are tested at a time (3)")
    parser.add_argument("--list", action="store_true", help="print each guard and its test")
    options = parser.parse_args()
    named = {f"{group}: {guard.name}": guard for group, guards in GROUPS.items() for guard in guards}
    if unknown := [words for words in options.words if not any(words in name for name in named)]:
        parser.error(f"no guard has `{unknown[0]}` in its name")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    chosen = {name: guard for name, guard in named.items() if any(words in name for words in options.words or [""])}
    if options.list:
        print(*(f"{name}\n    {guard.test}" for name, guard in chosen.items()), sep="\n")
        return 0

    image.BASE.path()  # the tests have no network to make it with
    workshop = Workshop(any(map(needs_checked_build, chosen.values())))
    if failures := fail_with_guards_in(workshop, list(chosen.values())):
        sys.exit("\n    ".join(["With every guard in, these do not pass:", *failures]))

    def try_without(name: str) -> str:
        verdict, reason = judge(workshop, chosen[name])
        print(f"{verdict:8}{name}\n    {reason}\n", end="", flush=True)
        return verdict

    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(try_without, chosen))
    caught, skipped = verdicts.count(CAUGHT), verdicts.count(SKIPPED)
    print(f"{caught} caught, {len(verdicts) - caught - skipped} not caught, {skipped} skipped")
    return int(caught + skipped < len(verdicts))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BuildFailed as compiler_output:
        sys.exit(f"With every guard in, glacis does not build:\n{compiler_output}")
