#include "cc_ops/chamfer/chamfer.h"

#include <cmath>

#include "cc_ops/knn/knn.h"

#define W2B_KERNEL "cc_ops/chamfer/chamfer-inl.h"
#include "cc_ops/common/for_each_isa.h"

namespace w2b {
namespace {

float Distance(const float* a, const float* b) {
  const float dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2];
  return std::sqrt((dx * dx + dy * dy) + dz * dz);
}

double MeanNearest(Cloud from, Cloud to, int32_t* nearest, Isa isa) {
  if (std::min(from.size, to.size) < W2B_DISPATCH(isa, kLeastToSearch)) {
    return W2B_DISPATCH(isa, TryAll)(from, to, nearest);
  }
  Knn(from, to, 1, nearest, isa);
  double sum = 0;
  for (int i = 0; i < from.size; ++i) sum += Distance(from.xyz + 3 * i, to.xyz + 3 * nearest[i]);
  return sum / from.size;
}

bool AddPull(Cloud from, Cloud to, const int32_t* nearest, float upstream, float* from_gradient,
             float* to_gradient) {
  const float weight = 0.5f * upstream / from.size;
  for (int i = 0; i < from.size; ++i) {
    const int j = nearest[i];
    if (j < 0 || j >= to.size) return false;
    const float *point = from.xyz + 3 * i, *other = to.xyz + 3 * j;
    const float gap[3] = {point[0] - other[0], point[1] - other[1], point[2] - other[2]};
    const float distance = Distance(point, other);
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
  const double sum = MeanNearest(a, b, nearest_in_b, isa) + MeanNearest(b, a, nearest_in_a, isa);
  return static_cast<float>(0.5 * sum);
}

bool AddChamferGradient(Cloud a, Cloud b, const int32_t* nearest_in_b, const int32_t* nearest_in_a,
                        float upstream, float* a_gradient, float* b_gradient) {
  if (a.size == 0 || b.size == 0) return true;
  return AddPull(a, b, nearest_in_b, upstream, a_gradient, b_gradient) &&
         AddPull(b, a, nearest_in_a, upstream, b_gradient, a_gradient);
}

}  // namespace w2b
