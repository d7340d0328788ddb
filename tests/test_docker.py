"""Docker's operations, on a daemon of the test's own. They are skipped where dockerd is not installed."""
import json
import os
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest

from containers import TIMEOUT, public_copy, run, wait_until
from rig import cgroup
from rig.runtime import Result, Runtime, scratch_folder

PROGRAMS = "sh dash bash cat echo id mkdir seq sleep stty touch true tty"
LIBRARIES = "ld-linux-x86-64.so.2 libc.so.6 libselinux.so.1 libpcre2-8.so.0* libtinfo.so.6*"

# The daemon must change neither the host's folders nor its kernel's settings.
ISOLATE = """
mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /opt && ip link set lo up || exit
for folder in /proc/sys/kernel /proc/sys/vm /proc/sys/fs; do mount --bind -o ro $folder $folder || exit; done
"$@" &
wait
"""

# `up` starts the container $NAME in the background, and returns once it has printed a line.
PRELUDE = """
trap 'docker rm -f $NAME >/dev/null 2>&1' EXIT
R="docker run --rm --name $NAME"
up() {
    script=$1; shift
    docker run -d --name $NAME "$@" image sh -c "$script" >/dev/null
    until docker logs $NAME | grep -q .; do sleep 0.05; done
}
WAIT='trap "echo TERM; exit 3" TERM; trap "echo USR1; exit 4" USR1; echo ready; while :; do sleep 600 & wait; done'
show() { docker inspect -f "$1" $NAME; }
"""

OPERATIONS = {
    "streams": ("echo in | $R -i image sh -c 'cat; echo err >&2; exit 7' 2>err; echo $?; cat err", "in 7 err"),
    "failures": ("$R image absent 2>err; echo $?; $R image /etc/passwd 2>err; echo $?", "127 126"),
    "process": ("$R -u 55:66 -e A=b -w /new image sh -c 'id -u; id -g; echo $A $PWD $HOME'", "55 66 b /new /"),
    "terminal": ("script -qec \"stty rows 30 cols 90; $R -t image sh -c 'tty; until [ \\\"\\$(stty size)\\\" = "
                 "\\\"30 90\\\" ]; do sleep 0.05; done'\" /dev/null", "/dev/pts/0"),
    "mounts": ("mkdir d; echo folder >d/f; echo file >f; $R --read-only --tmpfs /t -v $PWD/d:/d -v $PWD/f:/f:ro "
               "-v $NAME:/v image sh -c 'cat /d/f /f; touch /t/a /v/a /d/a; touch /a /f 2>&- || echo refused'; ls d",
               "folder file refused a f"),
    "memory": ("docker run --name $NAME -m 32m image bash -c 'a=$(seq 99999999)'; echo $?; show {{.State.OOMKilled}}",
               "137 true"),
    "pids": ("$R --pids-limit 3 --cpus 0.5 image sh -c 'for i in 1 2 3; do sleep 9 & echo $i; done' 2>err", "1 2"),
    "exec": ("up \"$WAIT\"; echo in | docker exec -i -u 9 $NAME sh -c 'cat; id -u; exit 5'; echo $?; "
             "docker exec -t $NAME tty; docker exec $NAME absent >err; echo $?", "in 9 5 /dev/pts/0 126"),
    "stop": ("up \"$WAIT\"; docker restart $NAME >out; until [ $(docker logs $NAME | wc -l) = 3 ]; do sleep 0.05; done;"
             "docker kill -s USR1 $NAME >out; docker wait $NAME; docker logs $NAME", "4 ready TERM ready USR1"),
    "pause": ("up \"$WAIT\"; docker pause $NAME >out; show {{.State.Status}}; docker unpause $NAME >out; "
              "docker kill $NAME >out; docker wait $NAME", "paused 137"),
    "update": ("up \"$WAIT\"; docker update -m 64m --memory-swap 64m $NAME >out; "
               "docker stats --no-stream --format {{.MemUsage}} $NAME | cut -d/ -f2", "64MiB"),
    "files": ("up \"echo out >/out; $WAIT\"; echo in >in; docker cp in $NAME:/in; docker exec $NAME cat /in; "
              "docker cp $NAME:/out copy; cat copy; docker diff $NAME | sort; "
              "docker run --rm $(docker commit $NAME) cat /out", "in out A /in A /out out"),
    # Newer clients warn that the classic builder is deprecated. A failed build still fails the run.
    "build": ("printf 'FROM image\\nRUN mkdir /a && echo built >/a/b' >Dockerfile; "
              "$R $(DOCKER_BUILDKIT=0 docker build -q . 2>/dev/null) cat /a/b", "built"),
    "health": ("up \"$WAIT\" --health-cmd true --health-interval 100ms; "
               "until [ $(show {{.State.Health.Status}}) = healthy ]; do sleep 0.05; done; echo healthy", "healthy"),
}


@pytest.fixture(scope="module")
def docker(glacis: Runtime, image: Path) -> Iterator[dict[str, str]]:
    """The environment for a client of a daemon whose default runtime is glacis."""
    if not shutil.which("dockerd"):
        pytest.skip("dockerd is not installed")
    with scratch_folder() as folder, cgroup.capped(folder.name, 4 << 30, 4096) as capped:
        environment = dict(os.environ, DOCKER_HOST=f"unix://{folder}/socket", DOCKER_CONFIG=str(folder))
        (folder / "daemon.json").write_text(json.dumps({
            "runtimes": {"glacis": {"path": str(public_copy(glacis, folder))}}, "default-runtime": "glacis",
            "hosts": [environment["DOCKER_HOST"]], "data-root": f"{folder}/data", "iptables": False,
            "deprecated-key-path": f"{folder}/key.json",
            "cgroup-parent": ".", "exec-opts": ["native.cgroupdriver=cgroupfs"]}))
        argv = [*capped, "unshare", "--mount", "--net", "--pid", "--kill-child", "--mount-proc",
                "sh", "-c", ISOLATE, "sh", "dockerd", "--config-file", f"{folder}/daemon.json"]
        with (folder / "log").open("w") as log, subprocess.Popen(argv, stdout=log, stderr=log) as daemon:
            try:
                wait_until(lambda: run("docker", "version", env=environment).status == 0)
                files = " ".join([*(f"usr/bin/{name}" for name in PROGRAMS.split()),
                                  "bin lib lib64 usr/lib64 etc/passwd",
                                  *(f"usr/lib/x86_64-linux-gnu/{name}" for name in LIBRARIES.split())])
                subprocess.run(f"tar -c {files} | docker import - image", shell=True, check=True, cwd=image,
                               env=environment, capture_output=True, timeout=TIMEOUT)
                yield environment
            finally:
                daemon.kill()


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(docker: dict[str, str], scratch: Path, name: str) -> None:
    script, expected = OPERATIONS[name]
    result = run("sh", "-c", PRELUDE + script, cwd=scratch, env=docker | {"NAME": f"test-{uuid.uuid4().hex[:12]}"})
    assert Result(0, " ".join(result.stdout.split()), result.stderr) == Result(0, expected, "")
