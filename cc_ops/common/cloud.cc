#include "cc_ops/common/cloud.h"

#include <cmath>
#include <limits>

namespace w2b {
namespace {

bool AllFinite(Cloud cloud) {
  int faults = 0;  // No early exit, so that the loop vectorises.
  for (int i = 0; i < cloud.size * 3; ++i) {
    faults |= !(std::fabs(cloud.xyz[i]) <= std::numeric_limits<float>::max());
  }
  return faults == 0;
}

}  // namespace

std::string FindFault(const Clouds& clouds, const std::string& name) {
  using std::to_string;
  if (clouds.capacity > kMaxPoints) {
    return name + " may hold at most " + to_string(kMaxPoints) + " points a cloud";
  }
  for (int64_t i = 0; i < clouds.batch; ++i) {
    if (clouds.lengths[i] < 0 || clouds.lengths[i] > clouds.capacity) {
      return "lengths of " + name + " must lie in [0, " + to_string(clouds.capacity) +
             "], but cloud " + to_string(i) + " has " + to_string(clouds.lengths[i]);
    }
    if (!AllFinite(clouds[i])) {
      return name + " must be finite, but cloud " + to_string(i) + " holds NaN or infinity";
    }
  }
  return "";
}

}  // namespace w2b
