// The kernels over padded batches, with their input checks: all that a binding needs but shapes.
//
// Each returns "" or else what is wrong with the input. Outputs are dense and padded, with kMissing
// for indices and 0 for values.
#ifndef CC_OPS_BATCH_BATCH_H_
#define CC_OPS_BATCH_BATCH_H_

#include <functional>
#include <string>

#include "cc_ops/common/cloud.h"
#include "cc_ops/common/isa.h"

namespace w2b::batch {

using Work = std::function<void(int64_t)>;

struct Runner {
  // Calls work(i) for each i below `count`, on any threads. One call takes about `cycles`.
  std::function<void(int64_t count, int64_t cycles, const Work& work)> for_each;
  Isa isa = BestIsa();
};

std::string FarthestPointSample(const Runner& runner, const Clouds& points, int count,
                                int32_t* indices);

std::string Knn(const Runner& runner, const Clouds& queries, const Clouds& points, int k,
                int32_t* indices);

std::string Group(const Runner& runner, const Clouds& points, int count, int k, float* patches,
                  float* centres);

std::string Chamfer(const Runner& runner, const Clouds& a, const Clouds& b, float* distances,
                    int32_t* nearest_in_b, int32_t* nearest_in_a);

std::string ChamferGradient(const Runner& runner, const Clouds& a, const Clouds& b,
                            const int32_t* nearest_in_b, const int32_t* nearest_in_a,
                            const float* upstream, float* a_gradient, float* b_gradient);

// Both of the above in one pass, for an upstream gradient of 1.
std::string ChamferWithGradients(const Runner& runner, const Clouds& a, const Clouds& b,
                                 float* distances, float* a_gradient, float* b_gradient);

}  // namespace w2b::batch

#endif  // CC_OPS_BATCH_BATCH_H_
