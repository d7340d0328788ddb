#include "oci/sandbox/filter.h"

#include <seccomp.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "oci/report.h"

enum { SORT_AS_TREE = 2 };

static const char *confined_process;

/* The host did not make the call, and nothing can return from here: rt_sigreturn is forbidden too. */
static void report_violation(int signal, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	log_error("internal error: the %s's filter forbids host syscall %d (%#llx, %#llx, %#llx, %#llx)",
	          confined_process, info->si_syscall, registers[REG_RDI], registers[REG_RSI],
	          registers[REG_RDX], registers[REG_R10]);
	_exit(EXIT_FAILURE);
}

static int add_rule(scmp_filter_ctx context, const struct filter_rule *rule)
{
	struct scmp_arg_cmp tests[FILTER_CONDITIONS_MAX];
	unsigned count = 0;
	for (; count < FILTER_CONDITIONS_MAX && rule->conditions[count].mask; count++) {
		const struct filter_condition *condition = &rule->conditions[count];
		tests[count] = SCMP_CMP64(condition->argument, SCMP_CMP_MASKED_EQ, condition->mask,
		                          condition->value);
	}
	uint32_t action = rule->declined ? SCMP_ACT_ERRNO(ENOSYS) : SCMP_ACT_ALLOW;
	return seccomp_rule_add_exact_array(context, action, rule->number, count, tests);
}

int filter_load(const struct filter *filter)
{
	confined_process = filter->process;
	sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = report_violation, .sa_flags = SA_SIGINFO},
	          NULL);

	scmp_filter_ctx context = need(seccomp_init(SCMP_ACT_TRAP));
	int error = seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
	if (!error)
		error = seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, SORT_AS_TREE);
	for (const struct filter_rule *rule = shared_rules; !error && rule->reason; rule++)
		error = add_rule(context, rule);
	for (const struct filter_rule *rule = filter->rules; !error && rule->reason; rule++)
		error = add_rule(context, rule);
	if (!error)
		error = seccomp_load(context);
	seccomp_release(context);
	return error ? fail(error, CANNOT_CONFINE "it refuses the %s's filter", filter->process) : 0;
}
