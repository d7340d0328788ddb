#include "sentry/fs/sys/cpu_set.h"

#include "sentry/fs/synthetic/synthetic.h"

enum { CPUS_PER_WORD = 64, CPUS_PER_DIGIT = 4, DIGITS_PER_GROUP = 8 };

static bool contains(const uint64_t *set, unsigned count, unsigned cpu)
{
	return cpu < count && (!set || (set[cpu / CPUS_PER_WORD] >> (cpu % CPUS_PER_WORD) & 1));
}

void cpu_set_put_mask(struct buf *out, const uint64_t *set, unsigned count)
{
	for (unsigned digit = (count + CPUS_PER_DIGIT - 1) / CPUS_PER_DIGIT; digit-- > 0;) {
		unsigned value = 0;
		for (unsigned bit = 0; bit < CPUS_PER_DIGIT; bit++)
			value |= (unsigned)contains(set, count, digit * CPUS_PER_DIGIT + bit) << bit;
		buf_printf(out, "%x%s", value, digit && digit % DIGITS_PER_GROUP == 0 ? "," : "");
	}
	buf_put_u8(out, '\n');
}

void cpu_set_put_list(struct buf *out, const uint64_t *set, unsigned count)
{
	const char *separator = "";
	for (unsigned cpu = 0; cpu < count; cpu++) {
		if (!contains(set, count, cpu))
			continue;
		unsigned first = cpu;
		while (contains(set, count, cpu + 1))
			cpu++;
		buf_printf(out, "%s%u", separator, first);
		if (cpu != first)
			buf_printf(out, "-%u", cpu);
		separator = ",";
	}
	buf_put_u8(out, '\n');
}

int show_all_cpus_mask(const struct query *query, struct buf *out)
{
	cpu_set_put_mask(out, NULL, query->container->cpu_count);
	return 0;
}

int show_all_cpus_list(const struct query *query, struct buf *out)
{
	cpu_set_put_list(out, NULL, query->container->cpu_count);
	return 0;
}
