#!/bin/sh
# PostgreSQL is set up, loaded by several clients, stopped without warning and recovered.
set -eu
PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
if [ "$(id -u)" = 0 ]; then
	exec setpriv --reuid postgres --regid postgres --init-groups "$0"
fi
export PGDATA="$PWD/data" PGHOST=/tmp
initdb --auth trust --no-sync >/dev/null
pg_ctl --silent --log log --options '-k /tmp' start || cat log
pgbench --initialize --quiet 2>/dev/null
pgbench --client 4 --transactions 100 | grep 'actually processed'
pg_ctl --silent --mode immediate stop
pg_ctl --silent --log log --options '-k /tmp' start
psql --host 127.0.0.1 --tuples-only --command 'select count(*) from pgbench_history'
pg_ctl --silent stop
