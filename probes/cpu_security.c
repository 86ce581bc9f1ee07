/* Confidential computing: Intel's SGX and TDX, AMD's SEV, and IBM's Secure Execution. */
#include "probes/values.h"
#include "probes/x86.h"

#define MAX_ENCLAVE_SECTIONS 8

/* A kind of protected guest that a KVM module's parameter turns on. */
static const struct protection {
	const char *module, *parameter;
	const char *enabled;
	const char
		*capacity; /* how many may run, from the cgroup resource of the parameter's name */
} protections[] = {
	{ "kvm_intel", "tdx", "tdx.enabled", "tdx.total_keys" },
	{ "kvm_amd", "sev", "sev.enabled", "sev.asids" },
	{ "kvm_amd", "sev_es", "sev.es.enabled", "sev.encrypted_state_ids" },
	{ "kvm_amd", "sev_snp", "sev.snp.enabled" },
};

static long long enclave_memory(void)
{
	bool has_sgx = x86_leaf(7, 0).value[EBX] >> 2 & 1;
	long long bytes = 0;

	for (uint32_t i = 0; has_sgx && i < MAX_ENCLAVE_SECTIONS; i++) {
		struct x86_leaf section = x86_leaf(0x12, 2 + i);
		if ((section.value[EAX] & 0xf) != 1)
			break;
		bytes += section.value[ECX] & 0xfffff000;
		bytes += (long long)(section.value[EDX] & 0xfffff) << 32;
	}
	return bytes;
}

/* Only the root cgroup has the file. Without it, the other values are still known. */
static void put_capacity(const struct inquiry *inquiry, struct fact_set *set,
			 const struct protection *protection)
{
	CLEANUP(fact_set_clear) struct fact_set outcome = {};
	CLEANUP(strv_clear) struct strv words = {};
	AUTO_FREE char *text = values_read_host(inquiry, &outcome, "/sys/fs/cgroup/misc.capacity");

	if (!text)
		text = values_read_host(inquiry, &outcome, "/sys/fs/cgroup/misc/misc.capacity");
	if (!text && outcome.doubt.cause)
		fact_set_put_unknown(set, protection->capacity, outcome.doubt.cause);
	strv_split(&words, text, " \n");
	for (size_t i = 0; i + 1 < words.count; i += 2)
		if (text_equal(words.items[i], protection->parameter))
			fact_set_put_value(set, protection->capacity, words.items[i + 1]);
}

static void put_protection(const struct inquiry *inquiry, struct fact_set *set,
			   const struct protection *protection)
{
	AUTO_FREE char *directory = xasprintf("/sys/module/%s/parameters", protection->module);
	AUTO_FREE char *value = values_read(set, directory, protection->parameter);

	if (!text_equal(value, "Y") && !text_equal(value, "1"))
		return;
	values_put_truth(set, protection->enabled, true);
	if (protection->capacity)
		put_capacity(inquiry, set, protection);
}

static void list(const struct inquiry *inquiry, struct fact_set *set)
{
	long long enclave_bytes = enclave_memory();

	if (enclave_bytes) {
		values_put_truth(set, "sgx.enabled", true);
		values_put_number(set, "sgx.epc", enclave_bytes);
	}
	if (x86_is_tdx_guest())
		values_put_truth(set, "tdx.protected", true);
	for (size_t i = 0; i < ARRAY_SIZE(protections); i++)
		put_protection(inquiry, set, &protections[i]);
#ifdef __s390x__
	AUTO_FREE char *secure = values_read_host(inquiry, set, "/sys/firmware/uv/prot_virt_host");
	if (text_equal(secure, "1"))
		values_put_truth(set, "se.enabled", true);
#endif
}

const struct source cpu_security_source = {
	"cpu.security",
	list,
	.changes_with = "module",
	.is_feature = true,
	.names = NAMES("sgx.enabled", "sgx.epc", "tdx.enabled", "tdx.total_keys", "tdx.protected",
		       "sev.enabled", "sev.asids", "sev.es.enabled", "sev.encrypted_state_ids",
		       "sev.snp.enabled", "se.enabled"),
};
