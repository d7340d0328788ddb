#include "sentry/net/interface.h"

#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include "sentry/identity/creds.h"
#include "sentry/mm/guest.h"
#include "sentry/task/task.h"

static struct abi_sockaddr_in v4_address(uint32_t host_order)
{
	return (struct abi_sockaddr_in){.family = AF_INET, .address = htonl(host_order)};
}

static int list_interfaces(struct task *task, struct uaddr argument)
{
	struct abi_ifconf list;
	if (guest_get(task, argument, &list))
		return -EFAULT;
	struct abi_ifreq entry = {.name = LOOPBACK_NAME, .bytes = {0}};
	entry.address = v4_address(INADDR_LOOPBACK);

	/* Without a buffer the caller is asking how large one must be. */
	int32_t size = !list.buffer || list.size >= (int32_t)sizeof(entry) ? sizeof(entry) : 0;
	if (list.buffer && size && guest_put(task, uaddr_at(list.buffer), &entry))
		return -EFAULT;
	return guest_put(task, argument, &size);
}

static int describe(unsigned request, struct abi_ifreq *entry)
{
	switch (request) {
	case SIOCGIFNAME:
		memcpy(entry->name, LOOPBACK_NAME, sizeof(LOOPBACK_NAME));
		return 0;
	case SIOCGIFINDEX:
		entry->number = LOOPBACK_INDEX;
		return 0;
	case SIOCGIFFLAGS:
		entry->flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
		return 0;
	case SIOCGIFMTU:
		entry->number = LOOPBACK_MTU;
		return 0;
	case SIOCGIFTXQLEN:
		entry->number = LOOPBACK_QUEUE_LENGTH;
		return 0;
	case SIOCGIFMETRIC:
	case SIOCGIFMAP:
		memset(entry->bytes, 0, sizeof(entry->bytes));
		return 0;
	case SIOCGIFHWADDR:
		entry->address = (struct abi_sockaddr_in){.family = ARPHRD_LOOPBACK};
		return 0;
	case SIOCGIFADDR:
	case SIOCGIFDSTADDR:
		entry->address = v4_address(INADDR_LOOPBACK);
		return 0;
	case SIOCGIFBRDADDR:
		entry->address = v4_address(INADDR_ANY);
		return 0;
	case SIOCGIFNETMASK:
		entry->address = v4_address(IN_CLASSA_NET);
		return 0;
	default:
		return -ENOTTY;
	}
}

static bool is_change(unsigned request)
{
	static const unsigned changes[] = {SIOCSIFFLAGS,   SIOCSIFADDR,    SIOCSIFDSTADDR,
	                                   SIOCSIFBRDADDR, SIOCSIFNETMASK, SIOCSIFMTU,
	                                   SIOCSIFHWADDR,  SIOCSIFNAME,    SIOCSIFTXQLEN};
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		if (changes[i] == request)
			return true;
	return false;
}

long interface_ioctl(struct task *task, unsigned request, struct uaddr argument)
{
	if (request == SIOCGIFCONF)
		return list_interfaces(task, argument);
	struct abi_ifreq entry = {0};
	if (!is_change(request) && describe(request, &entry))
		return -ENOTTY;
	if (guest_get(task, argument, &entry))
		return -EFAULT;
	if (is_change(request))
		return creds_capable(task->creds, CAP_NET_ADMIN) ? -EOPNOTSUPP : -EPERM;

	bool is_loopback = request == SIOCGIFNAME
	                           ? entry.number == LOOPBACK_INDEX
	                           : strncmp(entry.name, LOOPBACK_NAME, sizeof(entry.name)) == 0;
	int error = is_loopback ? describe(request, &entry) : -ENODEV;
	return error ? error : guest_put(task, argument, &entry);
}
