#include "cc_ops/common/cloud.h"

namespace w2b {
namespace {

// Zero times a value is NaN unless it is finite. Many sums keep the vector units busy.
bool AllFinite(const float* values, int64_t count) {
  constexpr int kSums = 16;
  float sums[kSums] = {}, total = 0;
  for (; count >= kSums; count -= kSums, values += kSums) {
    for (int i = 0; i < kSums; ++i) sums[i] += 0 * values[i];
  }
  for (int i = 0; i < count; ++i) sums[i] += 0 * values[i];
  for (float sum : sums) total += sum;
  return total == 0;
}

}  // namespace

std::string FindFault(const Clouds& clouds, int64_t i) {
  using std::string, std::to_string;
  const int64_t length = clouds.lengths[i];
  if (length < 0 || length > clouds.capacity) {
    return "lengths of " + string(clouds.name) + " must lie in [0, " + to_string(clouds.capacity) +
           "], but cloud " + to_string(i) + " has " + to_string(length);
  }
  if (length > kMaxPoints) {
    return string(clouds.name) + " may hold at most " + to_string(kMaxPoints) + " points a cloud";
  }
  if (!AllFinite(clouds.rows(i), length * clouds.width)) {
    return string(clouds.name) + " must be finite, but cloud " + to_string(i) +
           " holds NaN or infinity";
  }
  return "";
}

}  // namespace w2b
