#include "cc_ops/group/group.h"

#include <algorithm>
#include <vector>

#include "cc_ops/fps/fps.h"
#include "cc_ops/knn/knn.h"

namespace w2b {

void Group(const float* rows, int size, int64_t width, int count, int k, float* patches,
           float* centres, Isa isa) {
  std::vector<float> xyz(3 * size);
  for (int i = 0; i < size; ++i) std::copy_n(rows + i * width, 3, &xyz[3 * i]);
  const Cloud cloud = {xyz.data(), size};

  const int64_t found = std::min(count, size);
  std::vector<int32_t> chosen(found), members(found * k);
  FarthestPointSample(cloud, found, chosen.data(), isa);
  for (int i = 0; i < found; ++i) std::copy_n(&xyz[3 * chosen[i]], 3, centres + 3 * i);
  Knn({centres, static_cast<int>(found)}, cloud, k, members.data(), isa);

  float* out = patches;
  for (int64_t i = 0; i < found; ++i) {
    for (int j = 0; j < k; ++j, out += width) {
      const float* row = rows + std::max(members[i * k + j], 0) * width;
      for (int axis = 0; axis < 3; ++axis) out[axis] = row[axis] - centres[3 * i + axis];
      for (int64_t channel = 3; channel < width; ++channel) out[channel] = row[channel];
    }
  }
  std::fill(out, patches + width * count * k, 0.0f);
  std::fill(centres + 3 * found, centres + int64_t{3} * count, 0.0f);
}

}  // namespace w2b
