"""Makes one call fail somewhere in a container's life, and judges what the commands said and left."""
import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from containers import TIMEOUT, Container, wait_until
from fault_trials import Fault, Outcome, faults_in
from rig import image
from rig.checked import Checked, checked
from rig.runtime import Result, temporary_bundle

# With builtins alone, so that a fault in the guest ends the script with a status.
SCRIPT = "echo kept >/mnt/file && echo ready"


class Stopped(Exception):
    """A step has failed as it should, so that the rest cannot run."""


class Life:
    """A container, and what went wrong with it."""

    def __init__(self, container: Container) -> None:
        self.container = container
        self.problems: list[str] = []
        self.printed: list[Path] = []

    def stderr(self) -> str:
        return "".join(path.with_suffix(".err").read_text(errors="replace") for path in self.printed)

    def command(self, verb: str, *flags: str | Path, after: tuple[str, ...] = ()) -> Result:
        """Its streams are files, since a container keeps those of `create`."""
        output = self.container.bundle.folder / f"output{len(self.printed)}"
        self.printed.append(output)
        argv = self.container.argv(verb, *flags)
        if verb == "cp":
            argv.pop()  # its operands hold the id
        with output.open("w") as stdout, output.with_suffix(".err").open("w") as stderr:
            ended = subprocess.run([*argv, *after], stdin=subprocess.DEVNULL,
                                   stdout=stdout, stderr=stderr, timeout=TIMEOUT)
        return Result(ended.returncode, output.read_text(), output.with_suffix(".err").read_text(errors="replace"))

    def step(self, verb: str, *flags: str | Path, after: tuple[str, ...] = (), prints: str = "") -> None:
        """It must do its work, or else say why not. A guest may also be killed."""
        result = self.command(verb, *flags, after=after)
        self.expect_whole_state(verb)
        if result.status == 0 and prints in result.stdout:
            return
        if "cannot write the terminal's output" in result.stderr:
            raise Stopped
        guest_died = verb in ("run", "exec") and result.status in (128 + 7, 128 + 9, 128 + 11)
        if result.status == 0 or not (guest_died or self.stderr()):
            self.problems.append(f"{verb} gave {result}")
        if verb in ("create", "run", "restore") and "out of memory" not in result.stderr:
            self.expect_nothing_left(f"a failed {verb}")
        raise Stopped

    def expect_whole_state(self, verb: str) -> None:
        """The next step would refuse a damaged one, and that would pass for the report of the fault."""
        for path in (self.container.bundle.folder / "state").glob("*/*.json"):
            try:
                json.loads(path.read_text())
            except FileNotFoundError:
                pass  # a stand-in is removing it
            except ValueError:
                self.problems.append(f"{verb} left {path.name} damaged")

    def expect_file(self) -> None:
        if (self.container.bundle.volume / "file").read_text() != "kept\n":
            self.problems.append("the guest's file is not whole")

    def expect_nothing_left(self, when: str) -> None:
        try:
            wait_until(lambda: not self.container.leftovers())
        except AssertionError:
            self.problems.append(f"{when} left {self.container.leftovers()}")


def step_by_step(life: Life) -> None:
    bundle = life.container.bundle
    bundle.process["args"] = ["sleep", "600"]
    bundle.config["hooks"] = {stage: [{"path": "/bin/true"}] for stage in ("createRuntime", "poststart", "poststop")}
    bundle.save()
    life.step("create", "--bundle", bundle.folder, "--pid-file", bundle.folder / "pid")
    life.step("start")
    life.step("exec", after=("sh", "-c", SCRIPT), prints="ready")
    life.expect_file()
    life.step("state", prints='"running"')
    life.step("delete", "--force")
    life.expect_nothing_left("delete")


def at_once_with_a_terminal(life: Life) -> None:
    bundle = life.container.bundle
    bundle.process["terminal"] = True
    del bundle.config["linux"]["resources"]
    bundle.save()
    life.step("run", "--bundle", bundle.folder, "--allow", "127.0.0.1:9", "--audit-log", bundle.folder / "audit",
              prints="ready")
    life.expect_file()


def on_an_overlay(life: Life) -> None:
    container, bundle = life.container, life.container.bundle
    container.runtime = container.runtime.with_options("--overlay")
    bundle.process["args"] = ["sleep", "600"]
    bundle.config["root"]["readonly"] = False
    bundle.save()
    life.step("create", "--bundle", bundle.folder)
    changes = "echo ready >>/etc/passwd; mv /etc/skel /tree; ln /etc/passwd /tree; rmdir /srv; tail -2 /tree/passwd"
    life.step("exec", after=("sh", "-ec", changes), prints="nologin\nready")
    life.step("cp", f"{container.id}:/tree", bundle.folder / "tree")
    life.step("cp", bundle.folder / "tree", f"{container.id}:/etc")
    life.step("exec", after=("cmp", "/etc/passwd", "/etc/tree/passwd"))


def through_a_snapshot(life: Life) -> None:
    bundle = life.container.bundle
    image_path = ("--image-path", bundle.folder / "image")
    bundle.process["args"] = ["sleep", "600"]
    bundle.save()
    life.step("run", "--detach", "--bundle", bundle.folder)
    life.step("exec", after=("sh", "-c", "echo kept >/tmp/file && { sleep 600 | cat 3</tmp/file & }"))
    life.step("checkpoint", *image_path)
    life.step("restore", "--detach", "--bundle", bundle.folder, *image_path)
    life.step("exec", after=("cat", "/tmp/file"), prints="kept")
    life.step("checkpoint", "--leave-running", *image_path)
    life.step("kill", after=("KILL",))


Story = Callable[[Life], None]
STORIES = (step_by_step, at_once_with_a_terminal, on_an_overlay, through_a_snapshot)


@contextmanager
def _lived(story: Story, faults: str) -> Iterator[tuple[Checked, Life]]:
    with checked(faults=faults) as build, temporary_bundle(image.BASE.path(), ["sh", "-c", SCRIPT]) as bundle:
        life = Life(Container(build.runtime, bundle))
        try:
            story(life)
        except Stopped:
            if not build.journal().records["fault"]:
                life.problems.append(f"a step failed without a fault: {life.stderr()}")
        except subprocess.TimeoutExpired as expired:
            life.problems.append(f"{expired.cmd[-4:]} hangs")
        finally:
            life.container.runtime = build.with_settings().runtime
            life.command("delete", "--force")
        life.expect_nothing_left("delete --force")
        life.problems += build.journal().problems(life.stderr())
        yield build, life


def survey(story: Story) -> list[Fault]:
    with _lived(story, "") as (build, life):
        assert not life.problems, f"without a fault: {life.problems}, and it printed {life.stderr()!r}"
        return list({fault.key: fault for _, fault in faults_in(build.journal())}.values())


def run(story: Story, fault: Fault) -> Outcome:
    with _lived(story, fault.key) as (build, life):
        return Outcome(bool(build.journal().records["fault"]), life.problems)
