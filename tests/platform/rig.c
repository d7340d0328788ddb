#include "tests/platform/rig.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char tiny_guest_start[], tiny_guest_end[];

struct crowd {
	void (*body)(void);
	int running;
	struct fiber *waiting;
};

static void run_member(void *argument)
{
	struct crowd *crowd = argument;
	crowd->body();
	if (--crowd->running == 0)
		sched_wake(crowd->waiting);
}

void rig_in_parallel(int count, void (*body)(void))
{
	struct crowd crowd = {body, count, sched_current()};
	for (int i = 0; i < count; i++)
		INVARIANT(sched_spawn(run_member, &crowd));
	while (crowd.running)
		sched_park();
}

static void run_and_exit(void *argument)
{
	((struct crowd *)argument)->body();
	fflush(stdout);
	_exit(0);
}

/* The stub must be able to execute its image, which takes a user that the namespace knows. */
static void enter_namespaces(void)
{
	unsigned uid = geteuid();
	INVARIANT(unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0);
	FILE *map = fopen("/proc/self/uid_map", "we");
	INVARIANT(map && fprintf(map, "0 %u 1", uid) > 0 && fclose(map) == 0);
	pid_t child = fork();
	if (child == 0)
		return;
	int status = 0;
	INVARIANT(waitpid(child, &status, 0) == child);
	_exit(status != 0);
}

void rig_run(void (*body)(void))
{
	static struct platform_options options;
	static struct crowd first;
	const char *step = NULL;
	enter_namespaces();
	INVARIANT(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
	int result = platform_start(&options, &step);
	if (result < 0) {
		fprintf(stderr, "%s: %s\n", step, strerror(-result));
		_exit(1);
	}
	first.body = body;
	platform_run(run_and_exit, &first);
}

struct guest guest_start(const char *program)
{
	struct guest guest;
	struct order pages[] = {
		{.address = {TINY_GUEST_CODE},
	         .length = PAGE_BYTES,
	         .protection = PROT_READ | PROT_WRITE | PROT_EXEC,
	         .flags = MAP_PRIVATE},
		{.address = {TINY_GUEST_DATA},
	         .length = PAGE_BYTES,
	         .protection = PROT_READ | PROT_WRITE,
	         .flags = MAP_PRIVATE},
	};
	size_t size = (size_t)(tiny_guest_end - tiny_guest_start);
	INVARIANT(space_create(&guest.space, &guest.context) == 0);
	INVARIANT(context_order(guest.context, pages, ARRAY_SIZE(pages)) == 0);
	INVARIANT(space_write(guest.space, uaddr_at(TINY_GUEST_CODE), tiny_guest_start, size) == size);
	struct regs *regs = context_regs(guest.context);
	regs->rip = TINY_GUEST_CODE + (uint64_t)(program - tiny_guest_start);
	regs->r13 = platform_fast_entry().raw;
	return guest;
}

void guest_end(struct guest guest)
{
	context_release(guest.context);
	space_destroy(guest.space);
}
