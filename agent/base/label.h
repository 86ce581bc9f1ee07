/* The names that the agent uses on a Node, and Kubernetes' syntax for them. */
#pragma once

#include <stdbool.h>

#define LABEL_PREFIX "driverlabel/"
#define LABEL_READY "Ready"
#define SUFFIX_VERSION ".version"
#define SUFFIX_COUNT ".count"
#define SUFFIX_MANAGED ".managed"
#define LABEL_MAX 63

#define ANNOTATION_OWNED LABEL_PREFIX "owned-labels"
#define ANNOTATION_STATUS LABEL_PREFIX "status"
#define ANNOTATION_STATE LABEL_PREFIX "state"
#define ANNOTATION_SKIP LABEL_PREFIX "skip"
#define TAINT_KEY LABEL_PREFIX "not-ready"
#define TAINT_EFFECT "NoSchedule"
#define CONDITION_TYPE "DriversReady"
#define NFD_DOMAIN "feature.node.kubernetes.io"

#define LABEL_SYNTAX \
	"at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"

bool dns_name_is_valid(const char *name);
bool label_key_is_valid(const char *key);
bool label_value_is_valid(const char *value);
/* Whether the key is in one of Kubernetes' own domains, which no rule can claim. */
bool label_key_is_reserved(const char *key);
/* Whether it is valid, and not reserved. */
bool label_key_is_claimable(const char *key);
/* Whether it can stand in for TAINT_KEY: it is claimable, or one of cluster-autoscaler's. */
bool readiness_key_is_valid(const char *key);

/* Whether it is claimable, or in the domain that Node Feature Discovery allows for labels alone. */
bool label_key_is_publishable(const char *key);

/* The caller frees these results. The first leaves a key that has a domain as it is. */
char *label_key_in_nfd_domain(const char *key);
char *label_key_for(const char *rule, const char *suffix);
char *label_value_from(const char *raw);
