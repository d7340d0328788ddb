"""Each flood meets a limit or ends its own process. The rest of the sandbox lives, and so does a neighbour."""
import os
import signal
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from containers import READY_THEN_WAIT, TIMEOUT, container_of, run, status_of, wait_until
from endurance.floods import (AMPLE, AMPLE_MEMORY, FLOODS, HOST_DESCRIPTORS, Sandbox, await_ending, small_sandbox,
                              survive)
from rig.bundle import Bundle
from rig.runtime import Result, Runtime


def anonymous_kib(pid: int) -> int:
    return int(status_of(pid)["RssAnon"].split()[0])


def descriptors_of(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


@pytest.fixture(scope="module")
def neighbour(glacis: Runtime) -> Iterator[Sandbox]:
    with small_sandbox() as sandbox:
        yield sandbox


@pytest.mark.parametrize("name", FLOODS)
def test_flood(name: str, neighbour: Sandbox) -> None:
    outcome = survive(name, neighbour)
    assert outcome.suits(FLOODS[name]), outcome


@pytest.mark.parametrize("name", [*(name for name in FLOODS if name.endswith(AMPLE)), "mappings", "locks"])
def test_a_guest_at_a_fixed_limit_can_be_saved_and_restored(glacis: Runtime, name: str) -> None:
    with small_sandbox(FLOODS[name], AMPLE_MEMORY) as sandbox, sandbox.flooding(name) as flood:
        assert await_ending(flood)[0] == FLOODS[name].ending
        container, folder = sandbox.container, sandbox.container.bundle.folder
        assert container.command("checkpoint", "--image-path", folder / "image") == Result(0, "", "")
        assert container.command("restore", "--bundle", folder, "--image-path", folder / "image") == Result(0, "", "")


def test_a_sentry_without_descriptors_still_answers(glacis: Runtime) -> None:
    with small_sandbox() as sandbox, sandbox.flooding("shared_mappings_of_many") as flood:
        assert await_ending(flood)[0] == "ENODATA"
        assert sandbox.container.exec("true").status != 0
        assert run(*sandbox.container.argv("kill", "--all"), "TERM").status == 0
        assert flood.wait(TIMEOUT) == 128 + signal.SIGTERM
        wait_until(lambda: sandbox.container.exec("true").status == 0)


def test_callers_from_outside_leave_the_sentry_some_descriptors(glacis: Runtime) -> None:
    with small_sandbox() as sandbox, sandbox.flooding("deaf_listener") as flood:
        assert await_ending(flood)[0] == "ENODATA"
        [sentry] = sandbox.container.pids("glacis-sentry")
        for _ in range(HOST_DESCRIPTORS):
            with socket.socket(socket.AF_UNIX) as caller:
                caller.connect(str(sandbox.container.bundle.volume / "deaf"))
        wait_until(lambda: descriptors_of(sentry) > HOST_DESCRIPTORS * 3 // 4)
        held = 0
        while held < descriptors_of(sentry):  # it may still be accepting
            held = descriptors_of(sentry)
            sandbox.assert_lives()
        assert held < HOST_DESCRIPTORS - 200


def test_the_host_gets_back_the_heap_of_a_flood(glacis: Runtime) -> None:
    with small_sandbox() as sandbox, sandbox.flooding("descriptors") as flood:
        [sentry] = sandbox.container.pids("glacis-sentry")
        await_ending(flood)
        # What is made now lies at the heap's top, and keeps malloc from just moving the break.
        with sandbox.flooding("nested_epoll") as latecomer:
            await_ending(latecomer)
            full = anonymous_kib(sentry)
            flood.kill()
            wait_until(lambda: anonymous_kib(sentry) < full / 2)


def test_guests_die_first_whatever_the_score(glacis: Runtime, make_bundle: Callable[..., Bundle]) -> None:
    bundle = make_bundle(*READY_THEN_WAIT)
    bundle.process["oomScoreAdj"] = 999
    with container_of(glacis, bundle) as container:
        container.start_detached()
        pids = (container.state()["pid"], *container.pids("glacis-sentry"), container.pids("glacis-stub")[-1])
        assert [int(Path(f"/proc/{pid}/oom_score_adj").read_text()) for pid in pids] == [0, 0, 1000]
