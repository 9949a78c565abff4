// Included once for each instruction set by for_each_isa.h.

#include "cc_ops/common/planes-inl.h"

// From this size on, a search that skips distant points saves more than it costs.
inline constexpr int kLeastToSearch = 128 * std::max(kLanes, 4);

// Finds the nearest in `to` of each point of `from` by trying all, and returns their mean distance.
inline double TryAll(Cloud from, Cloud to, int32_t* nearest) {
  const Planes planes(from, kLanes);
  double sum = 0;
  for (int first = 0; first < from.size; first += kLanes) {
    Ints least = Splat(kFar), least_at{}, at{};
    for (int i = 0; i < to.size; ++i, at += 1) {
      const Ints distance = planes.SquaredDistances(first, to.xyz + 3 * i);
      least_at = distance < least ? at : least_at;
      least = Min(least, distance);
    }
    const Floats squared = (Floats)least;
    for (int lane = 0; lane < std::min(kLanes, from.size - first); ++lane) {
      nearest[first + lane] = least_at[lane];
      sum += __builtin_sqrtf(squared[lane]);
    }
  }
  return sum / from.size;
}
