"""Real clients and servers across the sandbox's edge. They need the larger image, so --extended-jobs."""
import json
import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from hashlib import sha1, sha256
from itertools import count
from pathlib import Path

import pytest

from containers import container_of, run
from rig import image as images
from rig.bundle import VOLUME, Bundle
from rig.network import CONTAINER_V4, CONTAINER_V6, WORLD_V4, WORLD_V6, Network, linked_networks
from rig.runtime import Result, Runtime

Shell = Callable[[Network, str], Bundle]
Client = Callable[[str], Result]

HOST = "packages.test"
INDEX = f"https://{HOST}"

# Serves its folder over HTTP and HTTPS, and resolves every name to itself.
WEB_SERVER = f"""
import socket, socketserver, ssl, struct, threading
from http.server import SimpleHTTPRequestHandler

class Files(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

plain, secure = (socketserver.ThreadingTCPServer(("", port), Files) for port in (80, 443))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("certificate.pem", "key.pem")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
for server in plain, secure:
    threading.Thread(target=server.serve_forever).start()

resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.bind(("", 53))
answer = struct.pack("!HHHIH", 0xc00c, 1, 1, 60, 4) + socket.inet_aton("{WORLD_V4}")
print("ready")
while True:
    query, peer = resolver.recvfrom(512)
    question = query[12:query.index(0, 12) + 5]
    count = question[-3] == 1
    resolver.sendto(query[:2] + struct.pack("!5H", 0x8180, 1, count, 0, 0) + question + answer * count, peer)
"""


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


@pytest.fixture(params=[(), (f"--allow={HOST}",)], ids=["open", "allowed by name"])
def client(request: pytest.FixtureRequest, glacis: Runtime, shell: Shell, networks: tuple[Network, Network],
           site: Path) -> Iterator[Client]:
    """Runs a script in a sandbox for which the world serves `site` as HOST. Its certificate is in /srv."""
    inside, world = networks
    made = run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={HOST}",
               "-addext", f"subjectAltName=DNS:{HOST}", "-keyout", "key.pem", "-out", "certificate.pem", cwd=site)
    assert made.status == 0, made
    (site / "resolv.conf").write_text(f"nameserver {WORLD_V4}\n")

    def run_script(script: str) -> Result:
        bundle = shell(inside, script)
        bundle.bind("/srv", site)
        bundle.bind("/etc/resolv.conf", site / "resolv.conf")
        return glacis.with_options(*request.param).run(bundle)

    with world.serving(f"import os; os.chdir('{site}')" + WEB_SERVER):
        yield run_script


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


def test_curl_downloads_over_http_and_https(client: Client, site: Path) -> None:
    (site / "noise").write_bytes(os.urandom(4 << 20))
    assert client(f"""
curl --silent --show-error --cacert /srv/certificate.pem -o plain http://{HOST}/noise -o secure {INDEX}/noise
cmp plain /srv/noise; cmp secure /srv/noise
""") == Result(0, "", "")


def test_git_clones_over_http_and_https(client: Client, site: Path) -> None:
    assert run("sh", "-ec", """
git init -q project; cd project; seq 200000 >numbers; git add numbers
git -c user.name=a -c user.email=a@example.org commit -qm numbers; git update-server-info
""", cwd=site).status == 0
    assert client(f"""
for scheme in http https; do
    git -c http.sslCAInfo=/srv/certificate.pem clone -q $scheme://{HOST}/project/.git $scheme
    tail -1 $scheme/numbers
done
""") == Result(0, "200000\n" * 2, "")


def test_pip_installs_from_an_index(client: Client, site: Path) -> None:
    publish_wheel(site, "filler", f"TEXT = '{'x' * 2_000_000}'")
    publish_wheel(site, "counter", "import filler; print(len(filler.TEXT))", "filler")
    assert client(f"""
pip install --quiet --root-user-action ignore --index-url {INDEX} --cert /srv/certificate.pem --target . counter
python3 -m counter
""") == Result(0, "2000000\n", "")


def test_npm_installs_from_a_registry(client: Client, site: Path) -> None:
    publish_npm_package(site, "filler", f"exports.text = '{'x' * 2_000_000}'")
    publish_npm_package(site, "counter", "console.log(require('filler').text.length)", "filler")
    assert client(f"""
echo '{{}}' >package.json
export npm_config_cafile=/srv/certificate.pem
npm install --loglevel error --no-audit --no-update-notifier --registry {INDEX} counter >/dev/null
node node_modules/counter
""") == Result(0, "2000000\n", "")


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


def test_nginx_serves_the_world(glacis: Runtime, runc: Runtime, shell: Shell, networks: tuple[Network, Network],
                                site: Path) -> None:
    inside, world = networks
    (site / "noise").write_bytes(os.urandom(4 << 20))
    (site / "nginx.conf").write_text("""
pid /tmp/pid; error_log stderr; user root; worker_processes 2; events {}
http {
    access_log off; sendfile on; tcp_nopush on;
    client_body_temp_path /tmp/body; proxy_temp_path /tmp/proxy; fastcgi_temp_path /tmp/fastcgi;
    uwsgi_temp_path /tmp/uwsgi; scgi_temp_path /tmp/scgi;
    server {
        listen 80 reuseport deferred; listen [::]:80; root /srv;
        location /ends { return 200 "$remote_addr $server_addr\\n"; }
        location /proxied/ { proxy_pass http://127.0.0.1/; }
    }
}
""")
    server = shell(inside, "nginx -e stderr -c /srv/nginx.conf; echo ready; exec sleep 600")
    client = shell(world, f"""
for path in noise proxied/noise; do curl --silent --show-error http://{CONTAINER_V4}/$path | cmp - /srv/noise; done
curl --silent --show-error --parallel 'http://{CONTAINER_V4}/ends?[1-200]' 2>/dev/null | uniq -c | xargs
curl --silent --show-error 'http://[{CONTAINER_V6}]/ends'
""")
    for bundle in server, client:
        bundle.bind("/srv", site)
    with container_of(glacis, server) as container, container.start_attached():
        assert runc.run(client) == Result(0, f"200 {WORLD_V4} {CONTAINER_V4}\n{WORLD_V6} {CONTAINER_V6}\n", "")


def test_redis_serves_the_world(
        glacis: Runtime, runc: Runtime, shell: Shell, networks: tuple[Network, Network]) -> None:
    inside, world = networks
    server = shell(inside, """
redis-server --protected-mode no --save '' >log &
until redis-cli ping >/dev/null 2>&1; do sleep 0.05; done
echo ready
wait
""")
    client = shell(world, f"""
redis-benchmark -h {CONTAINER_V4} -c 50 -n 2000 incr hits >/dev/null
redis-cli -h {CONTAINER_V6} get hits
seq 500000 >numbers
redis-cli -h {CONTAINER_V4} -x set numbers <numbers
redis-cli -h {CONTAINER_V4} get numbers | head -n -1 | cmp - numbers
redis-cli -h {CONTAINER_V4} client info | grep -o 'addr=[0-9.]*'
""")
    with container_of(glacis, server) as container, container.start_attached():
        assert runc.run(client) == Result(0, f"2000\nOK\naddr={WORLD_V4}\naddr={CONTAINER_V4}\n", "")
