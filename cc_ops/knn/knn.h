#ifndef CC_OPS_KNN_KNN_H_
#define CC_OPS_KNN_KNN_H_

#include "cc_ops/common/cloud.h"
#include "cc_ops/common/isa.h"

namespace w2b {

// Writes [queries.size, k] indices into `points`, each row sorted by (distance, index) and filled
// with kMissing where the cloud has fewer than k points.
void Knn(Cloud queries, Cloud points, int k, int32_t* indices, Isa isa = BestIsa());

}  // namespace w2b

#endif  // CC_OPS_KNN_KNN_H_
