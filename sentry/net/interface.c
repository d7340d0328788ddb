#include "sentry/net/interface.h"

#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "sentry/identity/creds.h"
#include "sentry/mm/guest.h"
#include "sentry/net/topology.h"
#include "sentry/task/task.h"

static struct abi_sockaddr_in v4_address(uint32_t network_order)
{
	return (struct abi_sockaddr_in){.family = AF_INET, .address = network_order};
}

/* Without a buffer the caller is asking how large one must be. */
static int list_addresses(struct task *task, struct uaddr argument)
{
	struct abi_ifconf list;
	auto_buf struct buf messages = {0};
	int error = guest_get(task, argument, &list);
	if (!error)
		error = topology_list(task->container->net, RTM_GETADDR, &messages);

	int32_t size = 0;
	for (struct interface_address found; !error && topology_next_address(&messages, &found);) {
		struct abi_ifreq entry = {.bytes = {0}};
		if (found.fixed.family != AF_INET ||
		    (list.buffer && list.size < size + (int32_t)sizeof(entry)))
			continue;
		memcpy(entry.name, found.label, sizeof(entry.name));
		entry.address = v4_address(found.address.words[3]);
		if (list.buffer)
			error = guest_put(task, uaddr_add(uaddr_at(list.buffer), (uint64_t)size), &entry);
		size += (int32_t)sizeof(entry);
	}
	return error ? error : guest_put(task, argument, &size);
}

static void describe_link(unsigned request, const struct interface *link, struct abi_ifreq *entry)
{
	switch (request) {
	case SIOCGIFNAME:
		memcpy(entry->name, link->name, sizeof(entry->name));
		break;
	case SIOCGIFINDEX:
		entry->number = link->index;
		break;
	case SIOCGIFFLAGS:
		entry->flags = (uint16_t)link->flags;
		break;
	case SIOCGIFMTU:
		entry->number = (int32_t)link->mtu;
		break;
	case SIOCGIFTXQLEN:
		entry->number = (int32_t)link->queue_length;
		break;
	case SIOCGIFHWADDR:
		entry->address = (struct abi_sockaddr_in){.family = link->type};
		memcpy(entry->bytes + sizeof(link->type), link->hardware_address,
		       sizeof(link->hardware_address));
		break;
	default: /* the metric, and the map of hardware resources */
		memset(entry->bytes, 0, sizeof(entry->bytes));
	}
}

static int describe_address(struct net_namespace *net, unsigned request, int index, struct abi_ifreq *entry)
{
	auto_buf struct buf messages = {0};
	int error = topology_list(net, RTM_GETADDR, &messages);
	for (struct interface_address found; topology_next_address(&messages, &found);) {
		if (found.fixed.family != AF_INET || found.fixed.index != (uint32_t)index)
			continue;
		struct ip_address shown = request == SIOCGIFBRDADDR ? found.broadcast : found.address;
		entry->address = v4_address(request == SIOCGIFNETMASK ? ip_v4_mask(found.fixed.prefix_bits)
		                                                      : shown.words[3]);
		return 0;
	}
	return error ? error : -EADDRNOTAVAIL;
}

static int find_link(struct task *task, unsigned request, struct uaddr argument, struct abi_ifreq *entry,
                     struct interface *link)
{
	auto_buf struct buf links = {0};
	int error =
		guest_get(task, argument, entry) ?: topology_list(task->container->net, RTM_GETLINK, &links);
	if (error)
		return error;
	const char *name = request == SIOCGIFNAME ? NULL : entry->name;
	return topology_find_interface(links, entry->number, name, link) ? 0 : -ENODEV;
}

static int describe(struct task *task, unsigned request, struct uaddr argument, bool is_about_address)
{
	struct abi_ifreq entry;
	struct interface link;
	int error = find_link(task, request, argument, &entry, &link);
	if (error)
		return error;
	if (is_about_address)
		error = describe_address(task->container->net, request, link.index, &entry);
	else
		describe_link(request, &link, &entry);
	return error ? error : guest_put(task, argument, &entry);
}

/* Programs know this answer from a driver that has nothing to tell, and take any other as a failure. */
static int refuse_driver_request(struct task *task, unsigned request, struct uaddr argument)
{
	struct abi_ifreq entry;
	struct interface link;
	return find_link(task, request, argument, &entry, &link) ?: -EOPNOTSUPP;
}

static int refuse_change(struct task *task, struct uaddr argument)
{
	struct abi_ifreq entry;
	if (guest_get(task, argument, &entry))
		return -EFAULT;
	return creds_capable(task->creds, CAP_NET_ADMIN) ? -EOPNOTSUPP : -EPERM;
}

long interface_ioctl(struct task *task, unsigned request, struct uaddr argument)
{
	switch (request) {
	case SIOCGIFCONF:
		return list_addresses(task, argument);
	case SIOCGIFNAME:
	case SIOCGIFINDEX:
	case SIOCGIFFLAGS:
	case SIOCGIFMTU:
	case SIOCGIFTXQLEN:
	case SIOCGIFHWADDR:
	case SIOCGIFMETRIC:
	case SIOCGIFMAP:
		return describe(task, request, argument, false);
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
	case SIOCGIFBRDADDR:
	case SIOCGIFNETMASK:
		return describe(task, request, argument, true);
	case SIOCETHTOOL:
	case SIOCGHWTSTAMP:
		return refuse_driver_request(task, request, argument);
	case SIOCGMIIPHY:
	case SIOCGMIIREG:
	case SIOCSIFNAME:
	case SIOCSIFFLAGS:
	case SIOCSIFMTU:
	case SIOCSIFTXQLEN:
	case SIOCSIFHWADDR:
	case SIOCSIFADDR:
	case SIOCSIFDSTADDR:
	case SIOCSIFBRDADDR:
	case SIOCSIFNETMASK:
		return refuse_change(task, argument);
	default:
		return -ENOTTY;
	}
}
