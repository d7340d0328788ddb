#!/bin/sh
# strace follows a child, and gdb stops in a program and steps through a syscall that has been made often.
set -eu
strace -f -qq -e trace=chdir -e signal=none -o trace sh -c '(cd /usr); true'
sed 's/^[0-9]* *//' trace
cat >loop.c <<'END'
#include <unistd.h>
void warmed_up(void) {}
int main(void)
{
	for (int i = 0; i < 5000; i++)
		getppid();
	warmed_up();
	return getppid() > 0 ? 7 : 1;
}
END
gcc -g -o loop loop.c
gdb -q -batch -ex 'break warmed_up' -ex run -ex backtrace -ex 'break getppid' -ex continue -ex 'stepi 2' \
	-ex backtrace -ex continue ./loop 2>&1 | grep -oE 'in main \(\) at loop.c:[0-9]+|exited with code 07'
