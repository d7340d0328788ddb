#!/bin/sh
# The tools that read /proc see the container's processes, and only those.
set -eu
sleep 100 3>held &
sleeper=$!
until [ "$(ps -o s=,comm= -p $sleeper)" = 'S sleep' ]; do :; done
ps -e -o user,tty,ni,args
pgrep -P $$ -c sleep
top -b -n 1 -p $sleeper >top.txt
awk '$NF == "sleep" { print $2, $3, $4, $8 }' top.txt
free | awk '/^Mem:/ { print ($2 > 0 && $2 >= $3) }'
vmstat | wc -l
uptime | grep -o 'load average'
pmap $sleeper | grep -o -m 1 'libc.so.6'
lsof -w -a -p $sleeper -d 3 -F tn | tail -n 2
