#!/bin/sh
# The Node jobs again under Node 22, whose libuv tries io_uring first.
set -eu
PATH=/usr/local/conda/bin:$PATH
node --version | grep '^v22' || exit 77
node /srv/core/node_workers.js
node /srv/core/node_children.js
node /srv/extended/node_http.js
