#!/bin/bash
# Pipelines, redirections, process substitution, background jobs and traps.
set -u
seq 100000 | sed 's/.*\(..\)/\1/' | sort | uniq -c | sort -nr | awk 'NR <= 3 { print $1, $2 }'
for number in {1..50}; do echo "$number" | rev | cut -c 1; done | sort -u | paste -s
yes | head -n 2
echo "statuses: ${PIPESTATUS[*]}"
diff <(seq 3) <(seq 2 4)

{ echo one; echo two >&2; echo three; } >log 2>&1
cat log /dev/stdin <<<four

mkfifo fifo
echo 'through a FIFO' >fifo &
cat fifo

(exit 7) &
wait $!
echo "waited: $?"

coproc COPIER { cat; }
echo echoed >&"${COPIER[1]}"
read -r line <&"${COPIER[0]}"
echo "$line"

trap 'echo trapped' USR1
kill -USR1 $$
timeout 0.05 sleep 100
echo "timeout: $?"
