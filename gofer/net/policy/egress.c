#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/host.h"
#include "gofer/net/policy/relay.h"

enum { DROP_REPORT_MS = 250 };

static int control_watch(struct egress *egress, int operation, struct egress_watch *watch)
{
	struct epoll_event event = {.events = watch->events | EPOLLET, .data.ptr = watch};
	return (int)host_result(epoll_ctl(egress->epoll, operation, watch->fd, &event));
}

int egress_watch_start(struct egress *egress, struct egress_watch *watch)
{
	return control_watch(egress, EPOLL_CTL_ADD, watch);
}

void egress_watch_repeat(struct egress *egress, struct egress_watch *watch)
{
	control_watch(egress, EPOLL_CTL_MOD, watch);
}

void egress_watch_close(struct egress *egress, struct egress_watch *watch)
{
	if (watch->fd >= 0)
		control_watch(egress, EPOLL_CTL_DEL, watch);
	host_close(&watch->fd);
}

int relay_dial(int type, struct endpoint to, const struct ip_address *from)
{
	union inet_address address = endpoint_to_socket(to);
	auto_close int fd = socket(address.any.sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return host_errno();
	if (from) {
		union inet_address local = endpoint_to_socket((struct endpoint){.address = *from});
		if (bind(fd, &local.any, inet_address_size(&local)) < 0)
			return host_errno();
	}
	long error = host_result(connect(fd, &address.any, inet_address_size(&address)));
	return error && error != -EINPROGRESS ? (int)error : take_fd(&fd);
}

static int watch_both_ends(struct egress *egress, struct relay *relay)
{
	/*
	 * Once an event can fire, the thread may hold a pointer to the relay, and the caller may no longer
	 * free it. So the inner end is added first, asking for nothing, and is armed after the last step that
	 * can fail.
	 */
	struct egress_watch unarmed = {.fd = relay->inner.fd};
	relay->inner.events = relay->outer.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP;
	int error = egress_watch_start(egress, &unarmed);
	if (!error && relay->outer.fd >= 0)
		error = egress_watch_start(egress, &relay->outer);
	if (!error)
		egress_watch_repeat(egress, &relay->inner);
	return error;
}

int relay_start(struct egress *egress, struct relay *relay, int type)
{
	int ends[2] = {-1, -1};
	int error = (int)host_result(socketpair(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends));
	relay->inner.fd = ends[0];
	auto_close int sentry_end = ends[1];
	egress->relay_count++;
	if (!error)
		error = watch_both_ends(egress, relay);
	if (error)
		relay_stop(egress, relay);
	return error ? error : take_fd(&sentry_end);
}

void relay_stop(struct egress *egress, struct relay *relay)
{
	egress_watch_close(egress, &relay->inner);
	egress_watch_close(egress, &relay->outer);
	if (--egress->relay_count == 0)
		pthread_cond_signal(&egress->all_stopped);
}

uint64_t relay_cookie_of(int fd)
{
	uint64_t cookie = 0;
	getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)});
	return cookie;
}

long relay_receive(struct egress *egress, int fd, size_t size, int flags)
{
	struct iovec vector = {egress->buffer, MIN(size, sizeof(egress->buffer))};
	return host_result(
		recvmsg(fd, &(struct msghdr){.msg_iov = &vector, .msg_iovlen = 1}, flags | MSG_DONTWAIT));
}

long relay_send(int fd, const void *bytes, size_t size)
{
	struct iovec vector = {(void *)bytes, size};
	return host_result(sendmsg(fd, &(struct msghdr){.msg_iov = &vector, .msg_iovlen = 1},
	                           MSG_DONTWAIT | MSG_NOSIGNAL));
}

/* The Sentry waits for a byte in reply, so that no program runs before its line is written. */
static void exec_reported(struct egress *egress, struct egress_watch *watch, uint32_t events)
{
	long size = relay_receive(egress, watch->fd, AUDIT_EXEC_REPORT_MAX, 0);
	if (size <= 0)
		return;
	audit_exec_report(&egress->gate.audit, buf_reading(egress->buffer, (size_t)size));
	ignore_result(channel_send_bytes(watch->fd, "", 1, MSG_DONTWAIT)); /* the Sentry may have ended */
	egress_watch_repeat(egress, watch);
}

static void *serve(void *argument)
{
	struct egress *egress = argument;
	int64_t report_at = 0;
	for (int timeout = -1;;) {
		/* One event at a time, since handling it may free the watch that another would name. */
		struct epoll_event event;
		int count = epoll_wait(egress->epoll, &event, 1, timeout);
		pthread_mutex_lock(&egress->lock);
		if (count == 1) {
			struct egress_watch *watch = event.data.ptr;
			watch->ready(egress, watch, event.events);
		}

		int64_t now = host_clock(CLOCK_MONOTONIC);
		if (now >= report_at) {
			audit_report_dropped(&egress->gate.audit);
			report_at = now + DROP_REPORT_MS * NS_PER_MS;
		}
		timeout = audit_can_report_dropped(&egress->gate.audit) ? DROP_REPORT_MS : -1;
		pthread_mutex_unlock(&egress->lock);
	}
	return NULL;
}

bool egress_is_wanted(const struct policy *policy, int audit_log)
{
	return policy->rule_count > 0 || policy->capped || audit_log >= 0;
}

int egress_start(const struct egress_config *config, struct egress **out)
{
	*out = NULL;
	if (!egress_is_wanted(config->policy, config->audit_log))
		return 0;
	auto_free struct egress *egress = alloc_new(struct egress);
	if (!egress)
		return -ENOMEM;
	auto_close int epoll = epoll_create1(EPOLL_CLOEXEC);
	if (epoll < 0)
		return host_errno();
	pthread_mutex_init(&egress->lock, NULL);
	pthread_cond_init(&egress->all_stopped, NULL);
	egress->gate = gate_create(config->policy, config->audit_log);
	egress->epoll = epoll;
	egress->exec_reports = (struct egress_watch){config->exec_reports, EPOLLIN | EPOLLOUT, exec_reported};

	int error = config->exec_reports < 0 ? 0 : egress_watch_start(egress, &egress->exec_reports);
	pthread_t thread;
	if (!error)
		error = -pthread_create(&thread, NULL, serve, egress);
	if (error)
		return error;
	take_fd(&epoll);
	*out = take(egress);
	return 0;
}

void egress_finish(struct egress *egress)
{
	int64_t end = host_clock(CLOCK_MONOTONIC) + EGRESS_FINISH_MS * NS_PER_MS;
	struct timespec deadline = {end / NS_PER_SECOND, end % NS_PER_SECOND};
	pthread_mutex_lock(&egress->lock);
	while (egress->relay_count &&
	       !pthread_cond_clockwait(&egress->all_stopped, &egress->lock, CLOCK_MONOTONIC, &deadline))
		continue;
	relay_streams_abandon(egress);
	egress_unlock(egress);
}

void egress_unlock(struct egress *egress)
{
	/* The thread keeps the time for reporting dropped lines, so it must learn that there are some. */
	if (audit_can_report_dropped(&egress->gate.audit) && egress->exec_reports.fd >= 0)
		egress_watch_repeat(egress, &egress->exec_reports);
	pthread_mutex_unlock(&egress->lock);
}

static int open_relay(struct egress *egress, int type, struct endpoint to, const struct ip_address *from)
{
	if (egress_is_full(egress))
		return -ENOBUFS;
	if (type == SOCK_STREAM)
		return relay_stream_open(egress, to, from);
	return type == SOCK_DGRAM ? relay_datagrams_open(egress, to, from) : -EPROTONOSUPPORT;
}

int egress_connect(struct egress *egress, int type, const struct sockaddr_in6 *to,
                   const struct in6_addr *from, int *fd)
{
	struct endpoint endpoint = {.port = ntohs(to->sin6_port)};
	memcpy(endpoint.address.bytes, &to->sin6_addr, sizeof(endpoint.address.bytes));
	struct ip_address source;
	memcpy(source.bytes, from, sizeof(source.bytes));
	bool is_any = IN6_IS_ADDR_UNSPECIFIED(from) || (ip_address_is_v4(source) && !from->s6_addr32[3]);
	pthread_mutex_lock(&egress->lock);
	int result = open_relay(egress, type, endpoint, is_any ? NULL : &source);
	egress_unlock(egress);
	if (result >= 0)
		*fd = result;
	return MIN(result, 0);
}
