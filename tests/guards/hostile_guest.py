"""What stands between a guest that attacks its own stub and everyone else."""
from guards.guard import Source, guard, unit_test

FILTER, NOTARY, ORDERS, CONTEXT, CLONE, SPACE, WINDOW, START = (
    Source(f"platform/systrap/{name}.c")
    for name in ("filter", "notary", "orders", "context", "clone", "space", "window", "start"))
STUB_ENTRY, STUB_EXCHANGE, STUB_SIGNALS, STUB_START = (
    Source(f"platform/systrap/stub/{name}") for name in ("entry.S", "exchange.c", "signals.c", "start.c"))


def attack(name: str) -> str:
    return f"test_platform.py::test_hostile_guest_harms_only_itself[{name}]"


EACH_CALL = attack("jump_to_each_syscall_instruction")
OTHER_ENTRIES = attack("use_the_32_bit_and_x32_entries")
IMPOSSIBLE_POSTS = attack("post_what_cannot_happen")
LEFTOVERS = attack("read_what_the_last_program_left_in_the_slot")
STALL_BESIDE_OTHERS = attack("stall_while_another_thread_executes_a_program")
STUB_VERDICTS = unit_test("stub_filter.each_call_meets_its_verdict")

GUARDS = [
    guard("the filter kills for a call that it does not list", EACH_CALL,
          FILTER.change("SECCOMP_RET_KILL_PROCESS", "SECCOMP_RET_ALLOW")),
    guard("a listed call needs an order", EACH_CALL, FILTER.change("ORDERED(mincore,", "FREE(mincore,")),
    guard("a futex is woken only among the bells", EACH_CALL,
          FILTER.change('FUTEX_WITHIN("waking a worker", FUTEX_WAKE, STUB_BELLS_OFFSET, STUB_BELLS_SIZE)',
                        'FREE(futex, "", IF(LOW(1), "", EQUALS, FUTEX_WAKE))')),
    guard("only two futex operations are free", EACH_CALL,
          FILTER.remove('{LOW(1), EQUALS, operation, "op", #operation},')),
    guard("the filter checks the architecture", STUB_VERDICTS,
          FILTER.change("EQUALS, AUDIT_ARCH_X86_64", "AT_LEAST, 0")),
    guard("the filter traps x32 calls", OTHER_ENTRIES, FILTER.change("BELOW, __X32_SYSCALL_BIT", "AT_LEAST, 0")),
    guard("a 32-bit call is not taken for a 64-bit one", OTHER_ENTRIES,
          CONTEXT.change("foreign = post->post.event == EVENT_FOREIGN_SYSCALL", "foreign = false")),
    guard("a clone is made only at one instruction", attack("clone_at_another_instruction"),
          FILTER.change("STUB_FORK_FLAGS), AT_CLONE_SITE", "STUB_FORK_FLAGS)")),

    guard("a call that was not ordered is not made", attack("replay_an_order"),
          NOTARY.change("if (verdict.kind == FORBIDDEN)", "if (false)")),
    guard("an order's arguments are compared", attack("alter_an_order"),
          NOTARY.always("!memcmp(order->args, call->args, sizeof(order->args))")),
    guard("an order's number is compared", attack("make_another_call_with_the_arguments_of_an_order"),
          NOTARY.always("order->number == (uint32_t)call->nr")),
    guard("an order is used once", attack("use_an_order_twice"),
          NOTARY.change("(struct verdict){INTERRUPTED, -1}", "(struct verdict){CONTINUE, -1}")),
    guard("an order is for one thread", attack("steal_the_order_of_another_process"),
          NOTARY.change("*cpu = warrant->cpu;", """
              for (struct hash_link *link = NULL; !verdict.kind && (link = hash_walk(&warrants, link));)
                  verdict = judge_order(hash_item(link, struct warrant, link), &request->data);""")),
    guard("an order is withdrawn", attack("keep_an_order_for_later"),
          NOTARY.remove("warrant->count = warrant->used = 0;")),
    guard("a parting order is withdrawn", attack("keep_a_parting_order_for_later"),
          ORDERS.remove("withdraw(context, 1);")),
    guard("only the notary says which file a stub holds", attack("skip_an_order_to_map_an_older_file"),
          ORDERS.change("notary_revoke(&context->warrant) < count", "notary_revoke(&context->warrant), false")),
    guard("only a new thread presents a ticket", attack("present_the_ticket_of_a_child"),
          NOTARY.change("warrant ? NULL : find_by_ticket(request)", "find_by_ticket(request)")),
    guard("a child that its parent denies is killed", attack("deny_a_child"),
          CLONE.change("if (pid) space_set_process", "if (pid && result == 0) space_set_process")),
    guard("no signal lets a child out before it has presented its ticket", attack("single_step_through_a_clone"),
          STUB_ENTRY.change("jne stub_on_signal", "jmp stub_on_signal")),

    guard("the kick reaches a guest that blocks every signal", attack("block_the_kick"),
          CONTEXT.change("tgkill(context->space->pid, context->tid, KICK_SIGNAL);", ";")),
    guard("a killed thread that does not stop is ended from outside", attack("resist_the_kick"),
          CONTEXT.change("start_grace(context, EVICTED_GRACE_STEPS);", ";")),
    guard("a tracer does not wait for ever on its tracee's stub", attack("stall_under_a_tracer"),
          CONTEXT.never("context->may_stall && context->driver != sched_current()")),
    guard("patching does not wait for another thread's order", STALL_BESIDE_OTHERS,
          Source("sentry/mm/patch.c").never("mutex_is_held(&task->mm->lock)")),
    guard("populating does not wait for another thread's order", STALL_BESIDE_OTHERS,
          Source("sentry/mm/attributes.c").never("mutex_is_held(&mm->lock)")),
    guard("a stub rings again if its bell was silenced", attack("tamper_with_the_bells"),
          STUB_EXCHANGE.change("turn & TURN_BLOCKED ? 0 : (uint64_t)&ring_again", "0")),

    guard("an unknown event ends the process", IMPOSSIBLE_POSTS,
          CONTEXT.change("default: return refuse_post(context);", "default: stop->reason = STOP_INTERRUPT; return 0;")),
    guard("a fault has the signal of a fault", IMPOSSIBLE_POSTS, CONTEXT.never("!is_fault_signal(post->args[0])")),
    guard("a fault cannot pose as a signal that was sent", IMPOSSIBLE_POSTS,
          CONTEXT.never("post->args[1] == 0 || post->args[1] > SI_KERNEL")),
    guard("an order is answered by its result alone", attack("answer_an_order_with_a_syscall"),
          CONTEXT.never("answer->post.event != EVENT_DONE")),
    guard("a syscall's number is bounded", OTHER_ENTRIES, WINDOW.never("post->number >= SYSCALL_NUMBERS")),
    guard("what was sent along fits the window", attack("claim_to_have_sent_more_than_fits"),
          WINDOW.never("used + size > context->window_size - QUEUE_RESERVE")),
    guard("the stub recovers from a fault in a copy", attack("unmap_buffers_in_mid_call"),
          STUB_SIGNALS.never("is_within(context->rip, stub_guarded_start, stub_guarded_end)")),
    guard("the Sentry writes nothing in the stub for a guest", attack("write_the_published_page"),
          SPACE.change("to_guest ? GUEST_ADDRESS_END : platform_vdso().raw + platform_vdso_size()", "UINT64_MAX")),
    guard("the published page is read-only", attack("write_the_published_page"),
          STUB_START.change("STUB_PUBLISHED_SIZE, PROT_READ,", "STUB_PUBLISHED_SIZE, PROT_READ | PROT_WRITE,"),
          START.change("F_SEAL_FUTURE_WRITE", "0")),
    guard("the host says whether a file can be sealed", attack("seal_a_file_that_is_still_mapped"),
          Source("sentry/fs/tmp/file.c").change("host_io_forbid_writes(task, data->memory->fd)", "0")),

    guard("execve wipes the slot's first page", LEFTOVERS,
          SPACE.remove("memset(slot_window(context->slot), 0, PAGE_BYTES - SLOT_WINDOW_OFFSET);")),
    guard("execve wipes the rest of the slot", LEFTOVERS,
          SPACE.change("SLOT_SIZE - PAGE_BYTES - SLOT_STACK_TOP_SIZE", "1")),
    guard("execve wipes the stub's stack", LEFTOVERS, SPACE.remove("context->must_wipe_stack = true;")),
    guard("a program with more rights gets a clean stub", attack("plant_something_for_a_privileged_program"),
          Source("sentry/loader/loader.c").always(
              "may_inspect(task, program, image) && !creds_privilege_changed(task->creds, image->creds)")),
]
