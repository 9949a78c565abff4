// Views of padded point clouds, and the checks that every binding makes before it calls a kernel.
#ifndef CC_OPS_COMMON_CLOUD_H_
#define CC_OPS_COMMON_CLOUD_H_

#include <cstdint>
#include <string>

namespace w2b {

inline constexpr int32_t kMissing = -1;

// Keeps offsets within one cloud inside 32 bits.
inline constexpr int64_t kMaxPoints = int64_t{1} << 28;

// `size` finite points, stored as x, y, z, x, y, z, ...
struct Cloud {
  const float* xyz;
  int size;
};

// A [batch, capacity, 3] array. Only the first lengths[i] rows of cloud i are ever read.
struct Clouds {
  const float* xyz;
  const int32_t* lengths;
  int64_t batch;
  int64_t capacity;

  Cloud operator[](int64_t i) const { return {xyz + i * capacity * 3, lengths[i]}; }
};

// Says why no kernel may be given these clouds, or returns "" where they are sound.
std::string FindFault(const Clouds& clouds, const std::string& name);

}  // namespace w2b

#endif  // CC_OPS_COMMON_CLOUD_H_
