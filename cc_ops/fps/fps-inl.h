// Included once for each instruction set by for_each_isa.h.
//
// A point's gap is its squared distance from the nearest point chosen so far, and its key is (gap,
// ~index), so that the largest key names the next point. Chosen points and padding have no gap.

#include "cc_ops/common/blocks-inl.h"

class Gaps {
 public:
  Gaps(const Planes& planes, int size) : planes_(planes), size_(size), gaps_(planes.size) {
    std::fill(gaps_ + size, gaps_ + planes.size, 0);
  }

  void Reset() { std::fill_n(+gaps_, size_, kFar); }

  // Lowers kCount gaps to the distance from `point`, and returns keys that include their largest.
  // low(i) gives ~index for the kLanes points that start at i.
  template <int kCount, typename Low>
  Keys Narrow(ptrdiff_t first, const float* point, Low low) {
    if constexpr (kCount > kLanes) {
      const Keys keys = Narrow<kCount / 2>(first, point, low);
      return Max(keys, Narrow<kCount / 2>(first + kCount / 2, point, low));
    } else {
      const Ints gap = Min(Load(gaps_ + first), planes_.SquaredDistances(first, point));
      Store(gap, gaps_ + first);
      return LargerKeys(gap, low(first));
    }
  }

 private:
  const Planes& planes_;
  const int size_;
  const Buffer<int32_t> gaps_;
};

class WholeCloud {
 public:
  explicit WholeCloud(Cloud cloud) : planes_(cloud, kLanes), gaps_(planes_, cloud.size) {}

  void Reset() { gaps_.Reset(); }

  Keys Narrow(const float* point) {
    Keys largest{};
    Ints low = ~LaneNumbers();
    for (ptrdiff_t first = 0, end = planes_.size; first < end; first += kLanes, low -= kLanes) {
      largest = Max(largest, gaps_.Narrow<kLanes>(first, point, [&](ptrdiff_t) { return low; }));
    }
    return largest;
  }

 private:
  const Planes planes_;
  Gaps gaps_;
};

// Skips each block whose box is no nearer to the new point than its widest gap.
class NearBlocks {
 public:
  explicit NearBlocks(Cloud cloud)
      : blocks_(cloud),
        gaps_(blocks_.planes, cloud.size),
        lows_(blocks_.planes.size),
        widest_(blocks_.padded),
        widest_lows_(blocks_.padded) {
    std::transform(+blocks_.order, blocks_.order + blocks_.planes.size, +lows_, std::bit_not());
  }

  void Reset() {
    gaps_.Reset();
    std::fill_n(widest_.begin(), blocks_.count, kFar);
  }

  Keys Narrow(const float* point) {
    Keys largest{};
    for (ptrdiff_t word = 0, end = blocks_.padded; word < end; word += 64) {
      uint64_t near = 0;
      for (ptrdiff_t bit = 0; bit < 64 && word + bit < end; bit += kLanes) {
        const Ints distance = blocks_.SquaredDistances(word + bit, point);
        const Ints gap = Load(&widest_[word + bit]), low = Load(&widest_lows_[word + bit]);
        near |= uint64_t{Below(distance, gap)} << bit;
        largest = Max(largest, LargerKeys(distance < gap ? Ints{} : gap, low));
      }
      for (; near; near &= near - 1) {
        largest = Max(largest, NarrowBlock(word + __builtin_ctzll(near), point));
      }
    }
    return largest;
  }

 private:
  Keys NarrowBlock(ptrdiff_t block, const float* point) {
    const auto low = [this](ptrdiff_t i) { return Load(lows_ + i); };
    const ptrdiff_t start = block * blocks_.size, end = start + blocks_.size;
    Keys keys = gaps_.Narrow<kSmallestBlock>(start, point, low);
    for (ptrdiff_t first = start + kSmallestBlock; first < end; first += kSmallestBlock) {
      keys = Max(keys, gaps_.Narrow<kSmallestBlock>(first, point, low));
    }
    std::tie(widest_[block], widest_lows_[block]) = HighAndLow(Largest(keys));
    return keys;
  }

  const Blocks blocks_;
  Gaps gaps_;
  const Buffer<int32_t> lows_;
  std::vector<int32_t> widest_, widest_lows_;  // The halves of each block's largest key.
};

template <typename Sampler>
[[gnu::flatten]] int SampleWith(Cloud cloud, const float* centroid, int count, int32_t* indices) {
  Sampler sampler(cloud);
  const float* from = centroid;
  for (int i = 0; i < count; ++i) {
    if (i < 2) sampler.Reset();  // Twice, because the centroid is not one of the chosen points.
    const float point[3] = {from[0], from[1], from[2]};
    const auto [gap, low] = HighAndLow(Largest(sampler.Narrow(point)));
    indices[i] = ~low;
    if (__builtin_expect(gap == 0, false)) {  // All tie, and a key of 0 names no point.
      if (i > 0) return i;
      indices[0] = 0;
    }
    from = cloud.xyz + ptrdiff_t{3} * indices[i];
  }
  return count;
}

// Returns how many points it chose, which is fewer than `count` if no gap is left.
inline int Sample(Cloud cloud, const float* centroid, int count, int32_t* indices) {
  // Measured in distances: what blocks save at each choice, against what it costs to make them.
  const int64_t saved = cloud.size - 48 * kLanes, cost = int64_t{cloud.size} * (24 + kLanes);
  const auto sample = count * saved > cost ? SampleWith<NearBlocks> : SampleWith<WholeCloud>;
  return sample(cloud, centroid, count, indices);
}
