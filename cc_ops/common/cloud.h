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

// A [batch, capacity, width] array. Only the first lengths[i] rows of cloud i are ever read.
struct Clouds {
  const char* name;  // For messages.
  const float* values;
  const int32_t* lengths;
  int64_t batch;
  int64_t capacity;
  int64_t width = 3;

  const float* rows(int64_t i) const { return values + i * capacity * width; }
  Cloud operator[](int64_t i) const { return {rows(i), lengths[i]}; }  // Needs a width of 3.
};

// Says why no kernel may be given cloud i, or returns "" where it is sound.
std::string FindFault(const Clouds& clouds, int64_t i);

}  // namespace w2b

#endif  // CC_OPS_COMMON_CLOUD_H_
