/* A patch as the request that carries it out. */
#pragma once

#include "publish/node_json.h"

/* `node` is the one that the patch was decided on. The caller adds the callback. */
struct request patch_request(const struct node *node, const struct patch *patch);
