#ifndef CC_OPS_FPS_FPS_H_
#define CC_OPS_FPS_FPS_H_

#include "cc_ops/common/cloud.h"
#include "cc_ops/common/isa.h"

namespace w2b {

// Writes `count` indices: the point farthest from the centroid, then again and again the point
// farthest from those chosen. Ties go to the lowest index, no index repeats, and kMissing follows
// once the cloud is used up.
void FarthestPointSample(Cloud cloud, int count, int32_t* indices, Isa isa = BestIsa());

}  // namespace w2b

#endif  // CC_OPS_FPS_FPS_H_
