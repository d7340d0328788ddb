"""Makes one call fail in each of many runs of a syscall test, and judges what the guest saw."""
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rig.checked import Journal, functions_in, readable
from rig.checked_suite import SuiteRun, in_parallel, run_cases
from rig.syscall_suite import Case, Verdict

TRIALS_PER_CONTAINER = 24
QUICK_CASE_NS = 500_000_000
DEATH = re.compile(r"wait status 0x[79b]$|death by signal (7|9|11),")

# Where a fault costs something other than an errno, as it may on Linux unless noted. Only these may fail a case so.
KNOWN_COSTS = {
    "enqueue": "inotify reports IN_Q_OVERFLOW",
    "pull_one": "a datagram is dropped",
    "mm_brk": "brk reports a failure by returning the old break",
    "signal_queue_add": "the signal comes without its details",
    "control_put": "recvmsg reports MSG_CTRUNC",
    "core_dump_and_kill": "the core is missing or cut short",
    "attach_to_child": "a child that cannot be traced is killed",
    "rtnetlink_answer": "the error comes in a netlink message",
    "net_list": "the same",
    "run_transfer": "the error comes in an AIO event",
    "futex_host_wait": "the waiter wakes by itself, which a futex may",
    # Linux would fail the call. The limit on the container's tasks still holds.
    "task_recount_user": "a task that changes its user stays on the old one's count for RLIMIT_NPROC",
}


@dataclass(frozen=True)
class Fault:
    key: str  # SITE:FAULT, as tests/checked/faults.h has it
    place: str  # the call and its stack

    def __str__(self) -> str:
        return f"fault {self.key} in {readable(self.place)}"


@dataclass(frozen=True)
class Trial:
    fault: Fault
    case: Case


@dataclass(frozen=True)
class Outcome:
    made: bool  # a site that depends on timing, or on what is cached, may not be reached again
    problems: list[str]


def faults_in(journal: Journal) -> Iterator[tuple[int, Fault]]:
    """Each fault that a survey found possible, with the number of the trial that reached it."""
    for record in journal.records["site"]:
        trial, key, place = record.split(" ", 2)
        yield int(trial), Fault(key, place)


def plan(surveys: Iterable[SuiteRun], seed: int) -> list[Trial]:
    """Gives each fault to one of the cases that reach it and pass: a quick one if there is any, chosen by the seed."""
    best: dict[str, tuple[tuple[bool, int], Trial]] = {}
    for survey in surveys:
        durations = [int(record.split()[1]) for record in survey.journal.records["trial"]]
        for index, fault in faults_in(survey.journal):
            if index >= len(durations) or survey.verdicts[index].outcome != "pass":
                continue
            case = survey.cases[index]
            rank = durations[index] > QUICK_CASE_NS, zlib.crc32(f"{seed} {fault.key} {case.name}".encode())
            if fault.key not in best or rank < best[fault.key][0]:
                best[fault.key] = rank, Trial(fault, case)
    return [best[key][1] for key in sorted(best)]


def _by_trial(journal: Journal, kind: str) -> dict[int, list[str]]:
    records = defaultdict(list)
    for trial, _, rest in (record.partition(" ") for record in journal.records[kind]):
        records[int(trial)].append(rest)
    return records


def _is_explained(fault: Fault, verdict: Verdict, refused: list[str], returned: list[str]) -> bool:
    """A case may fail if it was told of the fault, by an errno or a short count, or lost a process to it.

    If the fault was kept from it, all its assertions must hold: that is what rules out silent loss.
    """
    if verdict.outcome != "fail" or refused or DEATH.search(verdict.reason):
        return True
    if KNOWN_COSTS.keys() & functions_in(fault.place):
        return True
    counts = (result.split()[1] for result in returned if re.match(r".*(read|write|send|recv|splice|copy)", result))
    return any(f" is {count} (" in verdict.reason for count in counts if int(count) > 0)


def _run_together(trials: Sequence[Trial]) -> tuple[list[Outcome], list[str]]:
    """The outcome of each trial that ended, and the problems of the container as a whole."""
    run = run_cases([trial.case for trial in trials], faults=" ".join(trial.fault.key for trial in trials))
    made, refused, returned = (_by_trial(run.journal, kind) for kind in ("fault", "refused", "returned"))
    outcomes = []
    for index, (trial, verdict) in enumerate(zip(trials, run.verdicts)):
        sound = index not in made or _is_explained(trial.fault, verdict, refused[index], returned[index])
        problem = f"{verdict.name}: {verdict.reason}; the calls that met the fault returned {returned[index]}"
        outcomes.append(Outcome(index in made, [] if sound else [problem]))
    ended = len(run.journal.records["trial"]) == len(trials)
    return outcomes, run.problems or ([] if ended else [run.verdicts[-1].reason])


def _unplaced(trials: Sequence[Trial], problems: list[str]) -> Outcome:
    suspects = [f"{trial.case.name}: {trial.fault}" for trial in trials]
    return Outcome(True, [*problems, "That did not happen again, and any of these may be the cause:", *suspects])


def _run_batch(trials: Sequence[Trial]) -> list[Outcome]:
    """Trouble with the container is laid to one trial by halving, and what earlier trials kept away runs alone."""
    outcomes, problems = _run_together(trials)
    if len(trials) == 1:
        return [Outcome(outcomes[0].made, problems or outcomes[0].problems)]
    if problems:
        half = len(trials) // 2
        outcomes = _run_batch(trials[:half]) + _run_batch(trials[half:])
        is_placed = any(outcome.problems for outcome in outcomes)
        return outcomes if is_placed else [_unplaced(trials, problems), *outcomes[1:]]
    return [outcome if outcome.made and not outcome.problems else _run_batch([trial])[0]
            for trial, outcome in zip(trials, outcomes)]


def run(trials: Sequence[Trial]) -> dict[Trial, Outcome]:
    kinds = ([trial for trial in trials if trial.case.privileged == privileged] for privileged in (False, True))
    batches = [kind[at:at + TRIALS_PER_CONTAINER] for kind in kinds for at in range(0, len(kind), TRIALS_PER_CONTAINER)]
    return {trial: outcome for batch, outcomes in zip(batches, in_parallel(_run_batch, batches))
            for trial, outcome in zip(batch, outcomes)}
