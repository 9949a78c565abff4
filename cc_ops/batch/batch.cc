#include "cc_ops/batch/batch.h"

#include <algorithm>
#include <atomic>
#include <initializer_list>
#include <mutex>
#include <vector>

#include "cc_ops/chamfer/chamfer.h"
#include "cc_ops/fps/fps.h"
#include "cc_ops/group/group.h"
#include "cc_ops/knn/knn.h"

namespace w2b::batch {
namespace {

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

// Cloud i's part of a gradient.
float* Zeroed(const Clouds& clouds, int64_t i, float* gradient) {
  float* rows = gradient + i * clouds.capacity * 3;
  std::fill_n(rows, clouds.capacity * 3, 0.0f);
  return rows;
}

}  // namespace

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
    float *for_a = Zeroed(a, i, a_gradient), *for_b = Zeroed(b, i, b_gradient);
    if (!AddChamferGradient(a[i], b[i], nearest_in_b + i * a.capacity,
                            nearest_in_a + i * b.capacity, upstream[i], for_a, for_b)) {
      in_range = false;
    }
  });
  return in_range ? fault : "a nearest index is out of range";
}

std::string ChamferWithGradients(const Runner& runner, const Clouds& a, const Clouds& b,
                                 float* distances, float* a_gradient, float* b_gradient) {
  return ForEachSound(runner, {a, b}, a.capacity * b.capacity, [&](int64_t i) {
    std::vector<int32_t> nearest(a.lengths[i] + b.lengths[i]);
    int32_t *in_b = nearest.data(), *in_a = in_b + a.lengths[i];
    distances[i] = w2b::Chamfer(a[i], b[i], in_b, in_a, runner.isa);
    AddChamferGradient(a[i], b[i], in_b, in_a, 1, Zeroed(a, i, a_gradient),
                       Zeroed(b, i, b_gradient));
  });
}

}  // namespace w2b::batch
