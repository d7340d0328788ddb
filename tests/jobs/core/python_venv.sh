#!/bin/sh
# A virtual environment with its own pip.
set -eu
python3 -m venv environment
environment/bin/python -c 'import sys; print(sys.prefix)'
environment/bin/pip list --disable-pip-version-check
