#include "cc_ops/fps/fps.h"

#define W2B_KERNEL "cc_ops/fps/fps-inl.h"
#include "cc_ops/common/for_each_isa.h"

namespace w2b {

void FarthestPointSample(Cloud cloud, int count, int32_t* indices, Isa isa) {
  const int found = std::min(count, cloud.size);
  if (found > 0) W2B_DISPATCH(isa, Sample)(cloud, found, indices);
  std::fill(indices + found, indices + count, kMissing);
}

}  // namespace w2b
