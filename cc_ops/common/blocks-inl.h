// A cloud as blocks of neighbouring points, so that a kernel can skip the distant ones. Only speed
// depends on which points share a block. Included once for each instruction set, by a kernel.

#include "cc_ops/common/planes-inl.h"

inline constexpr int kSmallestBlock = 32;

// One axis of a grid. The cells widen away from the mean, so that they hold about equal shares of a
// cloud however far it strays.
struct Axis {
  // Judged from a few of the points.
  Axis(const float* values, int size) : values(values) {
    const int step = (size + 31) / 32;
    const float weight = 1.0f / ((size + step - 1) / step);
    for (int i = 0; i < size; i += step) mean += values[i] * weight;
    for (int i = 0; i < size; i += step) spread += std::abs(values[i] - mean) * weight;
    spread = std::min(1e30f, spread + 1e-30f);
  }

  // Divides the `outer` cells of kLanes points along this axis, backwards in every other cell.
  Ints Divide(Ints outer, ptrdiff_t first) const {
    const Floats offset = Load(values + first) - mean;
    const Floats side = offset / ((Floats)((Ints)offset & kFar) + spread);  // In [-1, 1], or NaN.
    const Floats place = ((Floats)((Ints)side ^ outer << 31) + 1) * (0.5f * cells);
    const Floats within = Min(place, Floats{} + (cells - 1.0f));  // NaN gives the last.
    return outer * cells + __builtin_convertvector(within, Ints);
  }

  const float* values;
  float mean = 0, spread = 0;
  int cells = 1;
};

// The indices of a cloud along a path that snakes through a grid, so that each run of `block` is
// compact, and then cloud.size up to a whole block. One pass of a counting sort makes it.
inline Buffer<int32_t> SnakeOrder(Cloud cloud, int block) {
  const Planes planes(cloud, kLanes);
  Axis a(planes.x, cloud.size), b(planes.y, cloud.size), c(planes.z, cloud.size);
  if (a.spread > b.spread) std::swap(a, b);
  if (b.spread > c.spread) std::swap(b, c);
  if (a.spread > b.spread) std::swap(a, b);
  // Cubes of a block each, in thin slices along the widest axis, where the runs are cut.
  const auto whole = [](float cells) { return std::max(static_cast<int>(cells + 0.5f), 1); };
  const float blocks = 1.0f * cloud.size / block;
  a.cells = whole(std::cbrt(blocks * (a.spread / b.spread) * (a.spread / c.spread)));
  b.cells = whole(std::sqrt(blocks / a.cells * (b.spread / c.spread)));
  c.cells = whole(8 * blocks / a.cells / b.cells);

  const Buffer<int32_t> cells(planes.size), ranks(cloud.size);
  for (ptrdiff_t i = 0; i < planes.size; i += kLanes) {
    Store(c.Divide(b.Divide(a.Divide(Ints{}, i), i), i), cells + i);
  }
  std::vector<int32_t> starts(a.cells * b.cells * c.cells);
  for (ptrdiff_t i = 0; i < cloud.size; ++i) ranks[i] = starts[cells[i]]++;
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
  Buffer<int32_t> order(RoundUp(cloud.size, block));
  for (ptrdiff_t i = 0; i < cloud.size; ++i) order[starts[cells[i]] + ranks[i]] = i;
  std::fill(order + cloud.size, order + RoundUp(cloud.size, block), cloud.size);
  return order;
}

class Blocks {
 public:
  // The cloud has at least kLanes points.
  explicit Blocks(Cloud cloud)
      : size(std::max(kSmallestBlock, PowerOfTwoBelow(2 + std::sqrt(cloud.size)))),
        order(SnakeOrder(cloud, size)),
        planes(cloud, size, order),
        count(planes.size / size),
        padded(RoundUp(count, kLanes)),
        low_(count, kLanes),
        high_(count, kLanes),
        middle_(count, kLanes) {
    Enclose(&Planes::x, cloud.size);
    Enclose(&Planes::y, cloud.size);
    Enclose(&Planes::z, cloud.size);
  }

  // From `point` to the boxes around the kLanes blocks that start at `first`. Rounding keeps order,
  // so no point of a block comes out nearer than its box.
  Ints SquaredDistances(ptrdiff_t first, const float* point) const {
    const auto offset = [&](float* const Planes::*axis, float from) {
      return Min(Max(from - Floats{}, Load(low_.*axis + first)), Load(high_.*axis + first)) - from;
    };
    return SquaredLengths(offset(&Planes::x, point[0]), offset(&Planes::y, point[1]),
                          offset(&Planes::z, point[2]));
  }

  // The block whose middle is nearest. It may be a padding one if all are infinitely far.
  int Nearest(const float* point) const {
    Keys nearest{};
    for (int first = 0; first < padded; first += kLanes) {
      const Ints nearness = kInfinite - middle_.SquaredDistances(first, point);
      nearest = Max(nearest, LargerKeys(nearness, LaneNumbers() + first));
    }
    return HighAndLow(Largest(nearest)).second;
  }

  const int size;               // Of a block: a power of two.
  const Buffer<int32_t> order;  // For each point of `planes`, its index in the cloud.
  const Planes planes;
  const int count, padded;  // Of the blocks. Those past `count` have boxes at infinity.

 private:
  void Enclose(float* const Planes::*axis, int points) {
    const float *first = planes.*axis, *last = first + points - kLanes;  // Short of the padding.
    for (int block = 0; block < count; ++block, first += size) {
      Floats low = Load(std::min(first, last)), high = low;
      for (int i = kLanes; i < size; i += kLanes) {
        const Floats these = Load(std::min(first + i, last));
        low = Min(low, these), high = Max(high, these);
      }
      const float least = -Largest(-low), most = Largest(high);
      (low_.*axis)[block] = least, (high_.*axis)[block] = most;
      (middle_.*axis)[block] = least / 2 + most / 2;
    }
  }

  const Planes low_, high_, middle_;
};
