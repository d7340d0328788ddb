"""The limits that a flood meets."""
from guards.guard import Edit, Guard, Source, guard

BUDGET = Source("sentry/system/budget.c")
FD_TABLE, INOTIFY = Source("sentry/vfs/fd_table.c"), Source("sentry/vfs/inotify.c")
TMP_DATA, TMP_PAGES = Source("sentry/fs/tmp/data.c"), Source("sentry/fs/tmp/pages.c")
EPOLL, PIPE, PACKET = Source("sentry/ipc/epoll.c"), Source("sentry/ipc/pipe_buffer.c"), Source("sentry/net/packet.c")
PROC_FILE = Source("sentry/fs/synthetic/open_file.c")

LASTING, HOARD, ORDINARY = (f"budget_has_memory(BUDGET_{claim}, 0)" for claim in ("LASTING", "HOARD", "ORDINARY"))
HOARD_DESCRIPTOR = "budget_has_descriptor(BUDGET_HOARD)"
SENDER_MAY_BUFFER = "fd_table_may_buffer(io->task->files, size)"


def limit(name: str, flood: str, *edits: Edit) -> Guard:
    return guard(name, f"test_floods.py::test_flood[{flood}]", *edits)


def as_on_linux(name: str, case: str, edit: Edit) -> Guard:
    return guard(name, f"test_syscalls.py::test_syscall[{case}-glacis]", edit)


def in_sentry(path: str) -> Source:
    return Source(f"sentry/{path}.c")


GUARDS = [
    guard("the control group limits memory",
          "test_cgroups.py::test_at_the_memory_limit_one_process_is_killed_and_reported",
          Source("oci/cgroup/version_1.c").change("add_memory(settings, resources)", "0"),
          Source("oci/cgroup/version_2.c").change("add_memory(settings, resources)", "0")),
    guard("the host kills a guest before the Sentry", "test_floods.py::test_guests_die_first_whatever_the_score",
          Source("oci/sandbox/launch_sentry.c").remove("+ OOM_SCORE_MAX")),
    limit("the budget follows the memory limit", "pipes",
          in_sentry("boot").remove("budget_set_memory(container->memory_bytes);")),
    limit("each address space is counted", "costly_forks", BUDGET.change("(int64_t)change * SPACE_COST", "0")),
    limit("the host's sockets are counted", "host_sockets", BUDGET.remove("descriptors.sockets += change;")),
    limit("the Gofer's descriptors are counted", "host_directories", BUDGET.change("MAX(own, gofers)", "own")),
    guard("a descriptor is kept for the next command",
          "test_floods.py::test_a_sentry_without_descriptors_still_answers",
          in_sentry("control_connection").never("!server->spare")),
    guard("the heap is given back", "test_floods.py::test_the_host_gets_back_the_heap_of_a_flood",
          BUDGET.remove("malloc_trim(0);")),

    limit("tasks", "threads", in_sentry("task/admission").never(
        "table->task_count >= MIN(container->task_limit, container->sysctls->threads_max)")),
    limit("what a fork's copies cost", "some_mappings+timers+costly_forks",
          in_sentry("task/clone").change("&& budget_has_descriptor(BUDGET_ORDINARY) ?", "?")),
    limit("forks", "timers+costly_forks", in_sentry("task/clone").never("!budget_has_descriptor(BUDGET_ORDINARY)"),
          in_sentry("task/clone").change("&& budget_has_descriptor(BUDGET_ORDINARY) ?", "?")),
    limit("mappings", "mappings", in_sentry("mm/regions").always("count < MM_REGIONS_MAX")),
    limit("mappings when memory is short", "timers+mappings", in_sentry("mm/regions").always(HOARD_DESCRIPTOR)),
    limit("timers", "timers", in_sentry("time/process_timers").always(HOARD)),
    limit("queued signals", "signals", in_sentry("signal/queue").always(
        "budget_has_memory(queue->entries.count ? BUDGET_HOARD : BUDGET_ORDINARY, 0)")),
    limit("groups", "groups", in_sentry("syscalls/identity").never("count > ORDINARY_GROUPS")),
    limit("seccomp filters", "seccomp_filters",
          in_sentry("system/seccomp").always("budget_has_memory(BUDGET_HOARD, count * sizeof(*program))")),
    limit("System V messages", "sysv_messages",
          in_sentry("ipc/namespace").always("budget_has_memory(BUDGET_LASTING, size)")),

    limit("descriptors", "descriptors", FD_TABLE.always("table->count < ESSENTIAL_DESCRIPTORS")),
    limit("a table of descriptors", "timers+descriptor_table", FD_TABLE.never("capacity > ORDINARY_CAPACITY")),
    limit("descriptors in flight", "descriptors_in_flight", in_sentry("net/rights").always(HOARD_DESCRIPTOR)),
    limit("polls", "polls", in_sentry("ipc/poll").never("count > ORDINARY_ENTRIES")),
    limit("epoll watches", "epoll_watches", EPOLL.always("budget_has_memory(claim, 0)")),
    limit("nested epoll", "nested_epoll", EPOLL.always("sets <= NESTING_MAX + 1")),
    limit("inotify watches", "timers+inotify_watches", INOTIFY.remove(f"|| !{HOARD}")),
    limit("inotify events", "two_watches+timers+unread_events", INOTIFY.remove(f"&& {HOARD}")),
    limit("locks when memory is short", "timers+locks", in_sentry("vfs/lock_list").always(HOARD)),
    limit("locks", "locks", in_sentry("vfs/lock_list").never("locks->container->lock_count >= LOCKS_MAX")),

    limit("a pipe's size when memory is short", "timers+one_pipe", PIPE.change(f"if (!{HOARD})", "if (false)")),
    limit("a pipe's writer waits when memory is short", "timers+one_pipe", PIPE.change(f"= !{HOARD}", "= false")),
    limit("pipes that are filled later", "pipes_filled_later", PIPE.always(SENDER_MAY_BUFFER)),
    limit("a socket's queue when memory is short", "timers+one_socket", PACKET.always(HOARD)),
    limit("streams that are filled later", "streams_filled_later", in_sentry("net/stream").always(SENDER_MAY_BUFFER)),
    limit("large Unix datagrams", "datagrams_sent_later", PACKET.always("budget_has_memory(BUDGET_ORDINARY, size)")),
    limit("small Unix datagrams", "small_datagrams_sent_later", PACKET.always(SENDER_MAY_BUFFER)),
    limit("UDP datagrams that are sent", "udp_filled_later",
          in_sentry("net/udp").always("fd_table_may_buffer(message->io->task->files, size)")),
    limit("UDP datagrams that arrive", "udp_filled_by_another", in_sentry("net/udp_receive").always(ORDINARY)),
    limit("UDP relays", "timers+udp_peers", in_sentry("net/udp_relay").always(HOARD_DESCRIPTOR)),
    limit("connections that wait", "unix_backlogs", in_sentry("net/socket").always(
        "budget_has_memory(listener->backlog.connections.count ? BUDGET_HOARD : BUDGET_ORDINARY, 0)")),
    guard("connections from outside", "test_floods.py::test_callers_from_outside_leave_the_sentry_some_descriptors",
          in_sentry("net/bridge").always(
              "budget_has_descriptor(socket->backlog.connections.count ? BUDGET_HOARD : BUDGET_ORDINARY)")),

    limit("cached names", "missing_names", in_sentry("vfs/dentry").always("budget_has_memory(BUDGET_CACHE, 0)")),
    limit("listings", "directories_read_later",
          in_sentry("fs/gofer/directory").always("fd_table_may_buffer(listing->task->files, 0)")),
    limit("small files of /proc", "proc_files_read_later", PROC_FILE.always("fd_table_may_buffer(caller->files, 0)")),
    limit("large files of /proc", "some_mappings+large_proc_files", PROC_FILE.always(ORDINARY)),
    limit("tmpfs files", "names", in_sentry("fs/tmp/directory").always(LASTING), in_sentry("fs/tmp/node").always(
        "budget_has_memory(request->name ? BUDGET_LASTING : BUDGET_ORDINARY, 0)")),
    limit("tmpfs names", "hard_links", in_sentry("fs/tmp/directory").always(LASTING)),
    limit("names that move into an overlay's layer", "timers+overlay_names",
          in_sentry("fs/overlay/node").always(LASTING)),
    limit("xattrs", "xattrs", in_sentry("fs/tmp/xattr").always("budget_has_memory(BUDGET_LASTING, cost)")),
    limit("tmpfs data", "tmpfs_data", TMP_PAGES.change("budget_storage_room() / TMP_PAGE + paid_for", "UINT64_MAX")),
    limit("tmpfs data on the heap", "tmpfs_small_files",
          TMP_DATA.always("budget_has_spare_memory(BUDGET_LASTING, capacity)")),
    limit("tmpfs files that take a descriptor", "tmpfs_sparse_files", TMP_DATA.change(
        "!budget_has_descriptor(outlives_processes(node) ? BUDGET_LASTING : BUDGET_ORDINARY)) return -ENFILE; auto",
        "false) return -ENFILE; auto")),
    limit("holes of a file that is mapped", "tmpfs_mappings",
          TMP_DATA.always("tmp_pages_can_prepay(node, node->inode.attributes.size)")),
    limit("holes that a write makes in a mapped file", "mapped_then_written",
          TMP_DATA.always("tmp_pages_can_prepay(node, io->offset)")),
    limit("holes that truncate makes in a mapped file", "mapped_then_truncated",
          TMP_DATA.always("tmp_pages_can_prepay(node, size)")),
    limit("holes that fallocate makes in a mapped file", "mapped_then_allocated",
          TMP_DATA.always("tmp_pages_can_prepay(node, offset)")),
    limit("holes that were read are made again", "tmpfs_holes_read",
          TMP_DATA.remove("host_io_punch_zeroes(data->memory->fd);")),

    limit("the number of timers", "timers/ample",
          in_sentry("time/process_timers").change("MIN(limit, POSIX_TIMERS_MAX)", "limit")),
    limit("the number of queued signals", "signals/ample",
          in_sentry("signal/queue").change("MIN(limit, SIGNALS_QUEUED_MAX)", "limit")),
    limit("the bytes in message queues", "sysv_messages/ample",
          in_sentry("ipc/namespace").never("sizeof(struct charge) + size > IPC_BYTES_MAX - ipc->bytes")),
    limit("the number of terminals", "terminals/ample", in_sentry("fs/pts/devpts").never(
        "number >= devpts->options.terminals_max || number >= request->task->container->sysctls->pty_max")),
    limit("the number of inotify instances", "inotify_instances/ample",
          INOTIFY.never("container->inotify_instances >= container->sysctls->inotify_max_user_instances")),
    limit("the number of inotify watches", "inotify_watches/ample",
          INOTIFY.change("container->sysctls->inotify_max_user_watches", "70000")),
    limit("the xattrs of one file", "xattrs/ample",
          in_sentry("fs/tmp/xattr").never("node->xattr_bytes - xattr_cost(old) + cost > TMP_XATTR_BYTES_MAX")),
    limit("the number of mounts", "mounts/ample", in_sentry("vfs/mount").change(">= MOUNTS_MAX", ">= 5000")),
    limit("the number of descriptors in flight", "events_in_flight/ample",
          in_sentry("net/rights").change("if (count > RIGHTS_IN_FLIGHT_MAX ||", "if (")),
    limit("the bytes in all sockets", "full_sockets/ample",
          PACKET.never("queue->net->queued_bytes >= NET_QUEUED_BYTES_MAX")),

    as_on_linux("RLIMIT_NOFILE", "open.descriptor_limit",
                FD_TABLE.never("(uint64_t)fd >= task_rlimit(task, RLIMIT_NOFILE)")),
    as_on_linux("RLIMIT_SIGPENDING", "signal.the_queue_has_a_limit_that_kill_gets_past",
                in_sentry("signal/queue").change("MIN(limit, SIGNALS_QUEUED_MAX)", "SIGNALS_QUEUED_MAX")),
    as_on_linux("the length of an inotify queue", "inotify.a_full_queue_ends_in_one_overflow",
                INOTIFY.always(
                    "(int64_t)inotify->queue.count < inotify->container->sysctls->inotify_max_queued_events")),
    as_on_linux("the links in a path", "path_walk.forty_links_are_the_limit",
                in_sentry("vfs/walk").change("> SYMLINKS_MAX", "> 1000")),
    as_on_linux("the length of a name", "path_walk.length_limits",
                in_sentry("vfs/walk").never("length > NAME_LENGTH_MAX")),
    as_on_linux("scripts that name scripts", "loader.broken_scripts_are_refused",
                in_sentry("loader/loader").never("depth == LOADER_INTERPRETER_DEPTH_MAX")),
    as_on_linux("the size of a program's arguments", "execve.strings_may_fill_a_quarter_of_the_stack",
                in_sentry("loader/loader").always(
                    "size <= MAX(MIN(quarter, LOADER_STRINGS_MAX), STRINGS_ALWAYS_ALLOWED)")),

    guard("a core dump lets others in", "test_stalls.py::test_sigkill_cuts_a_core_dump_short",
          in_sentry("signal/core_dump").change("sched_pause();", ";")),
    guard("a long read of a hole lets others in", "test_stalls.py::test_a_long_read_lets_others_in[hole]",
          TMP_DATA.change("sched_pause();", ";")),
    guard("a long read of memory lets others in", "test_stalls.py::test_a_long_read_lets_others_in[memory]",
          in_sentry("fs/proc/process_memory").change("sched_pause();", ";")),
]
