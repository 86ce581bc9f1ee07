#include "base/backoff.h"

#include <sys/param.h>

usec_t jitter(uint64_t *seed, usec_t low, usec_t high)
{
	/* Knuth's 64-bit linear congruential generator; its high bits are the good ones. */
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return low + (usec_t)((*seed >> 24) % (uint64_t)(high - low + 1));
}

usec_t backoff_delay(uint64_t *seed, usec_t first, unsigned earlier_failures, usec_t cap)
{
	usec_t delay = MIN(first << MIN(earlier_failures, 20U), cap);

	return jitter(seed, delay / 2, delay);
}
