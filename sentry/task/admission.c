/* Counting tasks against the container's limit and against each user's RLIMIT_NPROC. */
#include "base/alloc.h"
#include "sentry/identity/creds.h"
#include "sentry/system/incidents.h"
#include "sentry/system/sysctl.h"
#include "sentry/task/lifecycle.h"
#include "sentry/task/pids.h"

/* It exists while a task has its uid, which is its key. */
struct user {
	struct tree_node node;
	unsigned tasks;
};

static struct user *count_in(struct pid_table *table, uint32_t uid)
{
	struct user *user = tree_item(tree_find(&table->users, uid), struct user, node);
	if (!user) {
		user = alloc_new(struct user);
		if (!user)
			return NULL;
		tree_insert(&table->users, &user->node, uid);
	}
	user->tasks++;
	return user;
}

static void count_out(struct pid_table *table, struct user *user)
{
	if (--user->tasks)
		return;
	tree_remove(&table->users, &user->node);
	alloc_free(user);
}

static bool exceeds_user_limit(const struct task *task, uint64_t limit)
{
	const struct creds *creds = task->creds;
	return task->user->tasks > limit && creds->uid.real != 0 && !creds_capable(creds, CAP_SYS_RESOURCE) &&
	       !creds_capable(creds, CAP_SYS_ADMIN);
}

int task_admit_within(struct task *task, uint64_t user_limit)
{
	const struct container *container = task->container;
	struct pid_table *table = container->pids;
	if (table->task_count >= MIN(container->task_limit, container->sysctls->threads_max)) {
		incident_limit("pids");
		return -EAGAIN;
	}
	task->user = count_in(table, task->creds->uid.real);
	if (!task->user)
		return -ENOMEM;
	table->task_count++;
	return exceeds_user_limit(task, user_limit) ? -EAGAIN : 0;
}

int task_admit(struct task *task)
{
	return task_admit_within(task, task_rlimit(task, RLIMIT_NPROC));
}

void task_dismiss(struct task *task)
{
	if (!task->user)
		return;
	task->container->pids->task_count--;
	count_out(task->container->pids, take(task->user));
}

void task_recount_user(struct task *task)
{
	if (!task->user || task->user->node.key == task->creds->uid.real)
		return;
	/* Without memory it stays on the old user's count, which the container's limit still bounds. */
	struct user *user = count_in(task->container->pids, task->creds->uid.real);
	if (!user)
		return;
	count_out(task->container->pids, task->user);
	task->user = user;
	task->joined_full_user =
		task->creds->uid.real != 0 && user->tasks - 1 > task_rlimit(task, RLIMIT_NPROC);
}

int task_check_new_user(struct task *task)
{
	task->joined_full_user =
		task->joined_full_user && task->user->tasks > task_rlimit(task, RLIMIT_NPROC);
	return task->joined_full_user ? -EAGAIN : 0;
}
