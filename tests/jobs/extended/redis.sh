#!/bin/sh
# Redis serves many clients, saves from a forked child, and loads what it saved.
set -eu
start() {
	redis-server --save '' >log &
	until [ "$(redis-cli ping 2>&1)" = PONG ]; do
		kill -0 $!
		sleep 0.05
	done
}
start
redis-benchmark -q -c 20 -n 10000 incr visits >/dev/null
redis-cli bgsave
until redis-cli info persistence | grep -q rdb_bgsave_in_progress:0; do sleep 0.05; done
redis-cli shutdown nosave
wait
start
redis-cli get visits
redis-cli shutdown nosave
