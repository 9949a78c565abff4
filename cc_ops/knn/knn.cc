#include "cc_ops/knn/knn.h"

#define W2B_KERNEL "cc_ops/knn/knn-inl.h"
#include "cc_ops/common/for_each_isa.h"

namespace w2b {

void Knn(Cloud queries, Cloud points, int k, int32_t* indices, Isa isa) {
  if (points.size < k) std::fill_n(indices, int64_t{queries.size} * k, kMissing);
  if (points.size > 0 && k > 0) W2B_DISPATCH(isa, Search)(queries, points, k, indices);
}

}  // namespace w2b
