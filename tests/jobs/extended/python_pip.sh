#!/bin/sh
# pip builds a package from source, installs it in the system, and removes it.
set -eu
export PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore
cp -r /srv/greeter .
pip install --quiet --no-index --no-build-isolation ./greeter
greet
pip uninstall --quiet --yes greeter
test ! -e /usr/local/bin/greet
