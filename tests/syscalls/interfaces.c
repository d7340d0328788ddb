/* How a program learns about the network: netlink, the interface ioctls and /proc/net. */
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "tests/syscalls/streams.h"

struct link_request {
	struct nlmsghdr header;
	struct ifinfomsg link;
};

struct answer {
	struct nlmsghdr header;
	union {
		struct nlmsgerr error;
		struct ifinfomsg link;
		char bytes[2048];
	};
};

static int route_socket(void)
{
	return OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
}

static struct answer ask_about_link(int fd, uint16_t type, int index)
{
	struct link_request request = {{sizeof(request), type, NLM_F_REQUEST, 42, 0}, {.ifi_index = index}};
	struct answer answer;
	CHECK_EQ(send(fd, &request, sizeof(request), 0), sizeof(request));
	OK(recv(fd, &answer, sizeof(answer), 0));
	CHECK_EQ(answer.header.nlmsg_seq, 42);
	return answer;
}

static uint32_t netlink_port(int fd)
{
	struct sockaddr_nl name = {0};
	OK(getsockname(fd, (struct sockaddr *)&name, &(socklen_t){sizeof(name)}));
	return name.nl_pid;
}

TEST(getifaddrs_finds_loopback)
{
	struct ifaddrs *list = NULL;
	OK(getifaddrs(&list));
	const char *found = "";
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		if (strcmp(entry->ifa_name, "lo") != 0 || entry->ifa_addr->sa_family == AF_PACKET)
			continue;
		CHECK_EQ(entry->ifa_flags & UINT16_MAX, IFF_UP | IFF_LOOPBACK | IFF_RUNNING);
		struct address address = {0};
		memcpy(&address, entry->ifa_addr,
		       entry->ifa_addr->sa_family == AF_INET ? sizeof(address.v4) : sizeof(address.v6));
		found = format("%s %s", found, address_text(address));
	}
	CHECK_STR(found, " 127.0.0.1:0 ::1:0");
}

TEST(loopback_has_no_speed_and_no_transceiver)
{
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	struct ifreq request = {.ifr_name = "lo",
	                        .ifr_data = (void *)&(struct ethtool_cmd){.cmd = ETHTOOL_GSET}};
	FAILS(ioctl(fd, SIOCETHTOOL, &request), EOPNOTSUPP);
	FAILS(ioctl(fd, SIOCGHWTSTAMP, &request), EOPNOTSUPP);
	FAILS(ioctl(fd, SIOCGMIIPHY, &request), EPERM);
	request.ifr_name[0] = 'n';
	FAILS(ioctl(fd, SIOCETHTOOL, &request), ENODEV);
	FAILS(ioctl(fd, SIOCETHTOOL, bad_address), EFAULT);
}

TEST(netlink_answers_about_one_link)
{
	int fd = route_socket();
	struct answer answer = ask_about_link(fd, RTM_GETLINK, 1);
	CHECK_EQ(answer.header.nlmsg_type, RTM_NEWLINK);
	CHECK_EQ(answer.header.nlmsg_pid, netlink_port(fd));
	CHECK(answer.link.ifi_flags & IFF_LOOPBACK);
	CHECK_EQ(ask_about_link(fd, RTM_GETLINK, 9999).error.error, -ENODEV);
	CHECK_EQ(ask_about_link(fd, RTM_DELLINK, 9999).error.error, -EPERM);
}

TEST(netlink_ignores_a_malformed_message)
{
	int fd = route_socket();
	static const uint32_t sizes[] = {0, 15, 17, UINT32_MAX};
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct nlmsghdr header = {sizes[i], RTM_GETLINK, NLM_F_REQUEST, 0, 0};
		CHECK_EQ(send(fd, &header, sizeof(header), 0), sizeof(header));
	}
	CHECK_EQ(ready_events(fd), POLLOUT);
}

TEST(netlink_ports_are_unique)
{
	struct sockaddr_nl name = {.nl_family = AF_NETLINK};
	int first = route_socket();
	int second = route_socket();
	OK(bind(first, (struct sockaddr *)&name, sizeof(name)));
	OK(bind(second, (struct sockaddr *)&name, sizeof(name)));
	CHECK_EQ(netlink_port(first), getpid());
	CHECK(netlink_port(second) && netlink_port(second) != netlink_port(first));
	name.nl_pid = netlink_port(first);
	FAILS(bind(route_socket(), (struct sockaddr *)&name, sizeof(name)), EADDRINUSE);
}

TEST(ioctls_describe_loopback)
{
	char name[IF_NAMESIZE];
	CHECK_EQ(if_nametoindex("lo"), 1);
	CHECK_EQ(if_nametoindex("missing"), 0);
	CHECK_STR(if_indextoname(1, name), "lo");

	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	struct ifreq entries[8] = {0};
	struct ifconf list = {.ifc_len = sizeof(entries), .ifc_req = entries};
	OK(ioctl(fd, SIOCGIFCONF, &list));
	CHECK_STR(entries->ifr_name, "lo");
	CHECK_STR(address_text((struct address){.any = entries->ifr_addr}), "127.0.0.1:0");
	OK(ioctl(fd, SIOCGIFNETMASK, entries));
	CHECK_STR(address_text((struct address){.any = entries->ifr_netmask}), "255.0.0.0:0");
	OK(ioctl(fd, SIOCGIFMTU, entries));
	CHECK_EQ(entries->ifr_mtu, 65536);
	FAILS(ioctl(fd, SIOCSIFMTU, entries), EPERM);
	FAILS(ioctl(fd, SIOCSIFMTU, bad_address), EFAULT);
	FAILS(ioctl(fd, TCGETS, entries), ENOTTY);
}

TEST(proc_lists_sockets)
{
	int tcp = listening_socket(SOCK_STREAM, ip_address("127.0.0.1", 0), 1);
	int udp = bound_socket(SOCK_DGRAM, ip_address("::1", 0));
	struct stat status;
	OK(fstat(listening_socket(SOCK_STREAM, unix_address("@listed"), 1), &status));
	CHECK_CONTAINS(read_file("/proc/net/tcp"),
	               format(": 0100007F:%04X 00000000:0000 0A ", own_port(tcp)));
	CHECK_CONTAINS(read_file("/proc/net/udp6"), format(": %024d01000000:%04X ", 0, own_port(udp)));
	CHECK_CONTAINS(read_file("/proc/net/unix"),
	               format(" 00010000 0001 01 %5lu @listed\n", status.st_ino));
	CHECK_CONTAINS(read_file("/proc/net/dev"), "\n    lo: ");
}

TEST(netlink_lists_listeners)
{
	int listener = listening_socket(SOCK_STREAM, ip_address("127.0.0.1", 0), 5);
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 wanted;
	} request = {
		{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0},
		{.sdiag_family = AF_INET, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN}};
	int fd = OK(socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG));
	OK(send(fd, &request, sizeof(request), 0));

	static struct answer answers[16];
	long size = OK(recv(fd, answers, sizeof(answers), 0));
	int found = 0;
	for (struct nlmsghdr *entry = &answers->header; NLMSG_OK(entry, size);
	     entry = NLMSG_NEXT(entry, size)) {
		const struct inet_diag_msg *listed = NLMSG_DATA(entry);
		found += entry->nlmsg_type == SOCK_DIAG_BY_FAMILY &&
		         ntohs(listed->id.idiag_sport) == own_port(listener) && listed->idiag_wqueue == 5;
	}
	CHECK_EQ(found, 1);
}
