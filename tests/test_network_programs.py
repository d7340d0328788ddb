"""Real clients and servers across the sandbox's edge. They need the larger image, so --extended-jobs."""
import json
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from hashlib import sha1, sha256
from itertools import count
from pathlib import Path

import pytest

from containers import container_of
from rig import image as images
from rig.bundle import VOLUME, Bundle
from rig.network import CONTAINER_V4, CONTAINER_V6, WORLD_V4, Network, linked_networks
from rig.runtime import Result, Runtime

Shell = Callable[[Network, str], Bundle]

INDEX = f"http://{WORLD_V4}"


@pytest.fixture
def shell(request: pytest.FixtureRequest, glacis: Runtime, scratch: Path) -> Shell:
    """`shell(network, script)` gives a bundle that runs the script in its volume."""
    if not request.config.getoption("extended_jobs"):
        pytest.skip("needs --extended-jobs")
    serial = count()

    def make(network: Network, script: str) -> Bundle:
        bundle = Bundle(scratch / f"bundle{next(serial)}", images.EXTENDED.path(), ("sh", "-ec", script))
        bundle.process["cwd"] = VOLUME
        return network.admit(bundle)
    return make


@pytest.fixture
def networks(shell: Shell) -> Iterator[tuple[Network, Network]]:
    with linked_networks() as pair:
        yield pair


@pytest.fixture
def site(scratch: Path) -> Path:
    (scratch / "site").mkdir()
    return scratch / "site"


def serving_files(network: Network, site: Path) -> AbstractContextManager[object]:
    return network.serving(f"""
import os, socketserver
from http.server import SimpleHTTPRequestHandler
os.chdir("{site}")
SimpleHTTPRequestHandler.protocol_version = "HTTP/1.1"
server = socketserver.ThreadingTCPServer(("", 80), SimpleHTTPRequestHandler)
print("ready")
server.serve_forever()
""")


def publish_wheel(site: Path, name: str, source: str, *needs: str) -> None:
    wheel = site / name / f"{name}-1.0-py3-none-any.whl"
    wheel.parent.mkdir()
    requirements = "".join(f"Requires-Dist: {need}\n" for need in needs)
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{name}.py", source)
        archive.writestr(f"{name}-1.0.dist-info/METADATA",
                         f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requirements}")
        archive.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{name}-1.0.dist-info/RECORD", "")
    link = f"{wheel.name}#sha256={sha256(wheel.read_bytes()).hexdigest()}"
    (wheel.parent / "index.html").write_text(f'<!DOCTYPE html><a href="{link}">{wheel.name}</a>')


def publish_npm_package(site: Path, name: str, source: str, *needs: str) -> None:
    manifest = {"name": name, "version": "1.0.0", "dependencies": dict.fromkeys(needs, "1")}
    folder = site / f"{name}-source"
    folder.mkdir()
    (folder / "package.json").write_text(json.dumps(manifest))
    (folder / "index.js").write_text(source)
    tarball = site / f"{name}.tgz"
    with tarfile.open(tarball, "w:gz") as archive:
        archive.add(folder, "package")
    dist = {"tarball": f"{INDEX}/{tarball.name}", "shasum": sha1(tarball.read_bytes()).hexdigest()}
    (site / name).write_text(json.dumps(
        {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {**manifest, "dist": dist}}}))


def test_pip_installs_from_an_index(
        glacis: Runtime, shell: Shell, networks: tuple[Network, Network], site: Path) -> None:
    inside, world = networks
    publish_wheel(site, "filler", f"TEXT = '{'x' * 2_000_000}'")
    publish_wheel(site, "counter", "import filler; print(len(filler.TEXT))", "filler")
    with serving_files(world, site):
        assert glacis.run(shell(inside, f"""
pip install --quiet --root-user-action ignore --index-url {INDEX} --trusted-host {WORLD_V4} --target . counter
python3 -m counter
""")) == Result(0, "2000000\n", "")


def test_npm_installs_from_a_registry(
        glacis: Runtime, shell: Shell, networks: tuple[Network, Network], site: Path) -> None:
    inside, world = networks
    publish_npm_package(site, "filler", f"exports.text = '{'x' * 2_000_000}'")
    publish_npm_package(site, "counter", "console.log(require('filler').text.length)", "filler")
    with serving_files(world, site):
        assert glacis.run(shell(inside, f"""
echo '{{}}' >package.json
npm install --loglevel error --no-audit --no-update-notifier --registry {INDEX} counter >/dev/null
node node_modules/counter
""")) == Result(0, "2000000\n", "")


def test_postgresql_serves_the_world(
        glacis: Runtime, runc: Runtime, shell: Shell, networks: tuple[Network, Network]) -> None:
    inside, world = networks
    server = shell(inside, """
as_postgres="setpriv --reuid postgres --regid postgres --init-groups $(echo /usr/lib/postgresql/*/bin)"
export PGDATA=/tmp/data
$as_postgres/initdb --auth trust --no-sync >/dev/null
echo 'host all all samenet trust' >>$PGDATA/pg_hba.conf
$as_postgres/pg_ctl --silent --log log --options '-k /tmp -h *' start
echo ready
exec sleep 600
""")
    client = shell(world, f"""
export PGUSER=postgres PGHOST={CONTAINER_V4}
pgbench --initialize --quiet 2>/dev/null
pgbench --no-vacuum --client 4 --transactions 50 | grep -o 'processed.*'
psql --command 'copy pgbench_accounts to stdout' | wc -l
psql --no-align --tuples-only --command 'select inet_client_addr(), count(*) from pgbench_history'
psql --no-align --tuples-only --host {CONTAINER_V6} --command 'select inet_server_addr()'
""")
    with container_of(glacis, server) as container, container.start_attached():
        assert runc.run(client) == Result(0, f"processed: 200/200\n100000\n{WORLD_V4}|200\n{CONTAINER_V6}\n", "")
