/* Memory policies, on a machine with one node: every valid policy puts memory in the same place. */
#include <linux/mempolicy.h>

#include "base/checked.h"
#include "sentry/identity/creds.h"
#include "sentry/mm/guest.h"
#include "sentry/mm/mm.h"
#include "sentry/syscalls/handlers.h"
#include "sentry/task/task.h"

enum { NODE_MASK_WORDS = PAGE_BYTES / sizeof(uint64_t) };

enum node_set { NODES_NONE, NODES_WITH_OURS, NODES_ONLY_OTHERS };

/* Returns a node_set. `bound` is one more than the number of bits in the mask. */
static int read_node_mask(struct task *task, struct uaddr from, uint64_t bound)
{
	uint64_t bits = bound - 1;
	if (uaddr_is_null(from) || bits == 0)
		return NODES_NONE;
	if (bits > NODE_MASK_WORDS * 64)
		return -EINVAL;
	uint64_t mask[NODE_MASK_WORDS];
	size_t words = align_up(bits, 64) / 64;
	if (guest_read(task, from, mask, words * sizeof(*mask)))
		return -EFAULT;
	mask[words - 1] &= UINT64_MAX >> (words * 64 - bits);
	for (size_t i = 0; i < words; i++)
		if (mask[i])
			return mask[0] & 1 ? NODES_WITH_OURS : NODES_ONLY_OTHERS;
	return NODES_NONE;
}

/* Returns the policy's node_set. */
static int check_policy(struct task *task, int policy, struct uaddr mask, uint64_t bound)
{
	int mode = policy & ~MPOL_MODE_FLAGS;
	int node_flags = policy & (MPOL_F_STATIC_NODES | MPOL_F_RELATIVE_NODES);
	if (mode < 0 || mode >= MPOL_MAX || node_flags == (MPOL_F_STATIC_NODES | MPOL_F_RELATIVE_NODES))
		return -EINVAL;
	int nodes = read_node_mask(task, mask, bound);
	if (nodes < 0)
		return nodes;
	bool takes_nodes = mode != MPOL_DEFAULT && mode != MPOL_LOCAL;
	if (nodes == NODES_NONE)
		return (takes_nodes && mode != MPOL_PREFERRED) || (node_flags && mode != MPOL_DEFAULT)
		               ? -EINVAL
		               : nodes;
	return takes_nodes && nodes == NODES_WITH_OURS ? nodes : -EINVAL;
}

long sys_set_mempolicy(struct task *task, int policy, struct uaddr mask, uint64_t bound)
{
	int nodes = check_policy(task, policy, mask, bound);
	if (nodes < 0)
		return nodes;
	task->system.memory_policy = policy == MPOL_PREFERRED && nodes == NODES_NONE ? MPOL_LOCAL : policy;
	task->system.memory_policy_has_node = nodes == NODES_WITH_OURS;
	return 0;
}

static int write_node_mask(struct task *task, struct uaddr to, uint64_t bound, bool has_node)
{
	if (bound - 1 > NODE_MASK_WORDS * 64)
		return -EINVAL;
	uint64_t mask[NODE_MASK_WORDS] = {has_node};
	return guest_write(task, to, mask, align_up(bound - 1, 64) / 8);
}

long sys_get_mempolicy(struct task *task, struct uaddr policy_at, struct uaddr mask_at, uint64_t bound,
                       struct uaddr address, uint64_t flags)
{
	bool of_address = flags & MPOL_F_ADDR;
	int policy = of_address ? MPOL_DEFAULT : task->system.memory_policy;
	bool has_node = !of_address && task->system.memory_policy_has_node;
	if (flags == MPOL_F_MEMS_ALLOWED) {
		policy = MPOL_DEFAULT;
		has_node = true;
	} else if ((flags & ~(uint64_t)(MPOL_F_NODE | MPOL_F_ADDR)) ||
	           (!of_address && !uaddr_is_null(address))) {
		return -EINVAL;
	}
	if (!uaddr_is_null(mask_at) && bound == 0)
		return -EINVAL;
	if (of_address && !mm_region_at(task->mm, address.raw))
		return -EFAULT;
	if (flags & MPOL_F_NODE) {
		if (!of_address && (policy & ~MPOL_MODE_FLAGS) != MPOL_INTERLEAVE)
			return -EINVAL;
		policy = 0; /* with this flag, the answer is a node's number */
	}

	if (!uaddr_is_null(policy_at) && guest_put(task, policy_at, &policy))
		return -EFAULT;
	return uaddr_is_null(mask_at) ? 0 : write_node_mask(task, mask_at, bound, has_node);
}

long sys_mbind(struct task *task, struct uaddr start, uint64_t length, int policy, struct uaddr mask,
               uint64_t bound, unsigned flags)
{
	int nodes = check_policy(task, policy, mask, bound);
	if (nodes < 0)
		return nodes;
	if (flags & ~(unsigned)MPOL_MF_VALID)
		return -EINVAL;
	if ((flags & MPOL_MF_MOVE_ALL) && !creds_capable(task->creds, CAP_SYS_NICE))
		return -EPERM;
	uint64_t end;
	if (start.raw % PAGE_BYTES || !checked_add(start.raw, align_up(length, PAGE_BYTES), &end))
		return -EINVAL;
	for (uint64_t at = start.raw; at < end;) {
		const struct region *region = mm_region_at(task->mm, at);
		if (!region)
			return -EFAULT;
		at = region->end;
	}
	return 0;
}
