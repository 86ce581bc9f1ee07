/* Compiles one entry of a NodeFeatureRule's matchFeatures to terms. */
#pragma once

#include "base/tree.h"
#include "rules/rule.h"

#include "rules/nfd_features.h"

/* The check already has its feature. */
void read_feature_check(struct problems *problems, const struct tree_node *node,
			struct check *check);
