#include <cfloat>

#include "cc_ops/cuda/device.h"

namespace w2b::cuda {
namespace {

constexpr int kBadLength = 1, kNotFinite = 2;

__global__ void CheckKernel(Clouds clouds, int32_t* flag) {
  for (int64_t cloud = blockIdx.x; cloud < clouds.batch; cloud += gridDim.x) {
    const int64_t length = clouds.lengths[cloud];
    if (length < 0 || length > clouds.capacity || length > kMaxPoints) {
      atomicOr(flag, kBadLength);
      continue;
    }
    const float* values = Point(clouds, cloud, 0);
    for (int64_t i = threadIdx.x; i < 3 * length; i += kBlock) {
      if (!(fabsf(values[i]) <= FLT_MAX)) atomicOr(flag, kNotFinite);
    }
  }
}

}  // namespace

std::string FindFault(void* opaque_stream, const Clouds& clouds, int32_t* flag) {
  const auto stream = static_cast<cudaStream_t>(opaque_stream);
  int32_t faults = 0;
  std::string error = Describe(cudaMemsetAsync(flag, 0, sizeof faults, stream));
  if (error.empty()) error = Launch(stream, clouds.batch * kBlock, CheckKernel, clouds, flag);
  if (error.empty()) {
    error = Describe(cudaMemcpyAsync(&faults, flag, sizeof faults, cudaMemcpyDefault, stream));
  }
  if (error.empty()) error = Describe(cudaStreamSynchronize(stream));
  if (faults & kBadLength) {
    return "lengths of " + std::string(clouds.name) + " must lie in [0, " +
           std::to_string(std::min(clouds.capacity, kMaxPoints)) + "]";
  }
  return faults ? std::string(clouds.name) + " must be finite" : error;
}

}  // namespace w2b::cuda
