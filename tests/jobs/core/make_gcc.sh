#!/bin/sh
# A parallel build of a shared library and of dynamic, fixed-address and static programs, which then run.
set -eu
cp /srv/programs/* .
make -s -j2
for program in tour tour-fixed tour-static; do
	"./$program"
done
make -q
