#include "primes.h"

#include <stdbool.h>
#include <stdlib.h>

long count_primes_below(long limit)
{
	bool *composite = calloc((size_t)limit, sizeof(*composite));
	if (!composite)
		abort();
	long count = 0;
	for (long number = 2; number < limit; number++) {
		if (composite[number])
			continue;
		count++;
		for (long multiple = number * number; multiple < limit; multiple += number)
			composite[multiple] = true;
	}
	free(composite);
	return count;
}
