"""The manual names every host syscall with its reason, and every command and flag."""
import re

from rig import PROJECT


def test_the_security_page_shows_the_filters() -> None:
    source = (PROJECT / "oci/sandbox/filter_rules.c").read_text()
    rules = [(call, reason if verdict == "ALLOW" else f"fails with ENOSYS: {reason}")
             for verdict, call, reason in re.findall(r'\t(ALLOW|DECLINE)\((\w+), "(.*?)"', source)]
    section = (PROJECT / "docs/security.md").read_text().split("\n## Host syscalls\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*`) \| (.*) \|$", section, re.MULTILINE)
    assert rules
    assert [(call, reason) for calls, reason in rows for call in re.findall(r"\w+", calls)] == rules


def test_the_usage_page_names_each_command_and_flag() -> None:
    page = (PROJECT / "docs/usage.md").read_text()
    flags = re.findall(r'^FLAG\(\w+, \S+, "([\w-]+)"', (PROJECT / "oci/flags.def").read_text(), re.MULTILINE)
    commands = re.findall(r"&command_(\w+)", (PROJECT / "oci/cli.c").read_text())
    assert flags and commands
    assert [name for name in (*(f"--{flag}" for flag in flags), *(f"`{command}" for command in commands))
            if name not in page] == []
