// No atomic adds, so that the same input gives the same bits.
#include <cmath>

#include "cc_ops/cuda/device.h"

namespace w2b::cuda {
namespace {

// One thread a point.
__global__ void NearestKernel(Clouds from, Clouds to, int32_t* nearest) {
  for (int64_t row = ThreadNumber(); row < from.batch * from.capacity; row += ThreadCount()) {
    const int64_t cloud = row / from.capacity;
    const int size = row % from.capacity < from.lengths[cloud] ? to.lengths[cloud] : 0;
    int32_t least = INT32_MAX, least_at = kMissing;
    for (int i = 0; i < size; ++i) {
      const float squared = SquaredDistance(from.values + 3 * row, Point(to, cloud, i));
      if (__float_as_int(squared) < least) least = __float_as_int(squared), least_at = i;
    }
    nearest[row] = least_at;
  }
}

__device__ double MeanNearest(const Clouds& from, const Clouds& to, int64_t cloud,
                              const int32_t* nearest) {
  double sum = 0;
  for (int i = threadIdx.x % kWarp; i < from.lengths[cloud]; i += kWarp) {
    const float* partner = Point(to, cloud, nearest[cloud * from.capacity + i]);
    sum += sqrtf(SquaredDistance(Point(from, cloud, i), partner));
  }
  return OverWarp(sum, Sum()) / from.lengths[cloud];
}

// One warp a cloud.
__global__ void DistanceKernel(Clouds a, Clouds b, const int32_t* nearest_in_b,
                               const int32_t* nearest_in_a, float* distances) {
  for (int64_t cloud = ThreadNumber() / kWarp; cloud < a.batch; cloud += ThreadCount() / kWarp) {
    double sum = 0;
    if (a.lengths[cloud] > 0 && b.lengths[cloud] > 0) {
      sum = MeanNearest(a, b, cloud, nearest_in_b);
      sum += MeanNearest(b, a, cloud, nearest_in_a);
    }
    if (threadIdx.x % kWarp == 0) distances[cloud] = static_cast<float>(0.5 * sum);
  }
}

__device__ void AddPull(const float* point, const float* partner, float weight, float* gradient) {
  const float distance = sqrtf(SquaredDistance(point, partner));
  const float scale = distance > 0 ? weight / distance : 0;
  for (int axis = 0; axis < 3; ++axis) gradient[axis] += scale * (point[axis] - partner[axis]);
}

// One thread a point, which gathers from its own nearest and from all whose nearest it is.
__global__ void GradientKernel(Clouds own, Clouds other, const int32_t* nearest_in_other,
                               const int32_t* nearest_in_own, const float* upstream,
                               float* gradients) {
  for (int64_t row = ThreadNumber(); row < own.batch * own.capacity; row += ThreadCount()) {
    const int64_t cloud = row / own.capacity, i = row % own.capacity;
    const int size = own.lengths[cloud], other_size = other.lengths[cloud];
    float gradient[3] = {};
    if (i < size && other_size > 0) {
      const float *point = own.values + 3 * row, half = 0.5f * upstream[cloud];
      const int nearest = nearest_in_other[row];
      if (nearest >= 0 && nearest < other_size) {
        AddPull(point, Point(other, cloud, nearest), half / size, gradient);
      } else {
        gradient[0] = gradient[1] = gradient[2] = NAN;
      }
      for (int j = 0; j < other_size; ++j) {
        if (nearest_in_own[cloud * other.capacity + j] == i) {
          AddPull(point, Point(other, cloud, j), half / other_size, gradient);
        }
      }
    }
    for (int axis = 0; axis < 3; ++axis) gradients[3 * row + axis] = gradient[axis];
  }
}

}  // namespace

std::string Chamfer(void* stream, const Clouds& a, const Clouds& b, float* distances,
                    int32_t* nearest_in_b, int32_t* nearest_in_a) {
  std::string error = Launch(stream, a.batch * a.capacity, NearestKernel, a, b, nearest_in_b);
  if (error.empty())
    error = Launch(stream, b.batch * b.capacity, NearestKernel, b, a, nearest_in_a);
  if (!error.empty()) return error;
  return Launch(stream, a.batch * kWarp, DistanceKernel, a, b, nearest_in_b, nearest_in_a,
                distances);
}

std::string ChamferGradient(void* stream, const Clouds& a, const Clouds& b,
                            const int32_t* nearest_in_b, const int32_t* nearest_in_a,
                            const float* upstream, float* a_gradient, float* b_gradient) {
  const std::string error = Launch(stream, a.batch * a.capacity, GradientKernel, a, b, nearest_in_b,
                                   nearest_in_a, upstream, a_gradient);
  if (!error.empty()) return error;
  return Launch(stream, b.batch * b.capacity, GradientKernel, b, a, nearest_in_a, nearest_in_b,
                upstream, b_gradient);
}

}  // namespace w2b::cuda
