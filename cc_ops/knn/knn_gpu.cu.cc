// One warp a query, and no memory of its own, so any cloud and any k fit. Each lane offers the
// nearest of its share of the points; the lane whose offer is taken finds its next.
#include "cc_ops/cuda/device.h"

namespace w2b::cuda {
namespace {

__device__ Key NextOffer(const float* query, const float* xyz, int size, Key taken) {
  Key offer = kNoKey;
  for (int i = threadIdx.x % kWarp; i < size; i += kWarp) {
    const Key key = MakeKey(__float_as_int(SquaredDistance(query, xyz + 3 * i)), i);
    if (key > taken && key < offer) offer = key;
  }
  return offer;
}

__global__ void KnnKernel(Clouds queries, Clouds points, int k, int32_t* indices) {
  const int64_t rows = queries.batch * queries.capacity;
  for (int64_t row = ThreadNumber() / kWarp; row < rows; row += ThreadCount() / kWarp) {
    const int64_t cloud = row / queries.capacity;
    const bool asked = row % queries.capacity < queries.lengths[cloud];
    const int size = asked ? points.lengths[cloud] : 0, found = size < k ? size : k;
    const float *query = queries.values + 3 * row, *xyz = Point(points, cloud, 0);

    Key offer = NextOffer(query, xyz, size, -1);
    for (int i = 0; i < found; ++i) {
      if (OverWarp(offer, Least()) == offer) {
        indices[row * k + i] = Minor(offer);
        offer = NextOffer(query, xyz, size, offer);
      }
    }
    for (int64_t i = found + int64_t{threadIdx.x % kWarp}; i < k; i += kWarp) {
      indices[row * k + i] = kMissing;
    }
  }
}

}  // namespace

std::string Knn(void* stream, const Clouds& queries, const Clouds& points, int k,
                int32_t* indices) {
  const int64_t threads = queries.batch * queries.capacity * kWarp;
  return Launch(stream, threads, KnnKernel, queries, points, k, indices);
}

}  // namespace w2b::cuda
