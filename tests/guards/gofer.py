"""What keeps a Sentry that has been taken over from files that the container was not given."""
from guards.guard import Source, guard, unit_test

REQUEST, HANDLES, LOOKUP, CHANGE, LIST, XATTR, MEMORY, CHANNELS, FIFO, SOCKET, WATCH = (
    Source(f"gofer/server/{name}.c") for name in (
        "request", "handles", "lookup", "change", "list", "xattr", "memory", "channels", "fifo", "socket", "watch"))
ROOTFS, MOUNT_POINT, MOUNT_TREE, PROTECTED, LAUNCH, RULES, CONFINE = (
    Source(f"oci/sandbox/{name}.c")
    for name in ("rootfs", "mount_point", "mount_tree", "protected_paths", "launch_gofer", "filter_rules", "confine"))

FILES, SHARING = "broken_sentry/test_files.py::test_", "broken_sentry/test_sharing.py::test_"
NAMES = FILES + "a_name_is_one_component"
LINKS = FILES + "no_link_is_followed"
DEVICES = FILES + "devices_and_fifos_are_neither_made_nor_opened"
READ_ONLY = FILES + "what_is_read_only_stays_as_it_is"
FORGED_HANDLES = FILES + "forged_and_stale_handles_are_refused"
FORGED_DESCRIPTORS = FILES + "forged_descriptors_and_short_requests_leave_nothing_behind"
OWN_VIEW = FILES + "the_gofers_own_view_has_nothing_of_the_host"
LABELS = FILES + "no_file_gets_capabilities_or_a_label"
READ_ONLY_PATHS = FILES + "read_only_paths_are_read_only_in_the_gofer"
MASKED_PATHS = FILES + "masked_paths_are_hidden_in_the_gofer"
PRIVATE_IPC = SHARING + "what_is_private_stays_so"
CONFINED = "test_confinement.py::test_the_gofer_is_confined"
CLOSED_FILES = "broken_sentry/test_system_folders.py::test_what_only_root_may_read_is_neither_opened_nor_watched"
CLOSED_FOLDERS = "broken_sentry/test_system_folders.py::test_what_only_root_may_search_tells_nothing"

GUARDS = [
    guard("a name has no slash", NAMES, REQUEST.never("strchr(name, '/')")),
    guard("a name is not `..`", NAMES, REQUEST.never('!strcmp(name, "..")')),
    guard("a name is not `.`", NAMES, REQUEST.never('!strcmp(name, ".")')),
    guard("no link is followed", FILES + "a_link_that_an_outsider_swaps_in_is_not_followed",
          HANDLES.remove("O_NOFOLLOW |")),
    guard("no file is made through a link", LINKS, CHANGE.change("O_CREAT | O_EXCL", "O_CREAT")),
    guard("a name must still lead to the same file", FORGED_HANDLES,
          REQUEST.never("!gofer_identity_equals(child->identity, expected)")),
    guard("a listing covers few directories", FILES + "the_further_directories_of_a_listing_are_checked_too",
          LIST.always("count < GOFER_LIST_MAX")),
    guard("only regular files are opened", DEVICES, LOOKUP.never("file->type != S_IFREG")),
    guard("nothing of a procfs is opened", FILES + "a_procfs_in_a_volume_leads_nowhere",
          LOOKUP.always("host.f_type != PROC_SUPER_MAGIC")),
    guard("no device or FIFO is opened to be synced", DEVICES,
          LOOKUP.never("file->type != S_IFDIR && !is_safe_to_open(file)")),
    guard("an open has no flags but its access", READ_ONLY,
          LOOKUP.always("access <= O_RDWR"), RULES.change("O_NONBLOCK, O_NOATIME", "O_NONBLOCK, O_NOATIME, O_TRUNC")),
    guard("only a regular file is opened as it is made", DEVICES, CHANGE.never("!S_ISREG(creation->mode)")),
    guard("no device is made", DEVICES, CHANGE.change("case S_IFSOCK:", "case S_IFSOCK: case S_IFCHR:"),
          RULES.change("ONLY(2, mode, S_IFIFO, ALLPERMS)", "ANY")),
    guard("no whiteout is made", DEVICES, CHANGE.never("flags & ~(uint32_t)(RENAME_NOREPLACE | RENAME_EXCHANGE)"),
          RULES.change("ONLY(4, flags, RENAME_NOREPLACE, RENAME_EXCHANGE)", "ANY")),
    guard("only some attributes are set", LABELS, XATTR.change("buf_fail(&request->arguments, -EPERM);", ";")),
    guard("the Gofer cannot read trusted attributes", LABELS,
          RULES.change("KEEP(CAP_CHOWN,", 'KEEP(CAP_SYS_ADMIN, ""), KEEP(CAP_CHOWN,')),

    guard("a handle is one that was given out", FORGED_HANDLES,
          HANDLES.change("hash_first(&table->published, id)", "hash_first(&table->published, (uint32_t)id)")),
    guard("a root is one of the container's", FORGED_HANDLES, LOOKUP.never("index >= server->config.root_count")),
    guard("a stub's report is one of four", FORGED_HANDLES, MEMORY.never("report >= STUB_REPORT_COUNT")),
    guard("an operation is one of the table's", FORGED_DESCRIPTORS,
          CHANNELS.never("operation >= GOFER_OPERATION_COUNT")),
    guard("only a memory file is opened again", unit_test("gofer_server.only_memory_that_could_be_read_is_reopened"),
          MEMORY.never("fcntl(fd, F_GET_SEALS) < 0")),
    guard("only a file that can be read is opened again",
          unit_test("gofer_server.only_memory_that_could_be_read_is_reopened"),
          MEMORY.never("(fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR")),
    guard("a descriptor that came with a request is closed", FORGED_DESCRIPTORS,
          CHANNELS.remove("host_close(&request->received_fd);")),
    guard("a request brings one descriptor at most", FORGED_DESCRIPTORS,
          Source("gofer/protocol.c").change(".msg_controllen = CMSG_LEN(sizeof(*fd))}", ".msg_controllen = 24}")),
    guard("there are few channels", FILES + "floods_end_in_an_error_and_the_gofer_goes_on",
          CHANNELS.change("< GOFER_CHANNELS_MAX", "< 1000")),
    guard("few opens of FIFOs wait", SHARING + "few_opens_of_a_fifo_wait",
          FIFO.change(">= GOFER_OPENINGS_MAX", ">= 1000")),
    guard("a Gofer that has changed its ids still dies with the stand-in",
          FILES + "a_gofer_that_has_changed_its_ids_still_ends_with_the_stand_in",
          REQUEST.remove("prctl(PR_SET_PDEATHSIG, SIGKILL);")),

    guard("the Gofer leaves the host's root", OWN_VIEW, ROOTFS.remove("?: pivot(layout.top)")),
    guard("a mount's destination stays in the root", "test_mounts.py::test_a_destination_cannot_leave_the_root",
          MOUNT_POINT.remove("RESOLVE_IN_ROOT |")),
    guard("a link in the image uncovers nothing in a volume",
          "test_mounts.py::test_an_images_link_uncovers_nothing_in_a_volume",
          MOUNT_POINT.never("is_below(bind, after)")),
    guard("the Gofer's descriptors lead to no more of /proc", OWN_VIEW,
          LAUNCH.change('open_tree(AT_FDCWD, "/proc/self/fd", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)',
                        'open("/proc/self/fd", O_PATH)')),
    guard("the Gofer has a PID namespace", CONFINED,
          Source("oci/sandbox/sandbox.c").change("child_fork(gofer, CLONE_NEWPID)", "child_fork(gofer, 0)")),
    guard("the Gofer of `do` has no network", CONFINED, LAUNCH.never("unshare(CLONE_NEWNET) < 0")),
    guard("every mount is nodev", CONFINED, MOUNT_TREE.remove("| MOUNT_ATTR_NODEV")),
    guard("every mount is nosuid", CONFINED, MOUNT_TREE.remove("MOUNT_ATTR_NOSUID |")),
    guard("a read-only bind is a read-only mount", READ_ONLY, MOUNT_TREE.never("bind->flags & MOUNT_READ_ONLY")),
    guard("what is mounted below a read-only bind is read-only", FILES + "a_mount_below_a_read_only_bind_is_read_only",
          MOUNT_TREE.change("mount_tree_change(tree, AT_RECURSIVE, change)", "mount_tree_change(tree, 0, change)")),
    guard("a read-only root is a read-only mount", READ_ONLY,
          ROOTFS.change("mount_tree_make_read_only(roots[0])", "0")),
    guard("the image below an overlay is a read-only mount", FILES + "the_image_below_an_overlay_is_read_only",
          ROOTFS.remove("|| config->guest.root_overlay")),
    guard("a folder below an overlay is a read-only mount", CONFINED,
          ROOTFS.change("mount->overlay ? MOUNT_READ_ONLY : 0", "0")),
    guard("a read-only path in a mount is covered", READ_ONLY_PATHS,
          PROTECTED.change('cover_with_copy(fd, fd, "")', "0")),
    guard("a mount that is a read-only path is made so", READ_ONLY_PATHS,
          PROTECTED.change("mount_tree_change(fd, AT_RECURSIVE, change)", "0")),
    guard("a masked file is covered", MASKED_PATHS,
          PROTECTED.change('cover_with_copy(fd, AT_FDCWD, "/dev/null")', "0")),
    guard("a masked folder is covered", MASKED_PATHS,
          PROTECTED.change("return mount_tree_attach(tree, fd);", "return 0;")),
    guard("a mask is read-only", MASKED_PATHS, PROTECTED.remove("buf_put_u32(unsealed, (uint32_t)tree);")),
    guard("a bind under a mask is not served", MASKED_PATHS,
          PROTECTED.never("bind && place_of(*bind).mount == before.mount")),

    guard("a system folder's file is opened only if all may read it", CLOSED_FILES,
          LOOKUP.remove("handle_check_public(file, S_IROTH) ?:")),
    guard("a system folder is listed only if all may read it", CLOSED_FILES,
          LIST.change("handle_check_public(directory, S_IROTH)", "0")),
    guard("a system folder is watched only if all may read it", CLOSED_FILES,
          WATCH.never("handle_check_public(directory, S_IROTH)")),
    guard("a system folder's file is watched only if all may read it", CLOSED_FILES,
          WATCH.remove("handle_check_public(file, S_IROTH) ?:")),
    guard("a system folder's file shows its attributes only if all may read it", CLOSED_FILES,
          XATTR.never("handle_check_public(file, S_IROTH)")),
    guard("a system folder gives handles only if all may search it", CLOSED_FOLDERS,
          HANDLES.change("handle_check_public(directory, S_IXOTH)", "0")),
    guard("a system folder is walked only if all may search it", CLOSED_FOLDERS,
          LOOKUP.remove("handle_check_public(directory, S_IXOTH) ?:")),
    guard("a system folder's listing has attributes only if all may search it", CLOSED_FOLDERS,
          LIST.always("!handle_check_public(directory, S_IXOTH)")),
    guard("a removal tells nothing of a system folder that not all may search", CLOSED_FOLDERS,
          CHANGE.always("!handle_check_public(directory, S_IXOTH)")),
    guard("what lies in a system folder is judged as it is", CLOSED_FILES,
          HANDLES.remove("(*out)->public_only = directory->public_only;")),
    guard("the empty root is no way round a system folder's rule", CLOSED_FILES,
          LAUNCH.remove("list[0] = !config->root;")),

    guard("a private volume's FIFO is not opened", PRIVATE_IPC, FIFO.never("!fifo->shares_ipc")),
    guard("a private volume's socket is not reached", PRIVATE_IPC, SOCKET.never("!place->shares_ipc")),
    guard("an egress policy makes volumes private", PRIVATE_IPC, LAUNCH.always("!egress->policy.rule_count")),
    guard("the root's sockets and FIFOs are private",
          unit_test("gofer_server.sockets_and_fifos_of_the_root_are_never_shared"), LOOKUP.always("index > 0")),
    guard("only a FIFO is opened as one", SHARING + "only_sockets_and_fifos_of_a_volume_are_reached",
          FIFO.never("fifo->type != S_IFIFO")),
    guard("a socket's handle is no file's", SHARING + "a_peer_gives_only_bytes",
          REQUEST.never("(handle->type == HANDLE_OPEN_SOCKET) != is_open_socket")),
    guard("a peer is not shown the caller's groups", SHARING + "a_peer_is_not_shown_the_callers_groups",
          CONFINE.never("setgroups(0, NULL) < 0")),
]
