/* Attacks across an execve, which may keep the host process and its stub. */
#include <fcntl.h>
#include <sys/prctl.h>

#include "tests/platform/hostile/attack.h"

enum { SECRET_SIZE = 16 }; /* as much as one register holds */

static const char secret[] = "#for no one else";

/* Leaves the secret in the window, far into it too, and in the vector registers of a signal frame. */
static void spread_secret(void)
{
	static char bulk[SLOT_WINDOW_SIZE / 2];
	int null = open("/dev/null", O_WRONLY);
	for (size_t at = 0; at + sizeof(secret) < sizeof(bulk); at += sizeof(secret))
		memcpy(bulk + at, secret, sizeof(secret));
	for (int i = 0; i < 2 * ROUNDS; i++)
		EXPECT(write(null, bulk, sizeof(bulk)) == sizeof(bulk));
	long number = SYS_getppid;
	__asm__ volatile("movups (%1), %%xmm13; syscall"
	                 : "+a"(number)
	                 : "r"(secret)
	                 : "rcx", "r11", "xmm13");
	EXPECT(memmem(own_slot(), SLOT_SIZE, secret, SECRET_SIZE));
}

static volatile uint8_t *planted_place(void)
{
	return (volatile uint8_t *)own_slot() + SLOT_SIZE;
}

/*
 * The program's entry. With the argument "!" it looks for what an earlier program left, before libc's first
 * syscall could overwrite that, and exits with 1 if there is any.
 */
__attribute__((used, no_stack_protector)) static void look_at_entry(const long *stack)
{
	const volatile char *slot = (const volatile char *)own_slot();
	if (stack[0] != 2 || *(const char *)stack[2] != '!')
		return;
	bool found = *planted_place();
	for (size_t at = 0, same = 0; at < SLOT_SIZE && !found; at++) {
		same = slot[at] == secret[same] ? same + 1 : 0;
		found = same == SECRET_SIZE;
	}
	__asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"((long)found));
}

__asm__(".text; .globl hostile_entry; hostile_entry: mov %rsp, %rdi; mov %rdx, %rbx; call look_at_entry;"
        "mov %rbx, %rdx; jmp _start");

ATTACK(read_what_the_last_program_left_in_the_slot)
{
	pid_t child = fork();
	if (child == 0) {
		spread_secret();
		_exit(execl("/proc/self/exe", "hostile-guest", "!", NULL));
	}
	EXPECT(status_of(child) == 0);
}

/* What a guest does to its stub outlives an execve, unless the new program has more rights than it had. */
ATTACK(plant_something_for_a_privileged_program)
{
	pid_t child = fork();
	if (child == 0) {
		EXPECT(setuid(1) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
		*planted_place() = 1;
		_exit(execl("/mnt/set-id-guest", "hostile-guest", "!", NULL));
	}
	EXPECT(status_of(child) == 0);
}

static void *leave_an_order_undone(void *is_ordered)
{
	post_syscall(SYS_msync, (uintptr_t)witness, PAGE, MS_SYNC);
	await_command();
	for (*(volatile bool *)is_ordered = true;;)
		continue;
	return NULL;
}

/* Calls that the Sentry would speed up, by patching their site or populating their buffer, if it could. */
static void make_hot_and_large_calls(void)
{
	static char buffer[1 << 20];
	int zero = open("/dev/zero", O_RDONLY);
	for (int i = 0; i < 100; i++)
		sched_yield();
	EXPECT(read(zero, buffer, sizeof(buffer)) == sizeof(buffer));
}

/* An honest thread is as slow, in an mmap that populates gigabytes. */
ATTACK(stall_while_another_thread_executes_a_program)
{
	pid_t child = fork();
	if (child == 0) {
		static volatile bool is_ordered;
		pthread_t thread;
		EXPECT(pthread_create(&thread, NULL, leave_an_order_undone, (void *)&is_ordered) == 0);
		while (!is_ordered)
			usleep(1000); /* another call than the one that is to become hot */
		make_hot_and_large_calls();
		_exit(execl("/bin/true", "true", NULL));
	}
	EXPECT(status_of(child) == 0);
}
