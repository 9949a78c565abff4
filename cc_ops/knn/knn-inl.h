// Included once for each instruction set by for_each_isa.h.
//
// A heap would mispredict a branch for most points that it admits. Instead, the points are dealt
// into about 2k buckets. The k-th smallest of the buckets' minima bounds the k-th distance, and
// only about 1.4k points pass that bound. Those few are sorted by counting, with no branches.

inline constexpr int kWord = 64;  // Points whose pass marks share one machine word.
inline constexpr int kBurst = 6;

// Counting is quadratic, so it gives way to a sort above this many values.
inline constexpr int kMostToCount = 16 * kLanes;

// For each lane of `these`, how many of `values` are smaller.
inline Ints CountSmaller(const int32_t* values, int count, Ints these) {
  Ints even{}, odd{};  // Two chains keep the adder busy.
  int i = 0;
  for (; i + 1 < count; i += 2) {
    even = values[i] < these ? even + 1 : even;
    odd = values[i + 1] < these ? odd + 1 : odd;
  }
  if (i < count) even = values[i] < these ? even + 1 : even;
  return even + odd;
}

// `count` is a multiple of kLanes. May reorder `values`.
inline int32_t KthSmallest(int32_t* values, int count, int k) {
  if (count > kMostToCount) {
    std::nth_element(values, values + k - 1, values + count);
    return values[k - 1];
  }
  Ints kth{};
  for (int first = 0; first < count; first += kLanes) {
    const Ints these = Load(values + first);
    kth = Max(kth, CountSmaller(values, count, these) < k ? these : Ints{});
  }
  return Largest(kth);
}

class Searcher {
 public:
  // 0 < k <= points.size.
  Searcher(Cloud points, int k)
      : planes_(points, kWord),
        size_(points.size),
        k_(k),
        buckets_(std::min(RoundUp(2 * k, kLanes), planes_.size)),
        distances_(planes_.size),
        minima_(buckets_),
        candidates_(planes_.size + kBurst),
        candidate_distances_(planes_.size + kLanes) {}

  void Search(const float* query, int32_t* indices) {
    Measure(query);
    const int count = Shortlist(KthSmallest(minima_, buckets_, k_));
    if (count <= kMostToCount) {
      SortByCounting(count, indices);
    } else {
      SortByComparing(count, indices);
    }
  }

 private:
  void Measure(const float* from) {
    const float query[3] = {from[0], from[1], from[2]};
    int32_t* __restrict distances = distances_;
    const int step = buckets_, end = planes_.size;
    for (int bucket = 0; bucket < step; bucket += kLanes) {
      Ints least = Splat(kFar);
      for (int first = bucket; first < end; first += step) {
        const Ints distance = planes_.SquaredDistances(first, query);
        Store(distance, distances + first);
        least = Min(least, distance);
      }
      Store(least, minima_ + bucket);
    }
  }

  // Lists the points within `bound`, in the order of their indices, and returns their number.
  int Shortlist(int32_t bound) {
    const int32_t* distances = distances_;
    int32_t* __restrict candidates = candidates_;
    int count = 0;
    for (int word = 0; word < planes_.size; word += kWord) {
      uint64_t passed = 0;
      for (int first = 0; first < kWord; first += kLanes) {
        passed |= AtMost(Load(distances + word + first), Splat(bound)) << first;
      }
      // Few words have more than kBurst marks, so writing that many blindly saves a hard branch.
      int32_t* next = candidates + count;
      count += __builtin_popcountll(passed);
      do {
        for (int i = 0; i < kBurst; ++i, passed &= passed - 1) {
          *next++ = word + __builtin_ctzll(passed | uint64_t{1} << 63);
        }
      } while (passed);
    }
    while (candidates[count - 1] >= size_) --count;  // Padding passes an infinite bound.
    return count;
  }

  void SortByCounting(int count, int32_t* indices) {
    int32_t* distances = candidate_distances_;
    for (int i = 0; i < count; ++i) distances[i] = distances_[candidates_[i]];
    Store(Splat(kFar), distances + count);
    int32_t ranks[kMostToCount], ties[kMostToCount], sorted[kMostToCount];
    for (int first = 0; first < count; first += kLanes) {
      Store(CountSmaller(distances, count, Load(distances + first)), ranks + first);
      Store(Ints{}, ties + first);
    }
    for (int i = 0; i < count; ++i) sorted[ranks[i] + ties[ranks[i]]++] = candidates_[i];
    std::copy_n(sorted, k_, indices);
  }

  void SortByComparing(int count, int32_t* indices) {
    keys_.resize(count);
    for (int i = 0; i < count; ++i) {
      keys_[i] = int64_t{distances_[candidates_[i]]} << 32 | candidates_[i];
    }
    std::nth_element(keys_.begin(), keys_.begin() + k_ - 1, keys_.end());
    std::sort(keys_.begin(), keys_.begin() + k_);
    for (int i = 0; i < k_; ++i) indices[i] = static_cast<int32_t>(keys_[i]);
  }

  const Planes planes_;
  const int size_, k_, buckets_;
  const Buffer<int32_t> distances_, minima_, candidates_, candidate_distances_;
  std::vector<int64_t> keys_;
};

inline void Search(Cloud queries, Cloud points, int k, int32_t* indices) {
  Searcher searcher(points, std::min(k, points.size));
  for (int64_t i = 0; i < queries.size; ++i) searcher.Search(queries.xyz + 3 * i, indices + i * k);
}
