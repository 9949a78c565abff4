#include "cc_ops/chamfer/chamfer.h"

#include <cmath>

#include "cc_ops/common/testing.h"

using namespace w2b;
using namespace w2b::testing;

double MeanNearest(Cloud from, Cloud to, std::vector<int32_t>& nearest) {
  nearest.assign(from.size, kMissing);
  if (to.size == 0) return 0;
  double mean = 0;
  for (int i = 0; i < from.size; ++i) {
    float least = INFINITY;
    for (int j = 0; j < to.size; ++j) {
      const float distance = SquaredDistance(from.xyz + 3 * i, to.xyz + 3 * j);
      if (distance < least) least = distance, nearest[i] = j;
    }
    mean += std::sqrt(double{least}) / from.size;
  }
  return mean;
}

void ExpectReference(const std::vector<float>& a, const std::vector<float>& b) {
  std::vector<int32_t> in_b, in_a;
  const double expected =
      (MeanNearest(View(a), View(b), in_b) + MeanNearest(View(b), View(a), in_a)) / 2;
  for (Isa isa : SupportedIsas()) {
    std::vector<int32_t> found_in_b(in_b.size(), 12345), found_in_a(in_a.size(), 12345);
    const float found = Chamfer(View(a), View(b), found_in_b.data(), found_in_a.data(), isa);
    W2B_EXPECT(std::abs(found - expected) <= 1e-6 * expected);
    W2B_EXPECT(found_in_b == in_b && found_in_a == in_a);
  }
}

// a[0] and b[0] coincide. b[1] lies 5 from a[0], and weighs 1/2 * 1/2.
void ExpectGradientWorkedOnPaper() {
  const std::vector<float> a = {0, 0, 0}, b = {0, 0, 0, 3, 4, 0};
  int32_t in_b[1], in_a[2];
  W2B_EXPECT(Chamfer(View(a), View(b), in_b, in_a) == 1.25f);
  std::vector<float> a_gradient(3), b_gradient(6);
  const auto add = [&] {
    return AddChamferGradient(View(a), View(b), in_b, in_a, 20, a_gradient.data(),
                              b_gradient.data());
  };
  W2B_EXPECT(add());
  W2B_EXPECT((a_gradient == std::vector<float>{-3, -4, 0}));
  W2B_EXPECT((b_gradient == std::vector<float>{0, 0, 0, 3, 4, 0}));
  in_b[0] = 2;
  W2B_EXPECT(!add());
}

int main() {
  std::mt19937 random(0);
  for (int a_size : kSizes) {
    for (int b_size : {0, 1, 17, 64}) {
      for (int grid : kGrids) {
        ExpectReference(GridPoints(a_size, grid, random), GridPoints(b_size, grid, random));
      }
    }
  }
  for (int grid : {1, 3, 30, 1000}) {  // Large enough for every instruction set to search.
    ExpectReference(GridPoints(2100, grid, random), GridPoints(2333, grid, random));
    ExpectReference(GridPoints(2100, grid, random), GridPoints(2050, 200, random));
  }
  ExpectGradientWorkedOnPaper();
}
