// A bitonic sorting network over rows of one vector each. Every lane is sorted on its own, with no
// shuffle and no branch on the values. Included once for each instruction set.

// Counts of rows are multiples of this, which is as many as fit in registers.
inline constexpr int kRun = 8;

template <typename T>
struct alignas(sizeof(Load(std::declval<T*>()))) Row {
  T lanes[sizeof(Load(std::declval<T*>())) / sizeof(T)];
};

template <typename Vector>
inline void Order(Vector& low, Vector& high) {
  const Vector least = Min(low, high);
  if constexpr (kLanes == 1) {
    high ^= low ^ least;  // A maximum here would become a branch.
  } else {
    high = Max(low, high);
  }
  low = least;
}

// Orders a run of `high` against as many of `low`, which are `step` rows apart.
template <typename T>
inline void OrderRuns(Row<T>* low, ptrdiff_t step, Row<T>* high) {
  for (ptrdiff_t i = 0; i < kRun; ++i) {
    auto a = Load(low[i * step].lanes), b = Load(high[i].lanes);
    Order(a, b);
    Store(a, low[i * step].lanes);
    Store(b, high[i].lanes);
  }
}

// Orders pairs among kRun rows. Each pair is two octal digits.
template <int... kPairs, typename T>
[[gnu::always_inline]] inline void OrderPairs(Row<T>* rows) {
  decltype(Load(rows->lanes)) values[kRun];
#pragma GCC unroll 8
  for (int i = 0; i < kRun; ++i) values[i] = Load(rows[i].lanes);
  (Order(values[kPairs / 8], values[kPairs % 8]), ...);
#pragma GCC unroll 8
  for (int i = 0; i < kRun; ++i) Store(values[i], rows[i].lanes);
}

// Sorts rows that are bitonic: they rise and then fall, or the reverse.
template <typename T>
inline void Merge(Row<T>* rows, int count) {
  for (int stride = PowerOfTwoBelow(count); stride >= kRun; stride /= 2) {
    for (int first = stride; first < count; first = (first + kRun) | stride) {
      OrderRuns(rows + first - stride, 1, rows + first);
    }
  }
  for (int first = 0; first < count; first += kRun) {
    OrderPairs<004, 015, 026, 037, 002, 013, 046, 057, 001, 023, 045, 067>(rows + first);
  }
}

// Puts the k smallest values first, in order, and leaves the rest in any order.
template <typename T>
void SortSmallest(Row<T>* rows, int count, int k) {
  if (count == kRun) {
    return OrderPairs<001, 023, 045, 067, 002, 013, 046, 057, 012, 056, 004, 015, 026, 037, 024,
                      035, 012, 034, 056>(rows);
  }
  const int half = PowerOfTwoBelow(count), rest = count - half;
  SortSmallest(rows, half, k);
  SortSmallest(rows + half, rest, k);
  // Ordered against the first part backwards, the second leaves the `kept` smallest there.
  const int kept = std::min(half, 2 * PowerOfTwoBelow(std::max(k, kRun)));
  for (int first = 0; first < std::min(kept, rest); first += kRun) {
    OrderRuns(rows + kept - 1 - first, -1, rows + half + first);
  }
  Merge(rows, kept);
  if (k > half) Merge(rows + half, rest);
}
