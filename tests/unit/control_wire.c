/* The control protocol as the Sentry of a container with state version 1 speaks it. It outlives an upgrade.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/control_protocol.h"
#include "sentry/net/inherited.h"
#include "tests/unit/unit.h"

UNIT_TEST(messages_keep_their_numbers)
{
	static const enum control_type in_order[] = {
		CONTROL_START,      CONTROL_EXEC,       CONTROL_SIGNAL,   CONTROL_SIGNAL_GROUP,
		CONTROL_SIGNAL_ALL, CONTROL_RESIZE,     CONTROL_LIMITS,   CONTROL_DESCRIPTOR,
		CONTROL_BEQUEATH,   CONTROL_DONE,       CONTROL_FAILED,   CONTROL_NOT_STARTED,
		CONTROL_EXITED,     CONTROL_CONNECT,    CONTROL_END_JOB,  CONTROL_DISOWN,
		CONTROL_USAGE,      CONTROL_EXPORT,     CONTROL_IMPORT,   CONTROL_ENTRY,
		CONTROL_DATA,       CONTROL_CHECKPOINT, CONTROL_FAREWELL, CONTROL_IMAGE_FILE,
		CONTROL_RESTORE,    CONTROL_REFUSED,    CONTROL_WAITING,
	};
	for (size_t number = 0; number < ARRAY_SIZE(in_order); number++)
		ck_assert_uint_eq(in_order[number], number);
}

UNIT_TEST(structs_that_are_sent_whole_keep_their_layout)
{
	struct limit_change change = {
		.memory = 1, .tasks = 2, .cpu_quota = 3, .cpu_period = 4, .cpu_count = 5};
	ck_assert_uint_eq(sizeof(change), 40);
	ck_assert_mem_eq(&change, ((int64_t[]){1, 2, 3, 4, 5}), sizeof(change));
	struct job_usage usage = {.cpu_ns = 1, .peak_resident_bytes = 2};
	ck_assert_uint_eq(sizeof(usage), 16);
	ck_assert_mem_eq(&usage, ((uint64_t[]){1, 2}), sizeof(usage));
	ck_assert_uint_eq(offsetof(struct listener_description, is_v6_only), 132);
	ck_assert_uint_eq(sizeof(struct listener_description), 136);
}

UNIT_TEST(a_process_is_sent_as_it_always_was)
{
	static const struct __attribute__((packed)) {
		uint32_t type, roles, uid, gid, group_count, group;
		uint64_t capabilities[5];
		uint8_t no_new_privs;
		uint32_t umask, oom_score_adj, policy, priority;
		uint8_t nice_from_least, reset_on_fork;
		uint16_t io_priority;
		uint32_t limits_given;
		uint64_t limits[16][2];
		uint32_t terminal_streams;
		uint16_t rows, columns;
	} head = {1, 0, 2, 3, 1, 4, {5, 6, 7, 8, 9}, 1, 10, 11, 12, 13, 34, 1, 15, 16, {{17, 18}}, 7, 19, 20};
	static const char tail[] = "/d\0p\0\1\0\0\0a\0\1\0\0\0e=f";
	struct process_spec spec = {
		.program = "p",
		.arguments = (const char *[]){"a", NULL},
		.environment = (const char *[]){"e=f", NULL},
		.directory = "/d",
		.creds = {.uid = 2,
	                  .gid = 3,
	                  .groups = (uint32_t[]){4},
	                  .group_count = 1,
	                  .no_new_privs = true},
		.umask = 10,
		.oom_score_adj = 11,
		.scheduling = {.policy = 12, .realtime_priority = 13, .nice = 14, .reset_on_fork = true},
		.io_priority = 15,
		.limits_given = 16,
		.limits.of[0] = {.soft = 17, .hard = 18},
		.terminal_streams = 7,
		.rows = 19,
		.columns = 20,
	};
	spec.creds.caps = (struct capability_sets){
		.effective = 5, .permitted = 6, .inheritable = 7, .bounding = 8, .ambient = 9};

	int ends[2];
	EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	auto_close int near = ends[0];
	auto_close int far = ends[1];
	auto_message struct control_message message = {0};
	control_put_process(&message, &spec, &(struct process_streams){{-1, -1, -1}, dup(near)});
	ck_assert_int_eq(control_send(near, &message, 0), 0);
	char bytes[1024];
	ck_assert_int_eq(read(far, bytes, sizeof(bytes)), sizeof(head) + sizeof(tail));
	ck_assert_mem_eq(bytes, &head, sizeof(head));
	ck_assert_mem_eq(bytes + sizeof(head), tail, sizeof(tail));
}
