"""Runs glacis-checked, the test build of tests/checked/, and reads its journal for what went wrong."""
import re
import struct
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rig import BUILD
from rig.runtime import Runtime, scratch_folder

BINARY = BUILD / "sanitized/tests/checked/glacis-checked"
HEAD_SIZE = 64
UNFINISHED_RECORD = re.compile(r"^(?:(?:@[^\n\0]*)?\0+)+", re.M)  # its writer was killed
ADDRESS = re.compile(r"(?:0x\w+ +\(\S*glacis-checked)?\+(0x[0-9a-f]+)(?:\) \(BuildId: \w+\))?")

# What a process keeps on purpose to its end: the function that makes it, and how many pieces there may be.
LASTING: dict[str, dict[str, int]] = {
    "Sentry": {
        "sched_spawn": 8,  # spare fibers
        "errand_start": 64,  # idle threads for host calls that block
        "staff_cpu": 1024,  # each CPU's station
        "fork_zygote": 4,  # the clean stub that is kept ready
        "request_channel": 128,  # idle channels to the Gofer
        "move": 1,  # the spare bounce buffer
        "server_keep_spare": 2,  # the descriptor that makes room for a command
        "files_of": 1,
        "request_watcher": 2,
        "start_listening": 1,
        "gofer_subscribe": 1,
        "hash_insert": 4,  # the buckets of the container's empty tables
    },
    "Gofer": {"hash_insert": 1, "reply_with_instance": 2},
    "network": {},
}

_functions: dict[str, list[tuple[str, str]]] = {}


def _symbolize(addresses: Iterable[str]) -> None:
    unknown = sorted(set(addresses) - _functions.keys())
    if not unknown:
        return
    output = subprocess.run(["llvm-symbolizer", f"--obj={BINARY}", "--basenames"], input="\n".join(unknown) + "\n",
                            capture_output=True, text=True, check=True).stdout
    for address, block in zip(unknown, output.split("\n\n")):
        lines = block.splitlines()
        _functions[address] = list(zip(lines[::2], lines[1::2]))


def functions_in(text: str) -> list[str]:
    """The functions at the addresses in a text, inlined ones too."""
    addresses = ADDRESS.findall(text)
    _symbolize(addresses)
    return [name for address in addresses for name, _ in _functions[address]]


def readable(text: str) -> str:
    """The text with each address replaced by its function and line."""
    _symbolize(ADDRESS.findall(text))
    return ADDRESS.sub(lambda match: " ".join(f"{name}({line})" for name, line in _functions[match[1]]), text)


class Journal:
    """What the processes wrote: see tests/checked/journal.h."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            (length,) = struct.unpack_from("Q", file.read(HEAD_SIZE))
            lines = UNFINISHED_RECORD.sub("", file.read(length).decode(errors="replace")).splitlines()
        self.complaints = "\n".join(line for line in lines if not line.startswith("@"))
        self.records: dict[str, list[str]] = defaultdict(list)
        for kind, _, rest in (line[1:].partition(" ") for line in lines if line.startswith("@")):
            self.records[kind].append(rest)

    def counted(self) -> dict[str, int]:
        """For each process that came to an orderly end, how many counted objects it still had."""
        return {process: int(count) for process, count in map(str.split, self.records["census"])}

    def leaks(self) -> Iterator[str]:
        if "Sentry" not in self.counted():
            return  # it has given nothing back to the Gofers
        kept: Counter[tuple[str, str]] = Counter()
        objects = Counter(self.counted())
        functions_in(" ".join(self.records["left"]))
        for record in self.records["left"]:
            process, functions = record.split()[0], functions_in(record)
            maker = next((name for name in functions if name in LASTING[process]), "")
            kept[process, maker] += 1
            if kept[process, maker] > LASTING[process].get(maker, 0):
                yield f"leak in the {readable(record)}"
            elif "host_file_adopt" in functions:
                objects[process] -= 1
        yield from (f"the {name} has {count} counted objects left" for name, count in objects.items() if count > 0)

    def problems(self, stderr: str) -> list[str]:
        """All that is wrong whatever the guest did, given what glacis printed."""
        crashes = re.findall(r"^glacis: (?:internal error|the .* (?:was killed|has ended without)).*", stderr, re.M)
        return [*([readable(self.complaints)] if self.complaints else []), *crashes] or list(self.leaks())


class Checked:
    """The test build with one journal. A setting `yield_=1` becomes GLACIS_CHECK_YIELD=1."""

    def __init__(self, folder: Path, settings: dict[str, object]) -> None:
        self._path = folder / "journal"
        variables = (f"GLACIS_CHECK_{name.rstrip('_').upper()}={value}"
                     for name, value in [("journal", self._path), *settings.items()])
        self.runtime = Runtime("glacis", ("env", *variables, str(BINARY)))

    def with_settings(self, **settings: object) -> "Checked":
        """The same journal, with these settings alone."""
        return Checked(self._path.parent, settings)

    def journal(self) -> Journal:
        return Journal(self._path)


@contextmanager
def checked(**settings: object) -> Iterator[Checked]:
    with scratch_folder() as folder:
        yield Checked(folder, settings)
