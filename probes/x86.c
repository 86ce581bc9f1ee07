#include "probes/x86.h"

#include "base/memory.h"
#include "base/text.h"

#define HYPERVISOR_LEAVES 0x40000000
#define HAS_XGETBV (1U << 27)
#define IS_GUEST (1U << 31)

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>

struct x86_leaf x86_leaf(uint32_t leaf, uint32_t subleaf)
{
	struct x86_leaf result = {};
	uint32_t *value = result.value;

	/* The compiler's check of the range knows nothing of a hypervisor's leaves. */
	if (leaf >> 30 != HYPERVISOR_LEAVES >> 30)
		__get_cpuid_count(leaf, subleaf, &value[EAX], &value[EBX], &value[ECX],
				  &value[EDX]);
	else if (x86_is_guest())
		__cpuid_count(leaf, subleaf, value[EAX], value[EBX], value[ECX], value[EDX]);
	return result;
}

uint32_t x86_saved_state(void)
{
	uint32_t low = 0, high;

	if (x86_leaf(1, 0).value[ECX] & HAS_XGETBV)
		__asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
	return low;
}
#else
struct x86_leaf x86_leaf(uint32_t leaf, uint32_t subleaf)
{
	return (struct x86_leaf){};
}

uint32_t x86_saved_state(void)
{
	return 0;
}
#endif

char *x86_spell(struct x86_leaf leaf, enum x86_register first, enum x86_register second,
		enum x86_register third)
{
	const uint32_t letters[] = { leaf.value[first], leaf.value[second], leaf.value[third] };
	return xstrndup((const char *)letters, sizeof(letters));
}

struct x86_model x86_model(void)
{
	AUTO_FREE char *maker = x86_spell(x86_leaf(0, 0), EBX, EDX, ECX);
	uint32_t signature = x86_leaf(1, 0).value[EAX];
	unsigned family = signature >> 8 & 0xf;
	struct x86_model model = { .family = family, .number = signature >> 4 & 0xf };

	if (family == 0xf)
		model.family += signature >> 20 & 0xff;
	if (family == 0xf || family == 6)
		model.number += signature >> 12 & 0xf0;
	if (text_equal(maker, "GenuineIntel"))
		model.maker = MAKER_INTEL;
	if (text_equal(maker, "AuthenticAMD"))
		model.maker = MAKER_AMD;
	return model;
}

bool x86_is_guest(void)
{
	return x86_leaf(1, 0).value[ECX] & IS_GUEST;
}

bool x86_is_tdx_guest(void)
{
	static const uint32_t hyper_v_isolation = 0xbe3;
	AUTO_FREE char *name = x86_spell(x86_leaf(0x21, 0), EBX, EDX, ECX);

	/* Hyper-V hides Intel's leaf, and tells in one of its own. */
	return text_equal(name, "IntelTDX    ") ||
	       x86_leaf(HYPERVISOR_LEAVES + 0xc, 0).value[EBX] == hyper_v_isolation;
}
