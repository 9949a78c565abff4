#include "cc_ops/fps/fps.h"

#include <array>

#define W2B_KERNEL "cc_ops/fps/fps-inl.h"
#include "cc_ops/common/for_each_isa.h"

namespace w2b {
namespace {

std::array<float, 3> Centroid(Cloud cloud) {
  double x = 0, y = 0, z = 0;  // In double, so that the order of the sum does not show in float.
  for (const float* point = cloud.xyz; point < cloud.xyz + 3 * cloud.size; point += 3) {
    x += point[0], y += point[1], z += point[2];
  }
  return {static_cast<float>(x / cloud.size), static_cast<float>(y / cloud.size),
          static_cast<float>(z / cloud.size)};
}

// Once every point lies on a chosen one, all that are left tie.
void AddLowestUnchosen(int32_t* indices, int chosen, int count) {
  std::vector<bool> taken(count);
  for (int i = 0; i < chosen; ++i) {
    if (indices[i] < count) taken[indices[i]] = true;
  }
  for (int index = 0; chosen < count; ++index) {
    if (!taken[index]) indices[chosen++] = index;
  }
}

}  // namespace

void FarthestPointSample(Cloud cloud, int count, int32_t* indices, Isa isa) {
  const int found = std::min(count, cloud.size);
  if (found > 0) {
    const int apart = W2B_DISPATCH(isa, Sample)(cloud, Centroid(cloud).data(), found, indices);
    if (apart < found) AddLowestUnchosen(indices, apart, found);
  }
  std::fill(indices + found, indices + count, kMissing);
}

}  // namespace w2b
