#include "cc_ops/chamfer/chamfer.h"

#include <cmath>

#define W2B_KERNEL "cc_ops/chamfer/chamfer-inl.h"
#include "cc_ops/common/for_each_isa.h"

namespace w2b {
namespace {

bool AddPull(Cloud from, Cloud to, const int32_t* nearest, float upstream, float* from_gradient,
             float* to_gradient) {
  const float weight = 0.5f * upstream / from.size;
  for (int i = 0; i < from.size; ++i) {
    const int j = nearest[i];
    if (j < 0 || j >= to.size) return false;
    float gap[3];
    for (int axis = 0; axis < 3; ++axis) gap[axis] = from.xyz[3 * i + axis] - to.xyz[3 * j + axis];
    const float distance = std::sqrt((gap[0] * gap[0] + gap[1] * gap[1]) + gap[2] * gap[2]);
    const float scale = distance > 0 ? weight / distance : 0;
    for (int axis = 0; axis < 3; ++axis) {
      from_gradient[3 * i + axis] += scale * gap[axis];
      to_gradient[3 * j + axis] -= scale * gap[axis];
    }
  }
  return true;
}

}  // namespace

float Chamfer(Cloud a, Cloud b, int32_t* nearest_in_b, int32_t* nearest_in_a, Isa isa) {
  if (a.size == 0 || b.size == 0) {
    std::fill_n(nearest_in_b, a.size, kMissing);
    std::fill_n(nearest_in_a, b.size, kMissing);
    return 0;
  }
  return static_cast<float>(0.5 * W2B_DISPATCH(isa, SumOfMeans)(a, b, nearest_in_b, nearest_in_a));
}

bool AddChamferGradient(Cloud a, Cloud b, const int32_t* nearest_in_b, const int32_t* nearest_in_a,
                        float upstream, float* a_gradient, float* b_gradient) {
  if (a.size == 0 || b.size == 0) return true;
  return AddPull(a, b, nearest_in_b, upstream, a_gradient, b_gradient) &&
         AddPull(b, a, nearest_in_a, upstream, b_gradient, a_gradient);
}

}  // namespace w2b
