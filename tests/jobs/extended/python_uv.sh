#!/bin/sh
# uv makes an environment and links a wheel into it from its cache.
set -eu
PATH=$PATH:/usr/local/conda/bin
command -v uv || exit 77
export UV_OFFLINE=1 UV_CACHE_DIR="$PWD/cache"
cp -r /srv/greeter .
pip wheel --quiet --no-index --no-build-isolation ./greeter
uv --quiet venv --python /usr/bin/python3
uv --quiet pip install greeter-*.whl
.venv/bin/greet
