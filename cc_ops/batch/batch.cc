#include "cc_ops/batch/batch.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <initializer_list>
#include <mutex>
#include <vector>

#include "cc_ops/chamfer/chamfer.h"
#include "cc_ops/fps/fps.h"
#include "cc_ops/group/group.h"
#include "cc_ops/knn/knn.h"

namespace w2b::batch {
namespace {

// Starting a thread takes about a fifth of this.
constexpr double kCyclesPerThread = 500'000;

// Checks each cloud on the thread that then uses it, while it is in that core's cache.
std::string ForEachSound(const Runner& runner, std::initializer_list<Clouds> inputs, int64_t cycles,
                         const Work& work) {
  std::mutex mutex;
  std::string first_fault;
  int64_t first_faulty = INT64_MAX;
  runner.for_each(inputs.begin()->batch, cycles, [&](int64_t i) {
    for (const Clouds& clouds : inputs) {
      if (const std::string fault = FindFault(clouds, i); !fault.empty()) {
        const std::lock_guard<std::mutex> lock(mutex);
        if (i < first_faulty) first_faulty = i, first_fault = fault;
        return;
      }
    }
    work(i);
  });
  return first_fault;
}

}  // namespace

Runner ThreadRunner(int threads, Isa isa) {
  const auto for_each = [threads](int64_t count, int64_t cycles, const Work& work) {
    const double worthwhile = static_cast<double>(count) * cycles / kCyclesPerThread;
    const int64_t used = std::min<double>({1.0 * threads, 1.0 * count, worthwhile});
    const int64_t share = std::max<int64_t>(1, count / (32 * std::max<int64_t>(used, 1)));
    std::atomic<int64_t> next = 0;
    const auto drain = [&] {
      for (int64_t first; (first = next.fetch_add(share)) < count;) {
        for (int64_t i = first; i < std::min(first + share, count); ++i) work(i);
      }
    };
    std::vector<std::future<void>> helpers;
    for (int i = 1; i < used; ++i) helpers.push_back(std::async(std::launch::async, drain));
    drain();
    for (auto& helper : helpers) helper.get();
  };
  return {for_each, isa};
}

std::string FarthestPointSample(const Runner& runner, const Clouds& points, int count,
                                int32_t* indices) {
  return ForEachSound(runner, {points}, points.capacity * count / 2, [&](int64_t i) {
    w2b::FarthestPointSample(points[i], count, indices + i * count, runner.isa);
  });
}

std::string Knn(const Runner& runner, const Clouds& queries, const Clouds& points, int k,
                int32_t* indices) {
  const int64_t stride = queries.capacity * k, cycles = queries.capacity * points.capacity;
  return ForEachSound(runner, {queries, points}, cycles, [&](int64_t i) {
    int32_t* rows = indices + i * stride;
    w2b::Knn(queries[i], points[i], k, rows, runner.isa);
    std::fill(rows + int64_t{queries.lengths[i]} * k, rows + stride, kMissing);
  });
}

std::string Group(const Runner& runner, const Clouds& points, int count, int k, float* patches,
                  float* centres) {
  return ForEachSound(runner, {points}, 2 * points.capacity * count, [&](int64_t i) {
    w2b::Group(points.rows(i), points.lengths[i], points.width, count, k,
               patches + i * count * k * points.width, centres + i * count * 3, runner.isa);
  });
}

std::string Chamfer(const Runner& runner, const Clouds& a, const Clouds& b, float* distances,
                    int32_t* nearest_in_b, int32_t* nearest_in_a) {
  return ForEachSound(runner, {a, b}, a.capacity * b.capacity, [&](int64_t i) {
    int32_t *in_b = nearest_in_b + i * a.capacity, *in_a = nearest_in_a + i * b.capacity;
    distances[i] = w2b::Chamfer(a[i], b[i], in_b, in_a, runner.isa);
    std::fill(in_b + a.lengths[i], in_b + a.capacity, kMissing);
    std::fill(in_a + b.lengths[i], in_a + b.capacity, kMissing);
  });
}

std::string ChamferGradient(const Runner& runner, const Clouds& a, const Clouds& b,
                            const int32_t* nearest_in_b, const int32_t* nearest_in_a,
                            const float* upstream, float* a_gradient, float* b_gradient) {
  std::atomic<bool> in_range = true;
  const int64_t cycles = 15 * (a.capacity + b.capacity);
  const std::string fault = ForEachSound(runner, {a, b}, cycles, [&](int64_t i) {
    float *for_a = a_gradient + i * a.capacity * 3, *for_b = b_gradient + i * b.capacity * 3;
    std::fill_n(for_a, a.capacity * 3, 0.0f);
    std::fill_n(for_b, b.capacity * 3, 0.0f);
    if (!AddChamferGradient(a[i], b[i], nearest_in_b + i * a.capacity,
                            nearest_in_a + i * b.capacity, upstream[i], for_a, for_b)) {
      in_range = false;
    }
  });
  return in_range ? fault : "a nearest index is out of range";
}

}  // namespace w2b::batch
