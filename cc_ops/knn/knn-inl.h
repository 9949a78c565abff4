// Included once for each instruction set by for_each_isa.h.
//
// A heap would mispredict a branch for most points that it admits. Instead, the points are dealt
// into about 2k buckets. The k-th smallest of the buckets' minima bounds the k-th distance, and
// at most about 1.4k points pass that bound. Both the minima and those few go through a sorting
// network, which serves a query in each lane.

#include "cc_ops/common/blocks-inl.h"
#include "cc_ops/knn/network-inl.h"

// Searches for up to `lanes` queries at once, each among the points that it has measured.
class Searcher {
 public:
  // 0 < k <= the number of points.
  Searcher(const Planes& planes, int k, int lanes)
      : planes_(planes),
        k_(k),
        buckets_(RoundUp(std::min(2 * k, planes.size), std::max(kLanes, kRun))),
        distances_(size_t{1} * planes.size * lanes),
        candidates_(planes.size + kLanes),
        minima_(buckets_ * kLanes),
        rows_(buckets_) {}

  // Gives a lane `count` points, of which the i-th is at place(i) in the planes.
  template <typename Place>
  void Measure(int lane, const float* from, ptrdiff_t count, Place place) {
    const float query[3] = {from[0], from[1], from[2]};
    int32_t* distances = Distances(lane);
    for (ptrdiff_t bucket = 0, step = buckets_; bucket < step; bucket += kLanes) {
      Ints least = Splat(kInfinite);
      for (ptrdiff_t i = bucket; i < count; i += step) {
        const Ints distance = planes_.SquaredDistances(place(i), query);
        Store(distance, distances + i);
        least = Min(least, distance);
      }
      Store(least, &minima_[lane * step + bucket]);
    }
    measured_[lane] = count;
  }

  // For each lane, a distance that at least k of its points are below.
  Ints Bounds() {
    for (ptrdiff_t i = 0; i < buckets_; ++i) {
      for (int lane = 0; lane < kLanes; ++lane) rows_[i].lanes[lane] = minima_[lane * buckets_ + i];
    }
    SortSmallest(rows_.data(), buckets_, k_);
    return Load(rows_[k_ - 1].lanes) + 1;
  }

  // Writes k indices for each lane, in rows of `width`. index(lane, i) is that of its i-th point.
  template <typename Index>
  void Select(int lanes, int32_t* indices, int64_t width, Index index) {
    const Ints bounds = Bounds();
    for (int first = 0; first < lanes; first += kKeyLanes) {
      const int columns = std::min(kKeyLanes, lanes - first);
      int rows = 0;
      for (int column = 0; column < columns; ++column) {
        const int lane = first + column, count = Shortlist(lane, bounds[lane]);
        if (count > rows) rows = AddRows(rows, RoundUp(count, kRun));
        const int32_t *distances = Distances(lane), *candidates = candidates_;
        Row<Key>* keys = keys_.data();
        for (ptrdiff_t i = 0; i < count; ++i) {
          const int32_t at = candidates[i];
          keys[i].lanes[column] = MakeKey(distances[at] + kLift, index(lane, at));
        }
      }
      SortSmallest(keys_.data(), rows, k_);
      for (int column = 0; column < columns; ++column) {
        int32_t* row = indices + (first + column) * width;
        for (int i = 0, k = k_; i < k; ++i) row[i] = HighAndLow(keys_[i].lanes[column]).second;
      }
    }
  }

 private:
  // Lifts a key clear of the subnormal doubles, which TensorFlow's threads take for zero.
  static constexpr int32_t kLift = 1 << 20;

  int32_t* Distances(int lane) const { return distances_ + ptrdiff_t{lane} * planes_.size; }

  // Lists a lane's points that are below `bound`, and returns their number.
  int Shortlist(int lane, int32_t bound) {
    const int32_t* distances = Distances(lane);
    int32_t* end = candidates_;
    Ints first{};
#pragma GCC unroll 4
    for (ptrdiff_t i = 0, count = measured_[lane]; i < count; i += kLanes, first += kLanes) {
      end = Append(Below(Load(distances + i), Splat(bound)), first, end);
    }
    return end - candidates_;
  }

  // The new rows' keys sort last.
  int AddRows(int rows, size_t total) {
    if (keys_.size() < total) keys_.resize(total + 2 * kRun);
    for (size_t i = rows; i < total; ++i) {
      Store(Keys{} + std::numeric_limits<Key>::max(), keys_[i].lanes);
    }
    return total;
  }

  const Planes& planes_;
  const int k_;
  const ptrdiff_t buckets_;
  int measured_[kLanes];
  const Buffer<int32_t> distances_;
  // A vector stored across two pages is slow, and many are stored at the start of this.
  const Buffer<int32_t, 512> candidates_;
  std::vector<int32_t> minima_;     // Lane after lane.
  std::vector<Row<int32_t>> rows_;  // The same, bucket after bucket.
  std::vector<Row<Key>> keys_;      // (distance, index)
};

inline void SearchWholeCloud(Cloud queries, Cloud points, int k, int32_t* indices) {
  const Planes planes(points, kLanes);
  // Fewer lanes keep the distances in the cache, and more of them share the cost of sorting.
  const int most = std::clamp<int64_t>(int64_t{512} * std::max(k, 32) / planes.size, 1, kLanes);
  Searcher searcher(planes, std::min(k, points.size), most);
  for (int64_t first = 0; first < queries.size; first += most) {
    const int lanes = std::min<int>(most, queries.size - first);
    for (int lane = 0; lane < lanes; ++lane) {
      const float* query = queries.xyz + 3 * (first + lane);
      searcher.Measure(lane, query, planes.size, [](ptrdiff_t i) { return i; });
    }
    searcher.Select(lanes, indices + first * k, k, [](int, int i) { return i; });
  }
}

// The blocks around a query give a first bound, and only those that reach within it are searched.
inline void SearchNearBlocks(Cloud queries, Cloud points, int k, int32_t* indices) {
  const Blocks blocks(points);
  const ptrdiff_t size = blocks.size, padded = blocks.padded, shift = __builtin_ctz(size);
  const int around = RoundUp(2 * k, size) / size, last_start = points.size / size - around;
  const Buffer<int32_t> lists(kLanes * padded);  // Of each lane's blocks.
  const auto place = [=, lists = +lists](int lane, ptrdiff_t i) {
    return lists[lane * padded + (i >> shift)] * size + (i & (size - 1));
  };
  Searcher searcher(blocks.planes, k, kLanes);
  for (int64_t first = 0; first < queries.size; first += kLanes) {
    const int lanes = std::min<int>(kLanes, queries.size - first);
    for (int lane = 0; lane < lanes; ++lane) {
      const float* query = queries.xyz + 3 * (first + lane);
      const ptrdiff_t start = std::clamp(blocks.Nearest(query) - around / 2, 0, last_start) * size;
      searcher.Measure(lane, query, around * size, [=](ptrdiff_t i) { return start + i; });
    }
    const Ints bounds = searcher.Bounds();
    for (int lane = 0; lane < lanes; ++lane) {
      const float* query = queries.xyz + 3 * (first + lane);
      int32_t *list = lists + lane * padded, *end = list;
      for (int block = 0; block < padded; block += kLanes) {
        const Ints distance = blocks.SquaredDistances(block, query);
        end = Append(Below(distance, Splat(bounds[lane])), Splat(block), end);
      }
      const int near =
          std::min<int>(end - list, blocks.count);  // Padding passes an infinite bound.
      searcher.Measure(lane, query, near * size, [=](ptrdiff_t i) { return place(lane, i); });
    }
    searcher.Select(lanes, indices + first * k, k,
                    [&](int lane, int i) { return blocks.order[place(lane, i)]; });
  }
}

inline void Search(Cloud queries, Cloud points, int k, int32_t* indices) {
  // Measured in distances: what blocks save for each query, against what it costs to make them.
  const int64_t saved = std::max<int64_t>(points.size - (k + int64_t{8}) * (16 + 2 * kLanes), 0);
  const int64_t cost = int64_t{points.size} * (6 + kLanes);
  const auto search = queries.size * saved > cost ? SearchNearBlocks : SearchWholeCloud;
  search(queries, points, k, indices);
}
