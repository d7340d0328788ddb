"""What a guard is, and how it is taken out of the source."""
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Edit:
    path: str
    old: str  # it must stand once in the file, however its lines are broken
    new: str

    def apply(self, text: str) -> str:
        pattern = r"\s+".join(map(re.escape, self.old.split()))
        edited, count = re.subn(pattern, lambda _: self.new, text)
        if count != 1:
            raise LookupError(f"{self.path} has `{self.old}` {count} times")
        return edited


@dataclass(frozen=True)
class Guard:
    name: str
    test: str  # as pytest names it, from tests/
    edits: tuple[Edit, ...]  # more than one where a second layer would hide the loss of the first
    settings: Mapping[str, str] = field(default_factory=dict)  # the test's environment

    def files_without_it(self, project: Path) -> dict[str, str]:
        files: dict[str, str] = {}
        for edit in self.edits:
            files[edit.path] = edit.apply(files.get(edit.path) or (project / edit.path).read_text())
        return files


@dataclass(frozen=True)
class Source:
    """Makes the edits of one file."""
    path: str

    def change(self, old: str, new: str) -> Edit:
        return Edit(self.path, old, new)

    def remove(self, old: str) -> Edit:
        return self.change(old, "")

    def always(self, condition: str) -> Edit:
        return self.change(condition, "true")

    def never(self, condition: str) -> Edit:
        return self.change(condition, "false")


def guard(name: str, test: str, *edits: Edit, **settings: str) -> Guard:
    return Guard(name, test, edits, settings)


def unit_test(name: str) -> str:
    return f"test_units.py::test_unit[{name}]"
