"""One of each kind of care that the checked build looks for: references across waits, cleanup, and error paths."""
from guards.guard import Edit, Guard, Source, guard, unit_test

IO, CHANNEL = Source("sentry/mm/io.c"), Source("base/channel.c")
PIPE, READ_WRITE = Source("sentry/ipc/pipe.c"), Source("sentry/syscalls/read_write.c")
LIFECYCLE = Source("oci/container/lifecycle.c")


def under_yields(name: str, topic: str, *edits: Edit) -> Guard:
    return guard(name, f"test_checked.py::test_syscalls_bear_yields_and_leave_nothing[{topic}]", *edits,
                 GLACIS_CASES=f"{topic}.")


def in_syscalls(name: str, cases: str, function: str, *edits: Edit) -> Guard:
    return guard(name, "test_checked.py::test_a_fault_in_a_syscall_is_told_or_absorbed", *edits,
                 GLACIS_CASES=cases, GLACIS_FAULTS_IN=function)


def in_commands(name: str, function: str, *edits: Edit) -> Guard:
    return guard(name, "test_checked.py::test_a_fault_in_a_command_is_reported_and_leaves_nothing[step_by_step]",
                 *edits, GLACIS_FAULTS_IN=function)


GUARDS = [
    under_yields("a file is held across a wait", "races",
                 READ_WRITE.change("auto_file struct file *file = fd_table_get(task->files, fd); if (!file) "
                                   "return -EBADF; if (call->offset",
                                   "struct file *file = fd_table_peek(task->files, fd); if (!file) "
                                   "return -EBADF; if (call->offset")),
    under_yields("a counted object is let go", "pipe",
                 PIPE.change("auto_path struct path path = {0}; int error = path_create_anonymous",
                             "struct path path = {0}; int error = path_create_anonymous")),
    under_yields("an allocation is freed", "pipe", Source("sentry/mm/mm.c").remove("alloc_free(mm->patches);")),
    under_yields("a descriptor of the Gofer's is closed", "pipe",
                 Source("gofer/server/handles.c").remove("host_close(&handle->fd);")),

    in_syscalls("a failed allocation is noticed", "pipe.", "pipe_create", PIPE.never("!reader || !writer")),
    in_syscalls("what was made before a failure is freed", "pipe.", "pipe_create",
                PIPE.change("auto_file struct file *writer = pipe_end_create",
                            "struct file *writer = pipe_end_create")),
    in_syscalls("a failed write is reported", "read_write.positional", "call_pwrite",
                IO.change("return host_result(pwrite(*(int *)fd, bytes, size, offset));",
                          "long done = pwrite(*(int *)fd, bytes, size, offset); return done < 0 ? (long)size : done;")),
    in_syscalls("a short write is reported", "read_write.positional", "call_pwrite",
                IO.change("return host_result(pwrite(*(int *)fd, bytes, size, offset));",
                          "return pwrite(*(int *)fd, bytes, size, offset) < 0 ? host_errno() : (long)size;")),
    in_syscalls("a call that was interrupted is made again", "pipe.", "serve",
                Source("platform/systrap/notary.c").never("result == -EINTR")),
    # A trial would accept the error that the guest then gets.
    guard("a send that lacks memory is made again", unit_test("channel.a_passing_refusal_loses_no_message"),
          CHANNEL.never("++attempts < ATTEMPTS")),

    in_commands("a short write of the state is finished", "keep_config",
                Source("base/host.c").change("if (count >= 0) done += (size_t)count;", "if (count >= 0) done = size;")),
    in_commands("a creation that fails leaves nothing", "state_listen",
                LIFECYCLE.never("!creation->kept && state->bundle && !state_lock(state)")),
    in_commands("a failure is reported", "open_channel",
                Source("oci/sandbox/sandbox.c").change(
                    "return socket_pair_open(SOCK_SEQPACKET, &channel->sentry_end, &channel->gofer_end);",
                    "int ends[2]; if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) return -EIO;"
                    "*channel = (struct channel){.sentry_end = ends[0], .gofer_end = ends[1]}; return 0;")),
]
