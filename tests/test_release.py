"""Each way of installing glacis works in a new Debian root. The tests run in order, and share one checkout."""
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from engines.engine import start_docker
from manual import script_under
from rig import PROJECT
from rig import image as images
from rig.machine import boot, obstacle
from rig.new_root import BARE_13, NewRoot
from rig.runtime import Result, scratch_folder

pytestmark = pytest.mark.long

CHECKOUT = "srv/glacis"
INSTALLED = {"bin/glacis", "share/man/man1/glacis.1", "share/bash-completion/completions/glacis",
             "share/zsh/site-functions/_glacis"}
# The Sentry hires a worker for each sync that it waits for, and each of those draws randomness.
BUSY_WORKERS = """
import concurrent.futures, os
def work(number):
    fd = os.open(f"/out/{number}", os.O_WRONLY | os.O_CREAT)
    for _ in range(100):
        os.write(fd, os.urandom(8))
        os.fsync(fd)
print(len(list(concurrent.futures.ThreadPoolExecutor(96).map(work, range(96)))))
"""


@pytest.fixture(scope="module")
def folder() -> Iterator[Path]:
    if "GLACIS_INNER_TESTS" not in os.environ:
        pytest.skip("tools/test-release runs these")
    if reason := obstacle():
        pytest.skip(reason)
    with scratch_folder() as folder:
        yield folder


def install_from_git(root: NewRoot) -> None:
    subprocess.run(["git", "clone", "--quiet", "--bare", PROJECT.as_uri(), root.path / "srv/glacis.git"], check=True)
    commands = script_under("docs/install.md", "From a git URL").replace("URL", "file:///srv/glacis.git")
    root.shell(f"cd /srv\n{commands} 2>&1 | tee /srv/log\ntest ! -e build/tests")
    assert "warning" not in (root.path / "srv/log").read_text().lower()


@pytest.fixture(scope="module")
def from_git(folder: Path) -> NewRoot:
    """A root in which glacis has been installed and packed. The checkout is then moved out, into `folder`."""
    root = NewRoot.make(folder / "from-git")
    install_from_git(root)
    root.shell(f"cd /{CHECKOUT}\ntools/deb")
    (root.path / CHECKOUT).rename(folder / "checkout")
    return root


def assert_works(root: NewRoot, program: str) -> None:
    """`glacis do` does, with nothing more installed, and so does Docker."""
    root.shell(script_under("docs/install.md", "Afterwards") + """
        release=$(glacis do -- uname -r | tee /srv/release)
        test "$release" != "$(uname -r)"
        test "$(setpriv --reuid=1000 --regid=1000 --clear-groups glacis do --memory none -- uname -r)" = "$release"
        apt-get install -qq docker.io iproute2 >/dev/null
        mkdir -p /etc/docker && echo '{"labels": ["kept=yes"]}' >/etc/docker/daemon.json
        glacis install docker""")
    assert json.loads((root.path / "etc/docker/daemon.json").read_text())["runtimes"] == {"glacis": {"path": program}}
    with boot(root=root) as machine:
        docker = start_docker(machine, "runc", images.BASE.path())
        assert docker.run("docker info -f '{{.Labels}}'; docker run --rm --runtime=glacis image uname -r") == Result(
            0, "[kept=yes] " + (root.path / "srv/release").read_text().strip(), "")


def test_the_install_from_a_git_url(from_git: NewRoot) -> None:
    prefix = from_git.path / "usr/local"
    assert {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()} == INSTALLED
    assert_works(from_git, "/usr/local/bin/glacis")


def test_the_package(from_git: NewRoot, folder: Path) -> None:
    root = NewRoot.make(folder / "from-package")
    (package,) = folder.glob("checkout/build/glacis_*.deb")
    os.link(package, root.path / "srv" / package.name)
    root.shell("apt-get update -qq && apt-get install /srv/glacis_*.deb && test -z \"$(dpkg --verify glacis)\"")
    for name in ("man/man1/glacis.1.gz", "bash-completion/completions/glacis", "zsh/vendor-completions/_glacis"):
        assert (root.path / "usr/share" / name).is_file()
    assert_works(root, "/usr/bin/glacis")


def test_the_two_commands_of_the_readme(from_git: NewRoot, folder: Path) -> None:
    """A header or a library that they failed to install would have ninja compile again, and fail."""
    root = NewRoot.make(folder / "from-readme")
    subprocess.run(["cp", "--archive", folder / "checkout", root.path / CHECKOUT], check=True)
    root.shell(f"cd /{CHECKOUT}\ntools/try | tee /srv/log\ntools/test {os.environ['GLACIS_INNER_TESTS']}")
    assert "6 * 7 = 42" in (root.path / "srv/log").read_text()


def test_the_filters_suit_a_newer_libc(folder: Path) -> None:
    root = NewRoot.make(folder / "debian-13", BARE_13)
    install_from_git(root)
    (root.path / "mnt/work.py").write_text(BUSY_WORKERS)
    root.shell("cd /mnt; glacis do --allow 127.0.0.1:9 --volume /mnt:/out -- python3 work.py >/srv/said")
    assert (root.path / "srv/said").read_text() == "96\n"
