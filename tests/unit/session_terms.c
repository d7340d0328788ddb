/* The terms as the keeper of a session sends them. It outlives an upgrade. */
#include <sys/socket.h>

#include "base/host.h"
#include "oci/do/visit.h"
#include "sentry/control_protocol.h"
#include "tests/unit/unit.h"

UNIT_TEST(the_terms_of_a_session_of_version_1_are_understood)
{
	static const struct __attribute__((packed)) {
		uint64_t timeout_ns, output_bytes, disk_bytes;
		uint8_t json, memory_is_unenforced, writes_through;
		char folder[3];
		uint32_t uid, gid;
		char directory[3], variable[4];
	} sent = {1, 2, 3, 1, 0, 1, "/w", 4, 5, "/d", "e=f"};
	int ends[2];
	EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	auto_close int near = ends[0];
	auto_close int far = ends[1];
	auto_message struct control_message message = {
		.type = CONTROL_DONE, .value = 1, .payload = buf_growing(sizeof(sent))};
	buf_put(&message.payload, &sent, sizeof(sent));
	EXPECT(control_send(near, &message, 0) == 0);

	struct arena owner = {0};
	struct terms terms = {0};
	EXPECT(visit_receive_terms(far, &owner, &terms) == 0);
	ck_assert(terms.limits.timeout_ns == 1 && terms.limits.output_bytes == 2 && terms.disk_bytes == 3);
	ck_assert(terms.json && !terms.memory_is_unenforced && terms.writes_through);
	ck_assert(terms.process.creds.uid == 4 && terms.process.creds.gid == 5);
	ck_assert_str_eq(terms.working_folder, "/w");
	ck_assert_str_eq(terms.process.directory, "/d");
	ck_assert_str_eq(terms.process.environment[0], "e=f");
	arena_free(&owner);
}
