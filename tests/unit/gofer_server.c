/* The Gofer's server against a Sentry that asks for what it was not given. */
#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/protocol.h"
#include "gofer/server.h"
#include "tests/unit/unit.h"

enum { ROOT_FOLDER, ROOT_PROCFS, ROOT_DEVICE, ROOT_VOLUME, ROOT_COUNT };

/* The scratch folder holds "secret" and "root", which holds "file", "folder", "fifo" and two links out. */
static char scratch[] = "/tmp/glacis-gofer-XXXXXX";
static int outside, channel, reply_fd = -1;
static uint64_t root;
static uint8_t request_bytes[2 * GOFER_MESSAGE_MAX], reply_bytes[GOFER_MESSAGE_MAX];
static struct buf request, reply;
static bool shares_ipc;

static void begin(uint32_t operation)
{
	request = buf_over(request_bytes, sizeof(request_bytes));
	buf_put_u32(&request, 0);
	buf_put_u32(&request, operation);
}

static int exchange_with(int fd)
{
	host_close(&reply_fd);
	reply = buf_over(reply_bytes, sizeof(reply_bytes));
	EXPECT(gofer_message_send(channel, &request, fd, 0) == 0);
	EXPECT(gofer_message_receive(channel, &reply, &reply_fd) == 0);
	return (int)buf_get_u32(&reply);
}

static int exchange(void)
{
	return exchange_with(-1);
}

static void put_name(uint64_t handle, const char *name)
{
	buf_put_u64(&request, handle);
	buf_put_string(&request, name);
}

static void put_target(uint64_t handle, struct gofer_identity identity, const char *name)
{
	buf_put_u64(&request, handle);
	buf_put(&request, &identity, sizeof(identity));
	buf_put_string(&request, name);
}

static struct gofer_identity identity_of(int directory, const char *path)
{
	struct stat status;
	EXPECT(fstatat(directory, path, &status, AT_SYMLINK_NOFOLLOW) == 0);
	return (struct gofer_identity){status.st_dev, status.st_ino};
}

/* Names a child of the root, with its true identity. */
static void begin_on(uint32_t operation, const char *name)
{
	auto_close int folder = openat(outside, "root", O_PATH);
	begin(operation);
	put_target(root, identity_of(folder, name), name);
}

static uint64_t reply_handle(void)
{
	buf_get_view(&reply, sizeof(struct gofer_attributes));
	return buf_get_u64(&reply);
}

static uint64_t attach(uint32_t index)
{
	begin(GOFER_ATTACH);
	buf_put_u32(&request, index);
	EXPECT(exchange() == 0);
	return reply_handle();
}

static uint64_t hold(const char *name)
{
	begin_on(GOFER_HOLD, name);
	EXPECT(exchange() == 0);
	return buf_get_u64(&reply);
}

/* Returns the first step's result. `second` may be NULL. */
static int walk(uint64_t start, const char *first, const char *second)
{
	begin(GOFER_WALK);
	buf_put_u64(&request, start);
	buf_put_u8(&request, true);
	buf_put_u32(&request, second ? 2 : 1);
	for (const char *name = first; name; name = take(second)) {
		buf_put_string(&request, name);
		buf_put_u64(&request, 0);
	}
	int result = exchange();
	buf_get_view(&reply, sizeof(struct gofer_attributes));
	return result < 0 ? result : (int)buf_get_u32(&reply);
}

static int open_handle(uint64_t handle, uint32_t access)
{
	begin(GOFER_OPEN);
	put_target(handle, (struct gofer_identity){0}, "");
	buf_put_u32(&request, access);
	return exchange();
}

static int create(const char *name, uint32_t mode, uint32_t access)
{
	begin(GOFER_CREATE);
	put_name(root, name);
	buf_put(&request, &(struct gofer_creation){mode, getuid(), getgid(), access},
	        sizeof(struct gofer_creation));
	buf_put_string(&request, "target");
	return exchange();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static void remove_scratch(void)
{
	nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void *serve(void *config)
{
	EXPECT(gofer_serve(config) == 0);
	return NULL;
}

static void start_server(void)
{
	EXPECT(mkdtemp(scratch) && chdir(scratch) == 0 && atexit(remove_scratch) == 0);
	EXPECT(mkdir("root", 0755) == 0 && mkdir("root/folder", 0755) == 0 && mkfifo("root/fifo", 0644) == 0);
	EXPECT(mknod("secret", S_IFREG | 0600, 0) == 0 && mknod("root/file", S_IFREG | 0644, 0) == 0);
	EXPECT(symlink("..", "root/up") == 0 && symlink("../secret", "root/leak") == 0);
	outside = open(".", O_PATH);

	static int roots[ROOT_COUNT];
	static struct gofer_config config;
	roots[ROOT_FOLDER] = open("root", O_PATH);
	roots[ROOT_VOLUME] = open("root", O_PATH);
	roots[ROOT_PROCFS] = open("/proc/self", O_PATH);
	roots[ROOT_DEVICE] = open("/dev/null", O_PATH);
	int ends[2];
	EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
	config = (struct gofer_config){.channel = ends[0],
	                               .roots = roots,
	                               .root_count = ROOT_COUNT,
	                               .stub_processes = open("/proc", O_PATH),
	                               .shares_ipc = shares_ipc};
	EXPECT(chdir("/proc/self/fd") == 0);
	channel = ends[1];
	pthread_t thread;
	EXPECT(pthread_create(&thread, NULL, serve, &config) == 0);
	root = attach(ROOT_FOLDER);
}

static struct stat secret_status(void)
{
	struct stat status;
	EXPECT(fstatat(outside, "secret", &status, 0) == 0);
	return status;
}

static int count_descriptors(void)
{
	int count = 0;
	for (int fd = 0; fd < 1024; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

UNIT_TEST(a_walk_can_open_its_last_name)
{
	start_server();
	ck_assert_int_eq(walk(root, "file", NULL), 0);
	ck_assert_int_eq(fcntl(reply_fd, F_GETFL) & (O_ACCMODE | O_PATH), O_RDONLY);
	ck_assert_int_eq(walk(root, "missing", NULL), -ENOENT);
}

UNIT_LOOP_TEST(a_name_is_one_plain_component, 5)
{
	const char *name = (const char *[]){"..", ".", "../secret", "folder/../../secret", "/etc"}[_i];
	start_server();
	ck_assert_int_eq(walk(root, name, NULL), -EINVAL);
	ck_assert_int_eq(create(name, S_IFREG | 0644, O_RDWR), -EINVAL);
	begin(GOFER_HOLD);
	put_target(root, identity_of(outside, "secret"), name);
	ck_assert_int_eq(exchange(), -EINVAL);
	begin(GOFER_REMOVE);
	put_name(root, name);
	buf_put_u8(&request, false);
	ck_assert_int_eq(exchange(), -EINVAL);
	begin(GOFER_RENAME);
	put_name(root, "file");
	put_name(root, name);
	buf_put_u32(&request, 0);
	ck_assert_int_eq(exchange(), -EINVAL);
}

UNIT_TEST(a_walk_ends_at_a_link)
{
	start_server();
	ck_assert_int_eq(walk(root, "up", "secret"), 0);
	ck_assert_uint_eq(reply_handle(), 0);
	ck_assert_str_eq(buf_get_string(&reply), "..");
	ck_assert_uint_eq(buf_left(&reply), 0);
	ck_assert_int_eq(reply_fd, -1);
}

UNIT_TEST(the_handle_of_a_link_is_no_way_to_its_target)
{
	start_server();
	uint64_t up = hold("up");
	ck_assert_int_eq(walk(up, "secret", NULL), -ENOTDIR);
	begin(GOFER_HOLD);
	put_target(up, identity_of(outside, "secret"), "secret");
	ck_assert_int_eq(exchange(), -ENOTDIR);
	begin_on(GOFER_LIST, "up");
	buf_put_space(&request, sizeof(uint64_t) + 1);
	ck_assert_int_eq(exchange(), -ENOTDIR);
}

UNIT_TEST(changes_to_a_link_leave_its_target_alone)
{
	start_server();
	struct stat before = secret_status();
	struct gofer_change change = {0777, GOFER_UNCHANGED, GOFER_UNCHANGED, .modified = {1, 0}};
	begin_on(GOFER_CHANGE, "leak");
	buf_put(&request, &change, sizeof(change));
	ck_assert_int_eq(exchange(), -EOPNOTSUPP);
	change.mode = GOFER_UNCHANGED;
	begin_on(GOFER_CHANGE, "leak");
	buf_put(&request, &change, sizeof(change));
	ck_assert_int_eq(exchange(), 0);
	begin_on(GOFER_SET_XATTR, "leak");
	buf_put_string(&request, "user.mark");
	buf_put_u32(&request, 0);
	ck_assert_int_eq(exchange(), -EPERM);
	begin_on(GOFER_LINK, "leak");
	put_name(root, "copy");
	ck_assert_int_eq(exchange(), 0);
	ck_assert_int_eq(create("leak", S_IFREG | 0644, O_RDWR), -EEXIST);

	struct stat after = secret_status();
	ck_assert_mem_eq(&after, &before, sizeof(after));
}

UNIT_TEST(only_regular_files_are_opened)
{
	start_server();
	const uint64_t others[] = {root, hold("folder"), hold("fifo"), hold("leak"), attach(ROOT_DEVICE)};
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		ck_assert_int_eq(open_handle(others[i], O_RDONLY), -EACCES);
		ck_assert_int_eq(reply_fd, -1);
	}
	ck_assert_int_eq(open_handle(hold("file"), O_PATH), -EINVAL);
	ck_assert_int_eq(open_handle(hold("file"), O_RDWR), 0);
}

UNIT_TEST(a_procfs_below_a_root_is_not_opened)
{
	start_server();
	ck_assert_int_eq(walk(attach(ROOT_PROCFS), "status", NULL), 0);
	ck_assert_int_eq(reply_fd, -1);
}

UNIT_TEST(no_device_is_made)
{
	start_server();
	ck_assert_int_eq(create("node", S_IFCHR | 0666, GOFER_NOT_OPENED), -EPERM);
	ck_assert_int_eq(create("node", S_IFBLK | 0666, GOFER_NOT_OPENED), -EPERM);
	ck_assert_int_eq(create("node", S_IFREG | 0666, O_PATH), -EINVAL);
	begin(GOFER_RENAME);
	put_name(root, "file");
	put_name(root, "moved");
	buf_put_u32(&request, RENAME_WHITEOUT);
	ck_assert_int_eq(exchange(), -EINVAL);
}

UNIT_TEST(a_name_that_leads_to_another_file_now_is_stale)
{
	start_server();
	begin_on(GOFER_STAT, "file");
	ck_assert_int_eq(renameat(outside, "root/leak", outside, "root/file"), 0);
	ck_assert_int_eq(exchange(), -ESTALE);
}

UNIT_TEST(forged_and_released_handles_are_refused)
{
	start_server();
	uint64_t file = hold("file");
	ck_assert_int_eq(open_handle(0, O_RDONLY), -EBADF);
	ck_assert_int_eq(open_handle(file + 1, O_RDONLY), -EBADF);
	buf_reset(&request);
	buf_put_u32(&request, 2);
	buf_put_u64(&request, file);
	buf_put_u64(&request, file);
	buf_put_u32(&request, GOFER_RELEASE);
	ck_assert_int_eq(gofer_message_send(channel, &request, -1, 0), 0);
	ck_assert_uint_ne(hold("file"), file);
	ck_assert_int_eq(open_handle(file, O_RDONLY), -EBADF);
	begin(GOFER_ATTACH);
	buf_put_u32(&request, ROOT_COUNT);
	ck_assert_int_eq(exchange(), -EINVAL);
}

UNIT_TEST(only_memory_that_could_be_read_is_reopened)
{
	start_server();
	int memory = memfd_create("test", 0);
	begin(GOFER_REOPEN_READ_ONLY);
	ck_assert_int_eq(exchange_with(memory), 0);
	ck_assert_int_eq(fcntl(reply_fd, F_GETFL) & O_ACCMODE, O_RDONLY);

	char name[32];
	snprintf(name, sizeof(name), "/proc/self/fd/%d", memory);
	const int others[] = {-1, outside, channel, open(name, O_WRONLY), open(name, O_PATH)};
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		ck_assert_int_eq(exchange_with(others[i]), -EBADF);
}

UNIT_TEST(only_listed_reports_of_a_stub_are_read)
{
	start_server();
	for (uint32_t report = 0; report <= STUB_REPORT_COUNT; report++) {
		begin(GOFER_STUB_REPORT);
		buf_put_u32(&request, (uint32_t)getpid());
		buf_put_u32(&request, 0);
		buf_put_u32(&request, report);
		ck_assert_int_eq(exchange() == -EINVAL, report == STUB_REPORT_COUNT);
		ck_assert_int_eq(reply_fd, -1);
	}
}

UNIT_TEST(channels_are_bounded)
{
	start_server();
	begin(GOFER_NEW_CHANNEL);
	buf_put_u32(&request, INT32_MAX);
	for (int count = 1; count < GOFER_CHANNELS_MAX; count++) {
		ck_assert_int_eq(exchange(), 0);
		ck_assert_int_ge(take_fd(&reply_fd), 0);
	}
	ck_assert_int_eq(exchange(), -EAGAIN);
}

UNIT_TEST(malformed_requests_get_an_error_and_leak_nothing)
{
	start_server();
	int before = count_descriptors();
	begin(GOFER_OPERATION_COUNT);
	ck_assert_int_eq(exchange_with(outside), -ENOSYS);
	begin(GOFER_STAT);
	buf_put_space(&request, GOFER_MESSAGE_MAX);
	ck_assert_int_eq(exchange_with(outside), -EMSGSIZE);
	for (uint32_t operation = GOFER_NEW_CHANNEL; operation < GOFER_OPERATION_COUNT; operation++) {
		begin(operation);
		ck_assert(operation == GOFER_WATCHER || operation == GOFER_SETTLE || exchange() < 0);
	}
	begin_on(GOFER_OPEN, "file");
	buf_put_u32(&request, O_RDONLY);
	while (--request.size)
		ck_assert_int_lt(exchange(), 0);
	ck_assert_int_eq(count_descriptors(), before);
}

static int request_fifo(uint64_t handle, bool waits)
{
	begin(GOFER_OPEN_FIFO);
	buf_put_u64(&request, handle);
	buf_put_u32(&request, O_RDONLY);
	buf_put_u8(&request, waits);
	return exchange();
}

static int open_fifo(uint64_t handle)
{
	return request_fifo(handle, false);
}

static int bind_socket(const char *name, uint32_t type)
{
	begin(GOFER_BIND);
	put_name(root, name);
	buf_put(&request, &(struct gofer_creation){0600, getuid(), getgid(), 0},
	        sizeof(struct gofer_creation));
	buf_put_u32(&request, type);
	return exchange();
}

static int connect_socket(const char *name)
{
	begin_on(GOFER_CONNECT, name);
	buf_put(&request, &(struct gofer_ids){getuid(), getgid()}, sizeof(struct gofer_ids));
	buf_put_u32(&request, SOCK_DGRAM);
	return exchange();
}

static void check_that_nothing_is_shared(void)
{
	ck_assert_int_eq(create("name", S_IFSOCK | 0600, GOFER_NOT_OPENED), 0);
	ck_assert_int_eq(connect_socket("name"), -EOPNOTSUPP);
	ck_assert_int_eq(bind_socket("other", SOCK_DGRAM), -EOPNOTSUPP);
	ck_assert_int_eq(open_fifo(hold("fifo")), -EOPNOTSUPP);
}

UNIT_TEST(sockets_and_fifos_are_closed_unless_they_are_shared)
{
	start_server();
	root = attach(ROOT_VOLUME);
	check_that_nothing_is_shared();
}

UNIT_TEST(sockets_and_fifos_of_the_root_are_never_shared)
{
	shares_ipc = true;
	start_server();
	check_that_nothing_is_shared();
}

UNIT_TEST(only_a_fifo_is_opened_as_one_and_no_link_leads_to_a_socket)
{
	shares_ipc = true;
	start_server();
	root = attach(ROOT_VOLUME);
	const uint64_t others[] = {root, hold("file"), hold("leak"), attach(ROOT_DEVICE)};
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		ck_assert_int_eq(open_fifo(others[i]), -EINVAL);
	ck_assert_int_eq(open_fifo(hold("fifo")), 0);

	ck_assert_int_eq(bind_socket("up/escape", SOCK_DGRAM), -EINVAL);
	ck_assert_int_eq(bind_socket("leak", SOCK_DGRAM), -EEXIST);
	ck_assert_int_eq(bind_socket("target", SOCK_RAW), -EINVAL);
	ck_assert_int_eq(bind_socket("target", SOCK_DGRAM), 0);
	ck_assert_int_eq(create("link", S_IFLNK, GOFER_NOT_OPENED), 0);
	ck_assert_int_eq(connect_socket("link"), -ECONNREFUSED);
}

UNIT_TEST(an_open_of_a_fifo_that_the_sentry_cannot_wait_for_never_begins)
{
	shares_ipc = true;
	start_server();
	root = attach(ROOT_VOLUME);
	ck_assert_int_eq(request_fifo(hold("fifo"), true), 0);
	ck_assert_int_eq(shutdown(reply_fd, SHUT_WR), 0);
	ck_assert_int_eq(read(reply_fd, &(char){0}, 1), 0);
	ck_assert_int_eq(host_result(openat(outside, "root/fifo", O_WRONLY | O_NONBLOCK)), -ENXIO);
}

UNIT_TEST(a_socket_stays_in_the_gofer_and_is_no_file)
{
	shares_ipc = true;
	start_server();
	root = attach(ROOT_VOLUME);
	ck_assert_int_eq(bind_socket("name", SOCK_DGRAM), 0);
	ck_assert_int_eq(connect_socket("name"), 0);
	ck_assert_int_eq(epoll_wait(reply_fd, &(struct epoll_event){0}, 1, 0), 1);
	buf_get_view(&reply, sizeof(struct gofer_ids));
	ck_assert_int_eq(open_handle(buf_get_u64(&reply), O_RDWR), -EBADF);
	begin(GOFER_RECEIVE);
	buf_put_u64(&request, root);
	ck_assert_int_eq(exchange(), -EBADF);
}

UNIT_TEST(a_result_from_the_wire_is_never_a_count_or_a_restart_code)
{
	static const int32_t forged[] = {1, INT32_MAX, -512, -516, INT32_MIN};
	for (size_t i = 0; i < ARRAY_SIZE(forged); i++)
		ck_assert_int_eq(gofer_result_from_wire(forged[i]), -EIO);
	ck_assert_int_eq(gofer_result_from_wire(-EHWPOISON), -EHWPOISON);
	ck_assert_int_eq(gofer_result_from_wire(0), 0);
}
