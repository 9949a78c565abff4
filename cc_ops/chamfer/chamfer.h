#ifndef CC_OPS_CHAMFER_CHAMFER_H_
#define CC_OPS_CHAMFER_CHAMFER_H_

#include "cc_ops/common/cloud.h"
#include "cc_ops/common/isa.h"

namespace w2b {

// Half the sum of the two mean unsquared nearest distances, or 0 where a cloud is empty. Also
// writes each point's nearest in the other cloud (the lowest index on a tie, kMissing if it is
// empty).
float Chamfer(Cloud a, Cloud b, int32_t* nearest_in_b, int32_t* nearest_in_a, Isa isa = BestIsa());

// Adds `upstream` times the gradient to a_gradient [a.size, 3] and b_gradient [b.size, 3].
// Coincident points add nothing. Returns false if an index is not one that Chamfer could give.
bool AddChamferGradient(Cloud a, Cloud b, const int32_t* nearest_in_b, const int32_t* nearest_in_a,
                        float upstream, float* a_gradient, float* b_gradient);

}  // namespace w2b

#endif  // CC_OPS_CHAMFER_CHAMFER_H_
