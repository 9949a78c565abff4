// One block a cloud. Point i belongs to thread i % kBlock alone, so its gap needs no barrier.
#include "cc_ops/cuda/device.h"

namespace w2b::cuda {
namespace {

// Larger clouds keep their gaps in global memory.
constexpr int kSharedPoints = 16 * kBlock;

// Gaps are the bits of squared distances, which sort as integers do.
constexpr int32_t kChosen = -1, kFar = INT32_MAX;

// Lowers each gap to the distance from `point`, and returns the index of the widest gap left.
__device__ int Narrow(const float* xyz, int size, const float* point, int32_t* gaps) {
  Key widest = kNoKey;
  for (int i = threadIdx.x; i < size; i += kBlock) {
    const int32_t distance = __float_as_int(SquaredDistance(xyz + 3 * i, point));
    if (distance < gaps[i]) gaps[i] = distance;
    widest = Least()(widest, MakeKey(-gaps[i], i));
  }
  return Minor(OverBlock(widest, Least()));
}

__device__ void Widen(int size, int32_t* gaps) {
  for (int i = threadIdx.x; i < size; i += kBlock) gaps[i] = kFar;
}

__global__ void SampleKernel(Clouds points, int count, int32_t* scratch, int32_t* all_indices) {
  __shared__ int32_t shared_gaps[kSharedPoints];
  for (int64_t cloud = blockIdx.x; cloud < points.batch; cloud += gridDim.x) {
    const float* xyz = Point(points, cloud, 0);
    const int size = points.lengths[cloud], found = size < count ? size : count;
    int32_t* gaps = size <= kSharedPoints ? shared_gaps : scratch + cloud * points.capacity;
    int32_t* indices = all_indices + cloud * count;
    for (int64_t i = found + int64_t{threadIdx.x}; i < count; i += kBlock) indices[i] = kMissing;
    if (found == 0) continue;

    float centroid[3];
    for (int axis = 0; axis < 3; ++axis) {
      double sum = 0;
      for (int i = threadIdx.x; i < size; i += kBlock) sum += xyz[3 * i + axis];
      centroid[axis] = static_cast<float>(OverBlock(sum, Sum()) / size);
    }
    Widen(size, gaps);
    int latest = Narrow(xyz, size, centroid, gaps);
    Widen(size, gaps);  // The centroid is not one of the chosen points.
    for (int i = 0; i < found; ++i) {
      if (latest % kBlock == static_cast<int>(threadIdx.x)) {
        indices[i] = latest;
        gaps[latest] = kChosen;
      }
      if (i + 1 < found) latest = Narrow(xyz, size, xyz + 3 * latest, gaps);
    }
  }
}

}  // namespace

int64_t FpsScratchSize(const Clouds& points) {
  return points.capacity > kSharedPoints ? points.batch * points.capacity : 0;
}

std::string FarthestPointSample(void* stream, const Clouds& points, int count, int32_t* gaps,
                                int32_t* indices) {
  return Launch(stream, points.batch * kBlock, SampleKernel, points, count, gaps, indices);
}

}  // namespace w2b::cuda
