#!/bin/sh
# Dynamic and static programs on musl, whose syscall sites differ from glibc's.
set -eu
musl-gcc -O2 -o dynamic /srv/programs/*.c
musl-gcc -O2 -static -o static /srv/programs/*.c
./dynamic
./static
