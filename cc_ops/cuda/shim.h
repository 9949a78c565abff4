// Just enough of CUDA to run the kernels' own source on CPU threads, one block at a time. With a
// sanitizer it finds faults of indexing and missing barriers; it says nothing about speed.
#ifndef CC_OPS_CUDA_SHIM_H_
#define CC_OPS_CUDA_SHIM_H_

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#define __global__
#define __device__
#define __shared__ static

struct ShimIndex {
  unsigned x;
};
inline thread_local ShimIndex threadIdx, blockIdx, gridDim;

namespace shim {

class Barrier {
 public:
  explicit Barrier(int size) : size_(size) {}

  void Wait() {
    const int round = round_;
    if (++arrived_ == size_) {
      arrived_ = 0;
      ++round_;
    }
    while (round_ == round) std::this_thread::yield();
  }

 private:
  const int size_;
  std::atomic<int> arrived_ = 0, round_ = 0;
};

struct Warp {
  Barrier barrier{32};
  char slots[2][32][8];  // Shuffles alternate between the two, so each needs only one barrier.
};

inline thread_local Barrier* block;
inline thread_local Warp* warp;
inline thread_local int shuffles;

inline void Launch(unsigned blocks, unsigned size, const std::function<void()>& kernel) {
  Barrier barrier(size);
  std::deque<Warp> warps(size / 32);
  std::vector<std::thread> threads;
  for (unsigned thread = 0; thread < size; ++thread) {
    threads.emplace_back([&, thread] {
      threadIdx.x = thread, gridDim.x = blocks, block = &barrier, warp = &warps[thread / 32];
      for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        kernel();
        barrier.Wait();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace shim

inline void __syncthreads() { shim::block->Wait(); }

template <typename T>
T __shfl_xor_sync(unsigned, T value, int distance) {
  auto& slots = shim::warp->slots[shim::shuffles++ % 2];
  std::memcpy(slots[threadIdx.x % 32], &value, sizeof value);
  shim::warp->barrier.Wait();
  std::memcpy(&value, slots[(threadIdx.x % 32) ^ distance], sizeof value);
  return value;
}

inline int __float_as_int(float value) {
  int bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

inline int atomicOr(int* target, int bits) {
  return __atomic_fetch_or(target, bits, __ATOMIC_RELAXED);
}

using cudaStream_t = void*;
enum cudaError_t { cudaSuccess };
enum cudaMemcpyKind { cudaMemcpyDefault };

inline const char* cudaGetErrorString(cudaError_t) { return "no error"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }

inline cudaError_t cudaMalloc(void** memory, size_t bytes) {
  *memory = std::malloc(bytes);
  return cudaSuccess;
}

inline cudaError_t cudaFree(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t) {
  std::memset(to, byte, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t) {
  if (bytes > 0) std::memcpy(to, from, bytes);
  return cudaSuccess;
}

#endif  // CC_OPS_CUDA_SHIM_H_
