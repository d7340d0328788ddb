# shellcheck shell=bash
# What operations.py's scripts build on. $ENGINE is the client, $RUNTIME its flag that chooses the runtime, and $NAME
# a name for the container. Each script runs in an empty folder.
trap '$ENGINE kill "$NAME" &>/dev/null; $ENGINE rm --force "$NAME" &>/dev/null' EXIT

await() {
	until eval "$1" &>/dev/null; do sleep 0.1; done
}

run() {
	$ENGINE run "$RUNTIME" --rm "$@"
}

# As `run`, but the container has the name, and stays.
keep() {
	$ENGINE run "$RUNTIME" --name "$NAME" "$@"
}

# Returns once the container has printed "ready" this many times.
await_ready() {
	await "[ \$($ENGINE logs $NAME | grep -c ready) = $1 ]"
}

up() {
	keep --detach "$@" >/dev/null && await_ready 1
}

# Applies a command of the client to the container, without the name that it prints.
quietly() {
	$ENGINE "$@" "$NAME" >/dev/null
}

inside() {
	$ENGINE exec "$NAME" "$@"
}

show() {
	$ENGINE inspect --format "{{$1}}" "$NAME"
}

# Prints the exit status of a command, without its output.
status() {
	"$@" &>output
	echo $?
}

# Runs a client on a terminal, resizes that and types a line. Prints the exit status and the screen.
on_terminal() {
	{
		await 'grep "30 90" screen'
		# stty makes a change for each word, and Podman can lose the second of two that follow at once.
		stty --file "$(cat terminal)" rows 40
		await 'grep "40 90" screen'
		stty --file "$(cat terminal)" cols 100
		await 'grep "40 100" screen'
		echo typed
		await 'test -e ended'
	} | SHELL=/bin/sh script -qc "tty >terminal; stty rows 30 cols 90; $ENGINE $*; echo \$? >ended" /dev/null >screen
	cat ended screen
}
