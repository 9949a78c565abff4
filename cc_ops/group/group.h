#ifndef CC_OPS_GROUP_GROUP_H_
#define CC_OPS_GROUP_GROUP_H_

#include "cc_ops/common/cloud.h"
#include "cc_ops/common/isa.h"

namespace w2b {

// FPS, KNN and the gather in one pass over `size` rows of `width` values that start with x, y, z.
//
// Writes centres [count, 3] and patches [count, k, width], with x, y, z relative to the centre. The
// cloud's first point makes up a patch that is short, and patches past `size` are zero.
void Group(const float* rows, int size, int64_t width, int count, int k, float* patches,
           float* centres, Isa isa = BestIsa());

}  // namespace w2b

#endif  // CC_OPS_GROUP_GROUP_H_
