/* Some work for the tour to do, in a file of its own so that it can be a shared library. */
#pragma once

long count_primes_below(long limit);
