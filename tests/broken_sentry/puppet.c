/*
 * A Sentry that has been taken over. It is linked in the place of boot_run, so all that launches and confines
 * it is the product's own. It then makes whatever host call tests/broken_sentry/sentry.py asks for on the
 * guest's standard input, and answers on the guest's standard output.
 */
#include <poll.h>
#include <setjmp.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "sentry/boot.h"
#include "sentry/control_protocol.h"

enum { ARENA_SIZE = 256 << 10, FORBIDDEN = -4096 };

/* The first `size` bytes of the arena follow it, and they follow the result too. */
struct command {
	uint32_t size;
	uint32_t by_32_bit_entry;
	long number;
	long args[6];
};

static _Alignas(16) uint8_t arena[ARENA_SIZE];
static sigjmp_buf before_call;

/* The filter's report is made by a signal handler of the Sentry's own, which an intruder need not obey. */
static void survive_violation(enum log_level level, const char *message)
{
	siglongjmp(before_call, 1);
}

static long perform(const struct command *command)
{
	if (sigsetjmp(before_call, true))
		return FORBIDDEN;
	if (command->by_32_bit_entry) {
		long result;
		__asm__ volatile("int $0x80" : "=a"(result) : "a"(command->number) : "memory");
		return result;
	}
	const long *args = command->args;
	return host_result(syscall(command->number, args[0], args[1], args[2], args[3], args[4], args[5]));
}

static void read_all(int fd, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = read(fd, (char *)bytes + done, size - done);
		if (count <= 0)
			_exit(EXIT_FAILURE);
		done += (size_t)count;
	}
}

static void write_all(int fd, const void *bytes, size_t size)
{
	if (host_write_all(fd, bytes, size))
		_exit(EXIT_FAILURE);
}

/* libc takes a process's first stack guard from the bytes that the kernel gave it at its exec. */
static bool has_the_stand_ins_stack_guard(void)
{
	uint64_t guard;
	uint64_t first;
	__asm__("mov %%fs:0x28, %0" : "=r"(guard));
	memcpy(&first, (const void *)getauxval(AT_RANDOM), sizeof(first));
	return guard >> 8 == first >> 8;
}

/* A sandbox of `do` starts without streams. They come with its first command, which is never run. */
static void await_streams(int connection, struct process_streams *streams)
{
	INVARIANT(control_tell(connection, CONTROL_DONE, 0) == 0);
	for (;;) {
		auto_message struct control_message message = {0};
		struct process_spec unused;
		poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, -1);
		INVARIANT(control_receive(connection, &message, 0) == 0);
		if (message.type == CONTROL_CONNECT)
			connection = take_fd(&message.descriptors[0]);
		if (message.type == CONTROL_EXEC && control_get_process(&message, &unused, streams) == 0)
			break;
	}
	INVARIANT(control_tell(connection, CONTROL_DONE, 0) == 0);
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker chooses the name */
_Noreturn void __wrap_boot_run(struct boot_request *request);

void __wrap_boot_run(struct boot_request *request)
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
{
	if (request->spec->runs_jobs)
		await_streams(request->control, &request->streams);
	const int *streams = request->streams.standard;
	const long greeting[] = {(long)arena,
	                         request->gofer,
	                         request->network,
	                         request->control,
	                         request->listener,
	                         streams[STDERR_FILENO],
	                         has_the_stand_ins_stack_guard()};
	write_all(streams[STDOUT_FILENO], greeting, sizeof(greeting));
	log_configure(LOG_ERROR, survive_violation);
	for (;;) {
		struct command command;
		read_all(streams[STDIN_FILENO], &command, sizeof(command));
		INVARIANT(command.size <= sizeof(arena));
		read_all(streams[STDIN_FILENO], arena, command.size);
		long result = perform(&command);
		write_all(streams[STDOUT_FILENO], &result, sizeof(result));
		write_all(streams[STDOUT_FILENO], arena, command.size);
	}
}
