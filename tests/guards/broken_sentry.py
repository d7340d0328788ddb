"""What keeps a Sentry that has been taken over from the host's calls, processes and network, and from its callers."""
from guards.guard import Source, guard, unit_test
from guards.hostile_guest import FILTER as STUB_FILTER, STUB_VERDICTS

RULES, CONFINE, SANDBOX, LAUNCH_SENTRY, LAUNCH_GOFER, LAUNCH_NETWORK = (
    Source(f"oci/sandbox/{name}.c")
    for name in ("filter_rules", "confine", "sandbox", "launch_sentry", "launch_gofer", "launch_network"))
STREAMS = Source("oci/stand_in/streams.c")
CHECKPOINT = Source("oci/image/checkpoint.c")
NET_SERVER, GATE = Source("gofer/net/server.c"), Source("gofer/net/policy/gate.c")

HOST, NETWORK = "broken_sentry/test_host.py::test_", "broken_sentry/test_network.py::test_"
CONFINEMENT = "test_confinement.py::test_"
INHERITANCE = HOST + "it_inherits_no_file_and_no_stack_guard"
TERMINAL = HOST + "it_cannot_type_at_a_terminal_or_change_it"
BAD_STREAMS = HOST + "a_stream_that_would_lead_elsewhere_never_reaches_it"
NAMESPACES = CONFINEMENT + "the_sentry_has_empty_namespaces_of_its_own"
UNPRIVILEGED = CONFINEMENT + "the_sentry_is_unprivileged_and_holds_no_directory"
STUBS = CONFINEMENT + "only_stubs_live_with_the_sentry_and_none_maps_it"
NETWORK_GOFER = CONFINEMENT + "the_network_gofer_has_no_files"
POLICY = NETWORK + "a_policy_holds"
NO_HOST_SOCKET = NETWORK + "under_a_policy_no_socket_of_the_host_is_handed_over"
PLAIN_SOCKETS = NETWORK + "without_a_policy_it_gets_only_plain_sockets"
BAD_IMAGES = "broken_sentry/test_checkpoint.py::test_a_stream_that_is_not_well_formed_leaves_no_image"
FILTER_VERDICTS = unit_test("filter.each_call_meets_its_verdict")

GUARDS = [
    guard("the Sentry has a filter", TERMINAL, LAUNCH_SENTRY.change("filter_load(&sentry_filter)", "0")),
    guard("a filter refuses what it does not list", HOST + "only_the_listed_calls_reach_the_host",
          Source("oci/sandbox/compile_filters.c").change("SCMP_ACT_TRAP", "SCMP_ACT_ERRNO(EPERM)")),
    guard("a filter refuses the other entries", HOST + "another_entry_ends_the_sandbox",
          Source("oci/sandbox/compile_filters.c").change("BADARCH, SCMP_ACT_KILL_PROCESS", "BADARCH, SCMP_ACT_ALLOW")),
    guard("the Sentry's ioctls are listed", TERMINAL, RULES.change("IS(1, request, PAGE_MAP_SCAN)", "ANY")),
    guard("the Sentry's fcntls are listed", TERMINAL,
          RULES.change("IS(1, command, F_GETPIPE_SZ, F_SETPIPE_SZ)", "ANY")),
    guard("a send cannot connect", POLICY, RULES.change("ONLY(2, flags, MSG_DONTWAIT, MSG_NOSIGNAL)", "ANY")),
    guard("no memory becomes executable", FILTER_VERDICTS,
          RULES.change('"stack guards; never executable", ONLY(2, prot, PROT_READ, PROT_WRITE)', '"", ANY')),
    guard("clone makes only threads", FILTER_VERDICTS,
          RULES.change('ALLOW(rseq,', 'ALLOW(clone, "", ANY), ALLOW(rseq,')),
    guard("an order's advice is limited", STUB_VERDICTS,
          STUB_FILTER.change("ORDERED(msync,", 'ORDERED(madvise, "", ANY), ORDERED(msync,')),
    guard("an order's mapping flags are limited", STUB_VERDICTS,
          STUB_FILTER.remove('IF(LOW(3), "flags", ONLY_BITS, MAP_FLAGS),')),
    guard("an order's clone flags are limited", STUB_VERDICTS,
          STUB_FILTER.remove('IF(LOW(0), "flags", EQUALS, STUB_FORK_FLAGS),')),
    guard("the Gofer has a filter", CONFINEMENT + "the_gofer_is_confined",
          LAUNCH_GOFER.change("filter_load(&gofer_filter)", "0")),
    guard("the network Gofer has a filter", NETWORK_GOFER, LAUNCH_NETWORK.change("filter_load(&network_filter)", "0")),

    guard("the Sentry has a PID namespace", HOST + "it_reaches_no_process_outside",
          SANDBOX.change("CLONE_NEWUSER | CLONE_NEWPID", "CLONE_NEWUSER")),
    guard("the Sentry has a network namespace", NAMESPACES, LAUNCH_SENTRY.remove("| CLONE_NEWNET")),
    guard("the Sentry has an IPC namespace", NAMESPACES, LAUNCH_SENTRY.remove("| CLONE_NEWIPC")),
    guard("the Sentry has an empty root", NAMESPACES, LAUNCH_SENTRY.change("rootfs_enter_empty()", "0")),
    guard("the Sentry leaves the caller's session", NAMESPACES, CONFINE.never("setsid() < 0")),
    guard("the Sentry is not the host's root", UNPRIVILEGED,
          SANDBOX.change("launch->unprivileged.uid, 1", "geteuid(), 1"),
          CONFINE.never('!faccessat(AT_FDCWD, "/proc/sys/vm/mmap_rnd_bits", R_OK, AT_EACCESS)')),
    guard("capabilities are dropped", UNPRIVILEGED, CONFINE.remove("error = keep_capabilities(capabilities);")),
    guard("the bounding set is narrowed", UNPRIVILEGED, CONFINE.never("prctl(PR_CAPBSET_DROP, number) < 0")),
    guard("the Sentry is not dumpable", UNPRIVILEGED, CONFINE.change("PR_SET_DUMPABLE, 0", "PR_SET_DUMPABLE, 1")),
    guard("no thread can become real-time", HOST + "it_cannot_take_a_real_time_priority",
          CONFINE.never("setrlimit(RLIMIT_RTPRIO, &none) < 0")),
    guard("the caller's environment is wiped", UNPRIVILEGED,
          CONFINE.change("explicit_bzero(*variable, strlen(*variable));", ";")),
    guard("the caller's descriptors are closed", INHERITANCE,
          CONFINE.change("descriptors_keep_only(kept, count)", "0")),
    guard("each process draws its own stack guard", INHERITANCE,
          SANDBOX.remove('__asm__ volatile("mov %0, %%fs:0x28" : : "r"(guard << 8) : "memory");')),
    guard("no directory is passed on as a stream", BAD_STREAMS, STREAMS.never("S_ISDIR(file.st_mode)")),
    guard("no socket that sends to any address is passed on", BAD_STREAMS,
          STREAMS.never("!sends_only_to_its_peer(fd)")),
    guard("the network Gofer has an empty root", NETWORK_GOFER, LAUNCH_NETWORK.change("rootfs_enter_empty()", "0")),
    guard("the network Gofer is not root", NETWORK_GOFER,
          LAUNCH_NETWORK.change("confine_ids(&launch->unprivileged)", "0")),

    guard("a log line is escaped", HOST + "what_it_logs_stays_one_line_of_text",
          Source("base/log.c").change("current_sink(level, buf_text(&escaped))", "current_sink(level, message)")),
    guard("a message that makes no sense ends the sandbox", HOST + "nonsense_to_the_stand_in_ends_the_sandbox[unknown]",
          Source("oci/stand_in/stand_in.c").change("else end_by_loss", "else if (error) end_by_loss")),
    guard("a frame of an image has a bounded size", BAD_IMAGES,
          CHECKPOINT.always("frame->size && frame->size <= IMAGE_FRAME_MAX")),
    guard("an image's memory follows its file", BAD_IMAGES,
          CHECKPOINT.change("has_data && draft->memory_count", "has_data")),
    guard("the Sentry names no file of an image", BAD_IMAGES,
          CHECKPOINT.change("FRAME_MEMORY_FILE && !frame->size", "FRAME_MEMORY_FILE")),
    guard("an image that was cut short is refused", BAD_IMAGES,
          CHECKPOINT.change("cut_short ? file_channel_refuse(&checkpoint->stream) : 0", "0")),

    guard("a connection is judged", POLICY,
          GATE.change("policy_allows_endpoint(gate->policy, to)) return PASSAGE_OPEN", "true) return PASSAGE_OPEN")),
    guard("a datagram's peer is judged", POLICY,
          GATE.change("policy_allows_endpoint(gate->policy, to)) return gate_allowance",
                      "true) return gate_allowance")),
    guard("under a policy, a request is not served directly", NO_HOST_SOCKET,
          NET_SERVER.change("call->fd >= 0) return -EPERM;", "call->fd >= 0) return serve_directly(call);")),
    guard("under a policy, there is no ICMP echo", NO_HOST_SOCKET, NET_SERVER.remove("|| call->request.is_echo")),
    guard("under a policy, a listener stays in the network Gofer", NO_HOST_SOCKET,
          NET_SERVER.remove("call->fd = ports_hold(egress, call->fd);")),
    guard("a port answers only to its handle", unit_test("net_server.a_port_answers_only_to_its_handle"),
          Source("gofer/net/policy/ports.c").change("tree_find(&egress->ports, cookie)", "tree_first(&egress->ports)")),
    guard("a sandbox of `do` gets no port", unit_test("net_server.an_outbound_only_sandbox_gets_no_port"),
          NET_SERVER.always("!config->outbound_only")),
    guard("a relay cannot send to a name", POLICY,
          Source("gofer/net/policy/egress.c").change(
              "socketpair(AF_UNIX, type |", "socketpair(AF_UNIX, (type == SOCK_STREAM ? type : SOCK_DGRAM) |"),
          RULES.change("SOCK_NONBLOCK | SOCK_CLOEXEC, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)), ALLOW(epoll",
                       "SOCK_NONBLOCK | SOCK_CLOEXEC, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC)), ALLOW(epoll")),
    guard("only IP sockets are made", PLAIN_SOCKETS, NET_SERVER.never("!is_ip_family(request->family)")),
    guard("no raw socket is made", PLAIN_SOCKETS,
          NET_SERVER.never("request->type != SOCK_STREAM && request->type != SOCK_DGRAM")),
    guard("only listed options are set", PLAIN_SOCKETS,
          NET_SERVER.never("!net_option_is_forwarded(option.level, option.name)")),
    guard("netlink is asked only for lists", PLAIN_SOCKETS,
          Source("gofer/net/listing.c").never("type != RTM_GETLINK && type != RTM_GETADDR && type != RTM_GETROUTE")),
    guard("the network Gofer acts only on IP sockets", unit_test("net_server.acts_on_no_other_descriptor"),
          NET_SERVER.change("make_socket(call) : check_socket(call)", "make_socket(call) : 0")),
    guard("a socket of the caller's network is not connected",
          NETWORK + "a_socket_of_the_callers_is_no_way_into_the_callers_network",
          NET_SERVER.never("leaves_network(&call, own_network)")),
    guard("the log cannot be shut down", NETWORK + "it_cannot_silence_the_log_that_the_gofers_share",
          NET_SERVER.never("socket_option(fd, SO_TYPE, sizeof(int)) != SOCK_STREAM")),
    guard("without a network there is no channel to ask on", NETWORK + "without_a_network_there_is_nobody_to_ask",
          SANDBOX.change("error || request->options.no_network ?", "error ?")),
]
