#include "cc_ops/knn/knn.h"

#include <algorithm>
#include <numeric>

#include "cc_ops/common/testing.h"

using namespace w2b;
using namespace w2b::testing;

std::vector<int32_t> Reference(Cloud queries, Cloud points, int k) {
  std::vector<int32_t> rows;
  for (int q = 0; q < queries.size; ++q) {
    const auto distance = [&](int i) {
      return SquaredDistance(queries.xyz + 3 * q, points.xyz + 3 * i);
    };
    std::vector<int32_t> row(points.size);
    std::iota(row.begin(), row.end(), 0);
    std::stable_sort(row.begin(), row.end(),
                     [&](int i, int j) { return distance(i) < distance(j); });
    row.resize(k, kMissing);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return rows;
}

void ExpectReference(const std::vector<float>& queries, const std::vector<float>& points, int k) {
  const std::vector<int32_t> expected = Reference(View(queries), View(points), k);
  for (Isa isa : SupportedIsas()) {
    std::vector<int32_t> found(expected.size(), 12345);
    Knn(View(queries), View(points), k, found.data(), isa);
    W2B_EXPECT(found == expected);
  }
}

int main() {
  std::mt19937 random(0);
  for (int size : kSizes) {
    for (int grid : kGrids) {
      for (int k : {0, 1, 5, 32, 200}) {
        ExpectReference(GridPoints(9, grid, random), GridPoints(size, grid, random), k);
      }
    }
  }
  ExpectReference({}, {1, 2, 3}, 2);
  ExpectReference({3e38f, 0, 0}, {-3e38f, 0, 0, 0, 0, 0, 3e38f, 0, 0}, 4);  // Distances overflow.

  // Enough for every instruction set to work in blocks, of two sizes.
  for (const auto& [size, k] : {std::pair{2001, 1}, {2001, 5}, {4200, 32}, {6000, 70}}) {
    for (int grid : {1, 3, 20}) {
      ExpectReference(GridPoints(67, grid + 2, random), GridPoints(size, grid, random), k);
    }
  }
  WithAndWithoutSubnormals([&] {
    for (int size : {70, 2001}) {
      for (const auto& xyz : AwkwardClouds(size, random)) {
        ExpectReference({xyz.begin(), xyz.begin() + 3 * 67}, xyz, 12);
      }
    }
  });
  for (int k = 1; k <= 140; ++k) {  // Sorting networks of every shape.
    ExpectReference(GridPoints(3, 50, random), GridPoints(140, 50, random), k);
  }
}
