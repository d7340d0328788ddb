/* The stub's one signal handler: the slow syscall entry, the guest's faults, and the Sentry's kick. */
#include <asm/sigcontext.h>
#include <asm/siginfo.h>
#include <asm/signal.h>
#include <linux/audit.h>

#include <asm/ucontext.h>

#include "platform/systrap/stub/stub.h"

static bool is_within(uint64_t address, const void *start, const void *end)
{
	return address >= (uint64_t)start && address < (uint64_t)end;
}

static void save_guest(struct regs *regs, const struct sigcontext *context)
{
	regs->r8 = context->r8;
	regs->r9 = context->r9;
	regs->r10 = context->r10;
	regs->r11 = context->r11;
	regs->r12 = context->r12;
	regs->r13 = context->r13;
	regs->r14 = context->r14;
	regs->r15 = context->r15;
	regs->rdi = context->rdi;
	regs->rsi = context->rsi;
	regs->rbp = context->rbp;
	regs->rbx = context->rbx;
	regs->rdx = context->rdx;
	regs->rax = context->rax;
	regs->rcx = context->rcx;
	regs->rsp = context->rsp;
	regs->rip = context->rip;
	regs->rflags = context->eflags;
	stub_read_bases(regs);
}

/* Returns only for a fault that the stub did not expect, which the guest must have caused by jumping in. */
static void on_signal_in_stub(struct slot *slot, int signal, const siginfo_t *info,
                              struct sigcontext *context)
{
	bool leaving = is_within(context->rip, stub_leave, stub_leave_end);
	if (signal == KICK_SIGNAL) {
		slot->kicked = 1;
		if (leaving)
			stub_leave(slot);
		stub_resume(context);
	}
	if (is_within(context->rip, stub_guarded_start, stub_guarded_end)) {
		context->rip = (uint64_t)stub_guarded_end;
		stub_resume(context);
	}
	if (leaving) { /* the processor refused the guest's rip */
		stub_prepare_fault(slot, signal, info->si_code, (uint64_t)info->si_addr, context);
		stub_serve_afresh(slot);
	}
	if (context->rip == (uint64_t)stub_fast_entry) /* a guest that single-steps takes the slow entry */
		context->rip = context->r11 - SYSCALL_INSTRUCTION_SIZE;
}

void stub_on_signal(int signal, const struct siginfo *info, struct ucontext *frame)
{
	struct slot *slot = (struct slot *)((uint64_t)frame & ~(uint64_t)(SLOT_SIZE - 1));
	struct sigcontext *context = &frame->uc_mcontext;

	/* The host gave this handler clean vector registers. From here on they hold the guest's again. */
	stub_load_fpu((uint64_t)context->fpstate, context->fpstate->sw_reserved.xfeatures);

	if (context->rip - STUB_BASE < STUB_TEXT_SIZE)
		on_signal_in_stub(slot, signal, info, context);
	save_guest(&slot->regs, context);
	if (signal == SIGSYS)
		stub_prepare_syscall(slot, info->si_arch == AUDIT_ARCH_X86_64 ? EVENT_TRAPPED_SYSCALL
		                                                              : EVENT_FOREIGN_SYSCALL);
	else if (signal == KICK_SIGNAL)
		slot->line.post.event = EVENT_KICKED;
	else
		stub_prepare_fault(slot, signal, info->si_code, (uint64_t)info->si_addr, context);
	stub_serve_afresh(slot);
}
