/* Compiles one entry of a NodeFeatureRule's matchFeatures to terms. */
#pragma once

#include "rules/nfd_features.h"

void read_feature_check(struct problems *problems, const struct tree_node *node,
			const struct feature *feature, struct check *check);
