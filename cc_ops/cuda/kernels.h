// The CUDA twins of cc_ops/batch/batch.h. Every pointer is to device memory, and no header of CUDA
// or TensorFlow is needed to call them.
//
// Each queues its work on `stream` (a cudaStream_t), and returns "" or CUDA's error. They trust
// their input: pass it through FindFault first.
#ifndef CC_OPS_CUDA_KERNELS_H_
#define CC_OPS_CUDA_KERNELS_H_

#include <string>

#include "cc_ops/common/cloud.h"

namespace w2b::cuda {

// Waits for the stream. `flag` is scratch for one value.
std::string FindFault(void* stream, const Clouds& clouds, int32_t* flag);

// `gaps` is scratch for FpsScratchSize values.
int64_t FpsScratchSize(const Clouds& points);
std::string FarthestPointSample(void* stream, const Clouds& points, int count, int32_t* gaps,
                                int32_t* indices);

std::string Knn(void* stream, const Clouds& queries, const Clouds& points, int k, int32_t* indices);

std::string Chamfer(void* stream, const Clouds& a, const Clouds& b, float* distances,
                    int32_t* nearest_in_b, int32_t* nearest_in_a);

// A point whose nearest index is out of range gets a gradient of NaN.
std::string ChamferGradient(void* stream, const Clouds& a, const Clouds& b,
                            const int32_t* nearest_in_b, const int32_t* nearest_in_a,
                            const float* upstream, float* a_gradient, float* b_gradient);

}  // namespace w2b::cuda

#endif  // CC_OPS_CUDA_KERNELS_H_
