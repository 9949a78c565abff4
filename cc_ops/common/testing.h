// What the kernels' tests share. They use no framework, so that Bazel needs no download.
#ifndef CC_OPS_COMMON_TESTING_H_
#define CC_OPS_COMMON_TESTING_H_

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "cc_ops/common/cloud.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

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

// Clouds that a grid over them fits badly, and whose distances round, overflow or vanish.
inline std::vector<std::vector<float>> AwkwardClouds(int size, std::mt19937& random) {
  constexpr float kScales[][3] = {{1, 1, 1},         {1, 5, 0},          {0, 1, 0},
                                  {1e-23, 1e-23, 0}, {1e19, 1e19, 1e19}, {3e38, 1e-38, 3e38}};
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<std::vector<float>> clouds;
  for (const float* scales : kScales) {
    std::vector<float>& xyz = clouds.emplace_back(3 * size);
    for (int i = 0; i < 3 * size; ++i) xyz[i] = uniform(random) * scales[i % 3];
  }
  std::vector<float> cluttered = clouds[0];
  for (int i = 0; i < 3 * size; i += 50) cluttered[i] *= 1000;
  clouds.push_back(cluttered);
  return clouds;
}

// Runs `check` again with subnormal numbers taken for zero, as on TensorFlow's threads.
template <typename Check>
void WithAndWithoutSubnormals(Check check) {
  check();
#if defined(__x86_64__)
  const unsigned before = _mm_getcsr();
  _mm_setcsr(before | 0x8040);
  check();
  _mm_setcsr(before);
#endif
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
