#include "sentry/system/seccomp.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "sentry/abi/errors.h"
#include "sentry/identity/creds.h"
#include "sentry/mm/patch.h"
#include "sentry/signal/core_dump.h"
#include "sentry/system/budget.h"
#include "sentry/system/seccomp_filter.h"
#include "sentry/task/process.h"
#include "sentry/task/ptrace.h"

/* The first bounds all of a task's filters together, each of which costs the second beyond its length. */
enum { INSTRUCTIONS_PER_TASK_MAX = 32768, FILTER_OVERHEAD = 4, SIGSYS_FROM_SECCOMP = 1 };

enum call_knowledge { CALL_UNSEEN, CALL_ALWAYS_ALLOWED, CALL_FILTERED };

struct seccomp_filter *seccomp_filter_get(struct seccomp_filter *filter)
{
	if (filter)
		ref_get(&filter->ref);
	return filter;
}

void seccomp_filter_put(struct seccomp_filter *filter)
{
	while (filter && ref_put(&filter->ref)) {
		struct seccomp_filter *below = filter->below;
		for (size_t i = 0; i < filter->displaced_count; i++)
			creds_put(filter->displaced[i]);
		alloc_free(filter->displaced);
		alloc_free(filter);
		filter = below;
	}
}

DEFINE_CLEANUP(seccomp_filter, struct seccomp_filter, seccomp_filter_put)
#define auto_seccomp_filter __attribute__((cleanup(seccomp_filter_cleanup)))

unsigned seccomp_filter_count(const struct task *task)
{
	return task->system.seccomp_filter ? task->system.seccomp_filter->depth : 0;
}

int seccomp_enter_strict_mode(struct task *task)
{
	if (task->system.seccomp_mode == SECCOMP_MODE_FILTER)
		return -EINVAL;
	task->system.seccomp_mode = SECCOMP_MODE_STRICT;
	return 0;
}

static void apply_filter(struct task *task, struct seccomp_filter *filter)
{
	seccomp_filter_get(filter);
	seccomp_filter_put(task->system.seccomp_filter);
	task->system.seccomp_filter = filter;
	task->system.seccomp_mode = SECCOMP_MODE_FILTER;
}

/* Whether giving `filter` to the thread takes nothing away from what restricts it now. */
static bool only_adds_to(const struct seccomp_filter *filter, const struct task *thread)
{
	while (filter && filter != thread->system.seccomp_filter)
		filter = filter->below;
	return filter || thread->system.seccomp_mode == SECCOMP_MODE_DISABLED;
}

static bool may_gain_privileges(const struct task *thread)
{
	return thread->life == TASK_ALIVE && !thread->creds->no_new_privs;
}

/* Changes all of the threads or none. */
static int spread_no_new_privs(struct list *threads, struct seccomp_filter *filter)
{
	filter->displaced = alloc_array(struct creds *, threads->count);
	if (!filter->displaced)
		return -ENOMEM;
	list_for_each(thread, threads, struct task, thread_link) {
		if (!may_gain_privileges(thread))
			continue;
		struct creds *copy = creds_copy(thread->creds);
		if (!copy)
			return -ENOMEM;
		copy->no_new_privs = true;
		filter->displaced[filter->displaced_count++] = copy;
	}
	struct creds **slot = filter->displaced;
	list_for_each(thread, threads, struct task, thread_link) {
		if (!may_gain_privileges(thread))
			continue;
		struct creds *former = thread->creds;
		thread->creds = *slot;
		*slot++ = former;
	}
	return 0;
}

static int apply_to_all_threads(struct task *task, struct seccomp_filter *filter)
{
	/* If another thread's execve has killed this one, the new program's privileges are settled. */
	if (task_is_interrupted(task))
		return -ERESTARTNOINTR;
	struct list *threads = &task->process->threads;
	list_for_each(thread, threads, struct task, thread_link)
		if (thread->life == TASK_ALIVE && !only_adds_to(filter, thread))
			return thread->tid;
	if (task->creds->no_new_privs && spread_no_new_privs(threads, filter))
		return -ENOMEM;
	list_for_each(thread, threads, struct task, thread_link)
		if (thread->life == TASK_ALIVE)
			apply_filter(thread, filter);
	return 0;
}

int seccomp_filter_create(struct seccomp_filter *below, const struct seccomp_program *program,
                          struct seccomp_filter **out)
{
	size_t count = program->count, size = count * sizeof(*program->instructions);
	if (!bpf_is_valid(program->instructions, count))
		return -EINVAL;
	size_t cost = count + (below ? below->total_cost + FILTER_OVERHEAD : 0);
	struct seccomp_filter *filter =
		cost <= INSTRUCTIONS_PER_TASK_MAX ? alloc_zeroed(1, sizeof(*filter) + size) : NULL;
	if (!filter)
		return -ENOMEM;
	ref_init(&filter->ref);
	filter->below = seccomp_filter_get(below);
	filter->depth = below ? below->depth + 1 : 1;
	filter->count = count;
	filter->total_cost = cost;
	filter->reads_instruction_pointer = (below && below->reads_instruction_pointer) ||
	                                    bpf_reads_instruction_pointer(program->instructions, count);
	memcpy(filter->program, program->instructions, size);
	*out = filter;
	return 0;
}

int seccomp_profile_create(const struct seccomp_program *program, struct seccomp_filter **out)
{
	*out = NULL;
	int error = program->count ? seccomp_filter_create(NULL, program, out) : 0;
	if (*out)
		(*out)->is_profile = true;
	return error;
}

int seccomp_apply_profile(struct task *task, const struct seccomp_program *program)
{
	auto_seccomp_filter struct seccomp_filter *profile = NULL;
	int error = seccomp_profile_create(program, &profile);
	if (profile)
		apply_filter(task, profile);
	return error;
}

int seccomp_add_filter(struct task *task, const struct abi_bpf_instruction *program, size_t count,
                       bool all_threads)
{
	if (task->system.seccomp_mode == SECCOMP_MODE_STRICT)
		return -EINVAL;
	if (!budget_has_memory(BUDGET_HOARD, count * sizeof(*program)))
		return -ENOMEM;
	auto_seccomp_filter struct seccomp_filter *filter = NULL;
	int error = seccomp_filter_create(task->system.seccomp_filter,
	                                  &(struct seccomp_program){program, count}, &filter);
	if (error)
		return error;
	if (all_threads)
		return apply_to_all_threads(task, filter);
	apply_filter(task, filter);
	return 0;
}

/* The strictest action wins, and of equals the newest. Actions are ordered as signed numbers. */
static uint32_t run_filters(const struct seccomp_filter *filter, const struct abi_seccomp_data *call)
{
	uint32_t verdict = SECCOMP_RET_ALLOW;
	for (; filter; filter = filter->below) {
		uint32_t answer = bpf_run(filter->program, call);
		if ((int32_t)(answer & SECCOMP_RET_ACTION_FULL) <
		    (int32_t)(verdict & SECCOMP_RET_ACTION_FULL))
			verdict = answer;
	}
	return verdict;
}

static bool allows_by_number(const struct seccomp_filter *filter, const struct abi_seccomp_data *call)
{
	uint32_t verdict;
	for (; filter; filter = filter->below)
		if (!bpf_run_by_number(filter->program, call, &verdict) || verdict != SECCOMP_RET_ALLOW)
			return false;
	return true;
}

static struct signal_info describe_sigsys(struct task *task, const struct abi_seccomp_data *call,
                                          uint16_t data)
{
	struct signal_info info = {.signal = SIGSYS, .error = data, .code = SIGSYS_FROM_SECCOMP};
	patch_hide_trampoline(task);
	info.syscall.call_address = context_ip(task->context);
	info.syscall.number = (int32_t)call->number;
	info.syscall.architecture = call->architecture;
	return info;
}

/* SECCOMP_RET_TRACE has been acted on by now, and so it allows the call. */
static bool carry_out(struct task *task, const struct abi_seccomp_data *call, uint32_t verdict, long *result)
{
	uint16_t data = verdict & SECCOMP_RET_DATA;
	struct signal_info info;
	*result = -ENOSYS;
	switch (verdict & SECCOMP_RET_ACTION_FULL) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
	case SECCOMP_RET_TRACE:
		return true;
	case SECCOMP_RET_USER_NOTIF:
		break; /* there is never a listener */
	case SECCOMP_RET_ERRNO:
		*result = -MIN(data, ERRNO_MAX);
		break;
	case SECCOMP_RET_TRAP:
		info = describe_sigsys(task, call, data);
		signal_force(task, &info);
		*result = call->number;
		break;
	default:
		info = describe_sigsys(task, call, data);
		if ((verdict & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_KILL_THREAD &&
		    task->process->live_threads > 1)
			task_kill(task, SIGSYS);
		else
			core_dump_and_kill(task, &info);
		break;
	}
	return false;
}

static bool strict_mode_allows(struct task *task, const struct stop *stop)
{
	uint32_t number = stop->syscall.number;
	if (!stop->syscall.foreign &&
	    (number == SYS_read || number == SYS_write || number == SYS_exit || number == SYS_rt_sigreturn))
		return true;
	task_kill(task, SIGKILL);
	return false;
}

/* Each number is looked into at its first use, so that a start pays for none. */
static bool is_always_allowed(struct seccomp_filter *filter, const struct stop *stop)
{
	uint32_t number = stop->syscall.number;
	if (stop->syscall.foreign || number >= SECCOMP_NUMBERS)
		return false;
	if (filter->known[number] == CALL_UNSEEN) {
		struct abi_seccomp_data call = {.number = number, .architecture = AUDIT_ARCH_X86_64};
		filter->known[number] = allows_by_number(filter, &call) ? CALL_ALWAYS_ALLOWED : CALL_FILTERED;
	}
	return filter->known[number] == CALL_ALWAYS_ALLOWED;
}

bool seccomp_allows(struct task *task, const struct stop *stop, long *result)
{
	*result = -ENOSYS;
	if (task->system.seccomp_mode == SECCOMP_MODE_STRICT)
		return strict_mode_allows(task, stop);
	if (is_always_allowed(task->system.seccomp_filter, stop))
		return true;

	/* Leaving a trampoline costs a trap, so it is done only for a filter that could tell. */
	if (task->system.seccomp_filter->reads_instruction_pointer)
		patch_hide_trampoline(task);
	struct abi_seccomp_data call = {.number = stop->syscall.number,
	                                .architecture =
	                                        stop->syscall.foreign ? AUDIT_ARCH_I386 : AUDIT_ARCH_X86_64,
	                                .instruction_pointer = context_ip(task->context)};
	memcpy(call.args, stop->syscall.args, sizeof(call.args));
	uint32_t verdict = run_filters(task->system.seccomp_filter, &call);
	if ((verdict & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_TRACE)
		return carry_out(task, &call, verdict, result);

	return ptrace_report_seccomp(task, verdict & SECCOMP_RET_DATA) &&
	       seccomp_allows_after_trace(task, stop->syscall.foreign, result);
}

/* The tracer may have changed the call, which must not get it past the other filters. */
bool seccomp_allows_after_trace(struct task *task, bool foreign, long *result)
{
	const struct regs *regs = context_regs(task->context);
	if ((int32_t)regs->orig_rax < 0) {
		*result = (long)regs->rax;
		return false;
	}
	struct abi_seccomp_data call = seccomp_describe_call(regs, foreign);
	return carry_out(task, &call, run_filters(task->system.seccomp_filter, &call), result);
}

struct abi_seccomp_data seccomp_describe_call(const struct regs *regs, bool foreign)
{
	return (struct abi_seccomp_data){(uint32_t)regs->orig_rax,
	                                 foreign ? AUDIT_ARCH_I386 : AUDIT_ARCH_X86_64,
	                                 regs->rip,
	                                 {regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9}};
}
