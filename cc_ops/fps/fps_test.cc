#include "cc_ops/fps/fps.h"

#include <algorithm>
#include <cmath>

#include "cc_ops/common/testing.h"

using namespace w2b;
using namespace w2b::testing;

// Straight from the definition, with no running minimum.
std::vector<int32_t> Reference(Cloud cloud, int count) {
  float centroid[3];
  for (int axis = 0; axis < 3; ++axis) {
    double sum = 0;
    for (int i = 0; i < cloud.size; ++i) sum += cloud.xyz[3 * i + axis];
    centroid[axis] = static_cast<float>(sum / std::max(cloud.size, 1));
  }
  std::vector<int32_t> chosen;
  while (static_cast<int>(chosen.size()) < std::min(count, cloud.size)) {
    int best = kMissing;
    float widest = -1;
    for (int i = 0; i < cloud.size; ++i) {
      if (std::count(chosen.begin(), chosen.end(), i)) continue;
      const float* point = cloud.xyz + 3 * i;
      float gap = chosen.empty() ? SquaredDistance(point, centroid) : INFINITY;
      for (int j : chosen) gap = std::min(gap, SquaredDistance(point, cloud.xyz + 3 * j));
      if (gap > widest) widest = gap, best = i;
    }
    chosen.push_back(best);
  }
  chosen.resize(count, kMissing);
  return chosen;
}

void ExpectReference(const std::vector<float>& xyz, int count) {
  const std::vector<int32_t> expected = Reference(View(xyz), count);
  for (Isa isa : SupportedIsas()) {
    std::vector<int32_t> found(count, 12345);
    FarthestPointSample(View(xyz), count, found.data(), isa);
    W2B_EXPECT(found == expected);
  }
}

int main() {
  std::mt19937 random(0);
  for (int size : kSizes) {
    for (int grid : kGrids) {
      for (int count : {0, 1, 7, 70}) ExpectReference(GridPoints(size, grid, random), count);
    }
  }
  ExpectReference({3e38f, 0, 0, -3e38f, 0, 0, 0, 3e38f, 0}, 4);  // Distances overflow.

  // Enough for every instruction set to work in blocks, of two sizes.
  for (int size : {2001, 4200}) {
    for (int grid : {1, 3, 9}) ExpectReference(GridPoints(size, grid, random), 70);
  }
  WithAndWithoutSubnormals([&] {
    for (int size : {40, 2001}) {
      for (const auto& xyz : AwkwardClouds(size, random)) ExpectReference(xyz, 70);
    }
  });
}
