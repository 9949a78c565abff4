// What the CUDA kernels share. Without nvcc, the shim stands in for the runtime.
#ifndef CC_OPS_CUDA_DEVICE_H_
#define CC_OPS_CUDA_DEVICE_H_

#include <algorithm>
#include <cstdint>
#include <string>

#include "cc_ops/cuda/kernels.h"

#if defined(__CUDACC__)
#include <cuda_runtime.h>
#else
#include "cc_ops/cuda/shim.h"
#endif

namespace w2b::cuda {

inline constexpr int kWarp = 32;
#if defined(__CUDACC__)
inline constexpr int kBlock = 256;
inline constexpr int64_t kMostBlocks = 1 << 16;
#else  // Few enough for CPU threads, yet with several warps and several rounds a block.
inline constexpr int kBlock = 64;
inline constexpr int64_t kMostBlocks = 2;
#endif

inline std::string Describe(cudaError_t error) {
  return error == cudaSuccess ? "" : std::string("CUDA: ") + cudaGetErrorString(error);
}

// Asks for `threads` threads. It may start fewer, so kernels stride over their work.
template <typename... Parameters, typename... Arguments>
std::string Launch(void* stream, int64_t threads, void (*kernel)(Parameters...),
                   Arguments... arguments) {
  const int blocks = std::min((threads + kBlock - 1) / kBlock, kMostBlocks);
  if (blocks == 0) return "";
#if defined(__CUDACC__)
  kernel<<<blocks, kBlock, 0, static_cast<cudaStream_t>(stream)>>>(arguments...);
#else
  shim::Launch(blocks, kBlock, [&] { kernel(arguments...); });
#endif
  return Describe(cudaGetLastError());
}

__device__ inline int64_t ThreadNumber() { return int64_t{blockIdx.x} * kBlock + threadIdx.x; }
__device__ inline int64_t ThreadCount() { return int64_t{gridDim.x} * kBlock; }

__device__ inline const float* Point(const Clouds& clouds, int64_t cloud, int64_t i) {
  return clouds.values + (cloud * clouds.capacity + i) * 3;
}

// Rounded as on the CPU, provided that nvcc is given --fmad=false.
__device__ inline float SquaredDistance(const float* a, const float* b) {
  const float dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2];
  return (dx * dx + dy * dy) + dz * dz;
}

// Sorts by `major`, then by `minor`, which must not be negative.
using Key = long long;
__device__ inline Key MakeKey(int32_t major, int32_t minor) {
  return major * (Key{1} << 32) + minor;
}
__device__ inline int32_t Minor(Key key) { return static_cast<int32_t>(key & 0x7fffffff); }
inline constexpr Key kNoKey = INT64_MAX;

struct Least {
  __device__ Key operator()(Key a, Key b) const { return a < b ? a : b; }
};
struct Sum {
  __device__ double operator()(double a, double b) const { return a + b; }
};

// Every thread of the warp must call it, and each gets the result.
template <typename T, typename Combine>
__device__ T OverWarp(T value, Combine combine) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
  }
  return value;
}

// Likewise for the block.
template <typename T, typename Combine>
__device__ T OverBlock(T value, Combine combine) {
  __shared__ T of_warp[kBlock / kWarp];
  value = OverWarp(value, combine);
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < kBlock / kWarp; ++warp) value = combine(value, of_warp[warp]);
  __syncthreads();  // The next call writes of_warp again.
  return value;
}

}  // namespace w2b::cuda

#endif  // CC_OPS_CUDA_DEVICE_H_
