#include "cc_ops/common/cloud.h"

#include <cmath>
#include <limits>

namespace w2b {
namespace {

bool AllFinite(const float* values, int64_t count) {
  int faults = 0;  // No early exit, so that the loop vectorises.
  for (int64_t i = 0; i < count; ++i) {
    faults |= !(std::fabs(values[i]) <= std::numeric_limits<float>::max());
  }
  return faults == 0;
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
