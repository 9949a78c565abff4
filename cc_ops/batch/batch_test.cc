#include "cc_ops/batch/batch.h"

#include <cmath>
#include <future>

#include "cc_ops/batch/threads.h"
#include "cc_ops/common/testing.h"

using namespace w2b;
using namespace w2b::testing;

constexpr int kBatch = 40, kCapacity = 600;

struct Results {
  std::vector<int32_t> indices;
  std::vector<float> values;
  std::vector<std::string> faults;
};

Results RunAll(const Clouds& clouds, int threads) {
  const batch::Runner runner = batch::ThreadRunner(threads);
  std::vector<int32_t> chosen(kBatch * 90), near(kBatch * kCapacity * 2);
  std::vector<int32_t> in_b(kBatch * kCapacity), in_a(in_b);
  std::vector<float> patches(kBatch * 90 * 4 * 3), centres(kBatch * 90 * 3), distances(kBatch);
  std::vector<float> for_a(kBatch * kCapacity * 3), for_b(for_a);
  Results results;
  results.faults = {
      batch::FarthestPointSample(runner, clouds, 90, chosen.data()),
      batch::Knn(runner, clouds, clouds, 2, near.data()),
      batch::Group(runner, clouds, 90, 4, patches.data(), centres.data()),
      batch::Chamfer(runner, clouds, clouds, distances.data(), in_b.data(), in_a.data()),
      batch::ChamferGradient(runner, clouds, clouds, in_b.data(), in_a.data(), distances.data(),
                             for_a.data(), for_b.data())};
  for (const auto& part : {chosen, near, in_b, in_a}) {
    results.indices.insert(results.indices.end(), part.begin(), part.end());
  }
  for (const auto& part : {patches, centres, distances, for_a, for_b}) {
    results.values.insert(results.values.end(), part.begin(), part.end());
  }
  return results;
}

void ExpectFault(const Clouds& clouds, const char* words) {
  for (const std::string& fault : RunAll(clouds, 3).faults) {
    W2B_EXPECT(fault.find(words) != std::string::npos);
  }
}

int main() {
  std::mt19937 random(0);
  std::vector<float> xyz = GridPoints(kBatch * kCapacity, 1000, random);
  std::vector<int32_t> lengths(kBatch);
  for (int i = 1; i < kBatch; ++i) lengths[i] = random() % (kCapacity + 1);
  const Clouds clouds = {"points", xyz.data(), lengths.data(), kBatch, kCapacity};

  xyz[0] = NAN;  // Padding, since cloud 0 is empty.
  auto beside = std::async(std::launch::async, RunAll, clouds, 2);  // Competes for the helpers.
  const Results many = RunAll(clouds, 3), one = RunAll(clouds, 1);
  W2B_EXPECT(beside.get().indices == one.indices);
  W2B_EXPECT(one.faults == std::vector<std::string>(5));
  W2B_EXPECT(one.indices == many.indices && one.values == many.values);

  lengths[30] = kCapacity + 1;
  ExpectFault(clouds, "cloud 30 has 601");
  lengths[7] = -1;
  ExpectFault(clouds, "cloud 7 has -1");
  lengths[0] = 1;
  ExpectFault(clouds, "cloud 0 holds NaN");

  const int32_t length = 13;
  for (int i = 0; i < 3 * length; ++i) {  // In the vectors, and in what is left over.
    std::vector<float> values(3 * length, 3e38f);
    const Clouds cloud = {"points", values.data(), &length, 1, length};
    W2B_EXPECT(FindFault(cloud, 0).empty());
    values[i] = -INFINITY;
    W2B_EXPECT(!FindFault(cloud, 0).empty());
  }
}
