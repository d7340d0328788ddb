"""What users do with a container engine: scripts over prelude.sh, and the words that each must print."""
from dataclasses import dataclass


@dataclass(frozen=True)
class Operation:
    script: str
    expected: str
    core: bool = False  # it runs in every test run
    needs_cgroup: bool = False
    under_podman: str | None = None  # what it prints with Podman 4.3 and either runtime, if that differs


OPERATIONS = {
    "streams": Operation("""
        echo in | run -i image sh -c 'cat; echo err >&2; exit 7' 2>err; echo $?; cat err
        """, "in 7 err", core=True),
    "large_streams": Operation("""
        seq 200000 | run -i image cat | cmp - <(seq 200000) && echo same
        """, "same"),
    "missing_program": Operation("status run image absent", "127", core=True),
    "not_executable": Operation("status run image /etc/passwd; status run image /etc", "126 126", core=True),
    "terminal": Operation("""
        on_terminal run $RUNTIME --rm -it image converse
        """, "6 /dev/pts/0 30 90 40 90 40 100 typed got typed", core=True),
    "init": Operation("""
        up --init image sh -c 'echo $PPID; exec await-signal'; quietly stop; show .State.ExitCode; $ENGINE logs $NAME
        """, "3 1 ready TERM"),
    "process": Operation("""
        run -u 55:66 --group-add 77 -e A=b -w /etc -h box image sh -c 'id -u; id -G; echo $A $PWD $$; cat /etc/hostname'
        """, "55 66 77 b /etc 1 box", core=True),
    "privileges": Operation("""
        run --cap-drop all --cap-add chown --security-opt no-new-privileges \\
            --ulimit nofile=99:100 --ulimit nproc=4096 image \\
            sh -c 'busybox grep -E "^(CapEff|NoNewPrivs|Seccomp):" /proc/self/status; ulimit -n'
        """, "CapEff: 0000000000000001 NoNewPrivs: 1 Seccomp: 2 99"),
    "read_only_root": Operation("""
        run --read-only --tmpfs /t:size=1m image sh -c \\
            'touch /a 2>&- || echo refused; seq 9 >/t/a && echo written; seq 999999 >/t/a 2>&- || echo full'
        """, "refused written full", core=True),
    "volumes": Operation("""
        mkdir d; echo folder >d/f; echo file >f
        run -v $PWD/d:/d -v $PWD/f:/f:ro -v $NAME:/v image sh -c \\
            'cat /d/f /f; echo named >/v/a; touch /d/a; touch /f 2>&- || echo refused'
        ls d; run -v $NAME:/v image cat /v/a
        """, "folder file refused a f named", core=True),
    "published_port": Operation("""
        up -p 127.0.0.1::80 image serve
        python3 -c "from urllib.request import urlopen; print(urlopen('http://$($ENGINE port $NAME 80)').read())"
        """, r"b'page\n'", core=True),
    "no_network": Operation("""
        up --network none image serve; inside busybox ls /sys/class/net/eth0 2>&- || echo none
        inside busybox wget -qO- http://127.0.0.1
        """, "none page"),
    "user_network": Operation("""
        quietly network create; up --network $NAME --network-alias web image serve 2>err
        run --network $NAME image sh -c "busybox wget -qO- http://web; busybox wget -qO- http://$NAME"
        """, "page page", core=True),
    "shared_network": Operation("""
        up image serve; run --network container:$NAME image busybox wget -qO- http://127.0.0.1
        """, "page"),
    "network_added_later": Operation("""
        quietly network create; $ENGINE network create $NAME-2 >/dev/null; up --network $NAME image serve 2>err
        $ENGINE network connect $NAME-2 $NAME 2>err; inside busybox ip -4 -o address | wc -l
        run --network $NAME-2 image busybox wget -qO- http://$NAME 2>err
        """, "3 page"),
    "host_settings": Operation("""
        run --network host --uts host image uname -n | cmp - <(uname -n) && echo same
        run --add-host peer:192.0.2.7 --shm-size 1m --sysctl net.core.somaxconn=77 image sh -c \\
            'busybox grep peer /etc/hosts; cat /proc/sys/net/core/somaxconn; busybox stat -fc %b /dev/shm'
        """, "same 192.0.2.7 peer 77 256"),
    "added_capability": Operation("""
        run --cap-add sys_admin --security-opt apparmor=unconfined image sh -c \\
            'mkdir /a; busybox mount -t tmpfs none /a && busybox stat -fc %T /a'
        """, "tmpfs"),
    "out_of_memory": Operation("""
        status keep -m 32m --memory-swap 32m image bash -c 'a=$(seq 99999999)'; show .State.OOMKilled
        """, "137 true", core=True, needs_cgroup=True, under_podman="137 false"),
    "cpus": Operation("""
        up --cpus 0.5 image await-signal
        inside sh -c 'cd /sys/fs/cgroup; cat cpu.max 2>&- || cat cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us'
        """, "50000 100000", needs_cgroup=True),
    "pids_limit": Operation("""
        run --pids-limit 9 image sh -c 'for i in 1 2 3 4 5 6 7 8 9; do sleep 9 & echo $i; done' 2>err; echo $?
        """, "1 2 3 4 5 6 7 8 2", needs_cgroup=True),
    "health_check": Operation("""
        up --health-cmd 'test -e /well' --health-interval 1s --health-retries 1 image await-signal 2>err
        # Podman leaves the timing to systemd, and Docker has no such command.
        check() { await "$ENGINE healthcheck run $NAME; show .State.Health.Status | grep -x $1"; }
        check unhealthy; inside touch /well; check healthy; show .State.Health.Status
        """, "healthy"),
    "restart_policy": Operation("""
        keep -d --restart on-failure:2 image sh -c 'echo ready; exit 5' >/dev/null; await_ready 3
        await 'show .State.Status | grep exited'; show .RestartCount; show .State.ExitCode
        """, "2 5"),
    "exec": Operation("""
        up -e A=b image await-signal
        echo in | $ENGINE exec -i -u 9 -e C=d -w /etc $NAME sh -c 'cat; id -u; echo $A $C $PWD; exit 5'; echo $?
        $ENGINE exec -d $NAME touch /detached >/dev/null; await 'inside test -e /detached'
        status inside absent; status inside /etc/passwd
        """, "in 9 b d /etc 5 126 126", core=True, under_podman="in 9 b d /etc 5 127 126"),
    "exec_terminal": Operation("""
        up image await-signal; on_terminal exec -it $NAME converse
        """, "6 /dev/pts/0 30 90 40 90 40 100 typed got typed"),
    "attach": Operation("""
        up -i image sh -c 'echo ready; read line; echo got $line; exit 8'
        { echo typed; await 'test -e ended'; } | { $ENGINE attach $NAME; echo $?; touch ended; }
        """, "got typed 8", under_podman="got typed 0"),
    "logs": Operation("""
        status keep image sh -c 'echo out; echo err >&2'; $ENGINE logs $NAME 2>err; echo and; cat err
        """, "0 out and err"),
    "stop_and_restart": Operation("""
        up image await-signal; quietly restart; await_ready 2; quietly stop; show .State.ExitCode; $ENGINE logs $NAME
        """, "3 ready TERM ready TERM", core=True),
    "stop_by_force": Operation("""
        up image sh -c 'echo ready; exec sleep 600'; quietly stop -t 1 2>err; show .State.ExitCode
        """, "137"),
    "kill": Operation("""
        up image await-signal; quietly kill -s USR1; $ENGINE wait $NAME; $ENGINE logs $NAME
        """, "4 ready USR1"),
    "pause": Operation("""
        mkdir d; up -v $PWD/d:/d image sh -c 'echo ready; until [ -e /d/go ]; do sleep 0.05; done; exit 9'
        quietly pause; touch d/go; sleep 0.5; show .State.Status; quietly unpause; $ENGINE wait $NAME
        """, "paused 9", needs_cgroup=True),
    "top": Operation("""
        up image await-signal; $ENGINE exec -d $NAME sleep 700 >/dev/null
        await "[ \\$($ENGINE top $NAME | grep -c sleep) = 2 ]"
        $ENGINE top $NAME -o pid,args | sed -E '1d; s/^[0-9]+ +//' | sort
        """, "/bin/sh /usr/bin/await-signal sleep 600 sleep 700", core=True),
    "stats_and_update": Operation("""
        up -m 128m --memory-swap 128m image bash -c 'a=$(seq 2000000); await-signal; :'
        quietly update -m 96m --memory-swap 96m
        $ENGINE stats --no-stream --format '{{.MemUsage}}' $NAME | awk '{print ($1 + 0 > 14 && $1 ~ /Mi?B/), $3}'
        inside sh -c 'cd /sys/fs/cgroup; cat memory.max 2>&- || cat memory/memory.limit_in_bytes'
        """, "1 96MiB 100663296", core=True, needs_cgroup=True, under_podman="1 134.2MB 100663296"),
    "copy": Operation("""
        up image sh -c 'echo out >/out; exec await-signal'
        for text in in again; do echo $text >in; $ENGINE cp in $NAME:/usr/in; inside cat /usr/in; done
        $ENGINE cp $NAME:/out copy; cat copy
        """, "in again out", core=True),
    "copy_while_stopped": Operation("""
        echo in >in; $ENGINE create $RUNTIME --name $NAME image sh -c 'cat /usr/in >/out' >/dev/null
        $ENGINE cp in $NAME:/usr/in; $ENGINE start --attach $NAME; $ENGINE cp $NAME:/out copy; cat copy
        """, "in"),
    "diff_and_commit": Operation("""
        keep image sh -c 'echo new >/new; busybox rm /usr/bin/seq'; $ENGINE diff $NAME | grep /[nu] | sort
        run $($ENGINE commit $NAME 2>err) sh -c 'cat /new; test -e /usr/bin/seq || echo gone'
        """, "A /new C /usr C /usr/bin D /usr/bin/seq new gone", core=True),
    "build": Operation("""
        printf '%s\\n' 'FROM image' 'RUN mkdir /a && busybox chown 9 /a' 'USER 9' 'RUN id -u >/a/b' >Dockerfile
        run $(DOCKER_BUILDKIT=0 $ENGINE build -q .) cat /a/b
        """, "9", core=True),
    "remove_by_force": Operation("""
        up image await-signal; quietly rm --force; $ENGINE ps --all --quiet --filter name=$NAME | wc -l
        """, "0"),
}
