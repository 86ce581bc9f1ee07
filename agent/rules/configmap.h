/* ConfigMaps as a source of rule files. Each key is a file, called configmap/NAMESPACE/NAME/KEY. */
#pragma once

#include "kube/query.h"
#include "rules/listing.h"

/* The ConfigMaps of this namespace that hold rules. It borrows the name. */
struct query configmap_query(const char *in_namespace);

/* An empty listing for the namespace, which is pending. The caller clears it. */
struct rule_listing configmap_listing(const char *in_namespace);
/* Adds the object's files. False if it is no ConfigMap. */
bool configmap_add_files(struct rule_listing *listing, json_object *object);

/* Whether a rule file of this name comes from a ConfigMap. */
bool configmap_has_file(const char *path);
