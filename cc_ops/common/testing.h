// What the kernels' tests share. They use no framework, so that Bazel needs no download.
#ifndef CC_OPS_COMMON_TESTING_H_
#define CC_OPS_COMMON_TESTING_H_

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "cc_ops/common/cloud.h"

#define W2B_EXPECT(condition)                                                      \
  do {                                                                             \
    if (!(condition)) {                                                            \
      std::fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      std::exit(1);                                                                \
    }                                                                              \
  } while (false)

namespace w2b::testing {

// Around every vector width and block size.
inline constexpr int kSizes[] = {0, 1, 2, 3, 5, 15, 16, 17, 33, 63, 64, 65, 129, 300, 1100};

// A small grid gives many duplicates and ties, a large one few. Distances are exact on all.
inline constexpr int kGrids[] = {1, 3, 1000};

inline std::vector<float> GridPoints(int size, int grid, std::mt19937& random) {
  std::vector<float> xyz(3 * size);
  for (float& value : xyz) value = static_cast<float>(random() % grid);
  return xyz;
}

inline Cloud View(const std::vector<float>& xyz) {
  return {xyz.data(), static_cast<int>(xyz.size() / 3)};
}

inline float SquaredDistance(const float* a, const float* b) {
  const float dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2];
  return (dx * dx + dy * dy) + dz * dz;
}

}  // namespace w2b::testing

#endif  // CC_OPS_COMMON_TESTING_H_
