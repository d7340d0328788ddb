#!/bin/sh
# The file tools, on a volume, on tmpfs and in the root.
set -eu
for place in "$PWD" /tmp /root; do
	mkdir -p "$place/work/tree/deep"
	cd "$place/work"
	seq 50000 >tree/numbers
	ln tree/numbers tree/hard
	ln -s ../numbers tree/deep/soft
	mkfifo tree/fifo
	truncate -s 10M tree/sparse
	dd if=tree/numbers of=tree/sparse bs=4k seek=100 conv=notrunc,fsync status=none
	chown 12:34 tree/sparse
	chmod 2750 tree/deep
	find tree -exec touch -h -d '2001-02-03 04:05:06.789' {} +
	cp -a tree copy
	mv copy /dev/shm/moved
	tar --format=posix -C /dev/shm -czf archive.tgz moved
	tar -xf archive.tgz
	find moved ! -type d -printf '%p %M %n %U:%G %s %t %l\n' | sort
	sort -S 64k -T . -r moved/numbers | split -n r/3 --filter=cksum | sort
	sha256sum moved/sparse
	realpath moved/deep/soft
	rmdir moved || true
	df . | wc -l
	rm -r /dev/shm/moved "$place/work"
done
