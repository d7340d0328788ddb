"""Runs an outside test suite under runc and glacis, and lists each case that only runc passes."""
import argparse
import json
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from rig import CACHE
from rig.runtime import GLACIS, RUNC, Runtime

# For each case its outcome ("pass", "skip" or "fail") and the reason for it.
Outcomes = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Suite:
    name: str
    units: Sequence[str]  # each runs in a container of its own, and holds one case or many
    run: Callable[[Runtime, str], tuple[Outcomes, str]]  # also returns the unit's output


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-j", "--jobs", type=int, default=2, help="containers at a time (default: 2)")
    parser.add_argument("-v", "--verbose", action="store_true", help="print the output under glacis")
    parser.add_argument("--strace", action="store_true", help="like --verbose, with the guest's syscalls")
    parser.add_argument("--reuse", action="store_true", help="take runc's results from an earlier run, if any")
    parser.add_argument("--runc-only", action="store_true", help="only record runc's results, for --reuse")


def _reference(suite: Suite, unit: str, reuse: bool) -> Outcomes:
    record = CACHE / "runc-results" / suite.name / f"{unit}.json"
    if reuse and record.exists():
        return {case: (outcome, reason) for case, (outcome, reason) in json.loads(record.read_text()).items()}
    outcomes, _ = suite.run(RUNC, unit)
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(outcomes, indent=1))
    return outcomes


def _compare_unit(suite: Suite, unit: str, options: argparse.Namespace) -> tuple[int, int]:
    """Prints the differences. Returns how many cases runc passes, and how many of those glacis does not."""
    expected = [case for case, (outcome, _) in _reference(suite, unit, options.reuse).items() if outcome == "pass"]
    if options.runc_only or not expected:
        return len(expected), 0
    outcomes, output = suite.run(GLACIS.with_options("--strace") if options.strace else GLACIS, unit)
    actual = {case: outcomes.get(case, ("fail", "did not run")) for case in expected}
    differences = [f"{case}: {outcome}: {reason}\n" for case, (outcome, reason) in actual.items() if outcome != "pass"]
    print((output if options.verbose or options.strace else "") + "".join(differences), end="", flush=True)
    return len(expected), len(differences)


def compare(suite: Suite, options: argparse.Namespace) -> int:
    """Returns the command's exit status."""
    for runtime in (RUNC,) if options.runc_only else (RUNC, GLACIS):
        if obstacle := runtime.obstacle():
            sys.exit(obstacle)
    with ThreadPoolExecutor(options.jobs) as pool:
        counts = list(pool.map(lambda unit: _compare_unit(suite, unit, options), suite.units))
    expected = sum(count for count, _ in counts)
    missed = sum(count for _, count in counts)
    print(f"runc passes {expected}" + ("" if options.runc_only else f"; glacis passes {expected - missed} of them"))
    return int(missed > 0 or expected == 0)
