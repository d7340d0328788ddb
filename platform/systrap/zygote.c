/* Clean address spaces: forks of the zygote, in which no guest code has ever run. One is kept ready. */
#include <sys/syscall.h>

#include "platform/systrap/host_thread.h"
#include "platform/systrap/systrap.h"

static struct context *zygote;
static struct mutex zygote_lock;
static struct context *ready;
static struct fiber *keeper;

/* Under zygote_lock. */
static int fork_zygote(struct context **context)
{
	static bool has_listener = true;
	if (has_listener) {
		struct warranted_call close_listener = {{SYS_close, {STUB_LISTENER_FD}}, -1};
		long result = context_call(zygote, &close_listener, 1);
		if (result < 0)
			return (int)result;
		has_listener = false;
	}
	struct space *space;
	int result = space_fork(zygote, &space, context);
	if (result == 0)
		(*context)->may_stall = false;
	context_will_block(zygote);
	return result == -ESRCH ? -ENOMEM : result; /* it is the host's OOM killer that takes a zygote */
}

static void keep_one_ready(void *unused)
{
	for (;; sched_park()) {
		auto_unlock struct mutex *held = mutex_lock(&zygote_lock);
		if (!ready && fork_zygote(&ready) == 0)
			context_will_block(ready);
	}
}

void zygote_adopt(struct context *context)
{
	zygote = context;
	keeper = sched_spawn(keep_one_ready, NULL);
	host_thread_require(keeper);
}

int space_create(struct space **space, struct context **out)
{
	auto_unlock struct mutex *held = mutex_lock(&zygote_lock);
	if (ready && ready->space->lost)
		space_destroy(take(ready)->space);
	struct context *context = take(ready);
	int result = context ? 0 : fork_zygote(&context);
	if (result < 0)
		return result;
	sched_wake(keeper);
	*space = context->space;
	*out = context;
	return 0;
}
