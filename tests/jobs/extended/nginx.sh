#!/bin/sh
# nginx, as Debian configures it, serves a large file before and after a reload, and then quits.
set -eu
seq 500000 >/var/www/html/numbers
nginx -g 'daemon off;' &
until curl --silent --output /dev/null http://localhost/; do
	kill -0 $!
	sleep 0.05
done
curl --silent http://localhost/numbers | cksum
nginx -s reload 2>/dev/null
curl --silent --range 0-5 http://127.0.0.1/numbers
curl --silent --output /dev/null --write-out '%{http_code}\n' 'http://[::1]/missing'
kill -QUIT $!
wait $!
grep -E 'alert|emerg|crit' /var/log/nginx/error.log || echo 'no alerts'
