// Included once for each instruction set by for_each_isa.h.

// From this size on, sorting the clouds saves more than it costs.
inline constexpr int kLeastToSweep = 128 * kLanes;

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

// A cloud in order along one axis.
struct Sorted {
  Sorted(Cloud cloud, int axis) : order(cloud.size), xyz(3 * cloud.size) {
    for (int i = 0; i < cloud.size; ++i) order[i] = {cloud.xyz[3 * i + axis], i};
    std::sort(order.begin(), order.end());
    for (int i = 0; i < cloud.size; ++i)
      std::copy_n(cloud.xyz + 3 * order[i].second, 3, &xyz[3 * i]);
  }
  int size() const { return order.size(); }

  std::vector<std::pair<float, int32_t>> order;  // The coordinate, and the index before sorting.
  std::vector<float> xyz;
};

// The same result as TryAll. Each run of `from` looks up and down the axis only as far as a nearer
// point, or an equally near one, could lie.
inline double Sweep(const Sorted& from, const Sorted& to, int32_t* nearest) {
  const Planes planes({from.xyz.data(), from.size()}, kLanes);
  const Buffer<float> squares(from.size());
  for (int first = 0, start = 0; first < from.size(); first += kLanes) {
    const int lanes = std::min(kLanes, from.size() - first);
    const float low = from.order[first].first, high = from.order[first + lanes - 1].first;
    while (start < to.size() && to.order[start].first < low) ++start;

    Ints least = LaneNumbers() < lanes ? Splat(kFar) : Ints{}, least_at{};
    const auto visit = [&](int i) {
      const Ints distance = planes.SquaredDistances(first, &to.xyz[3 * i]);
      const Ints at = Splat(to.order[i].second);
      least_at = distance < least ? at : distance == least ? Min(at, least_at) : least_at;
      least = Min(least, distance);
    };
    const auto in_reach = [&](float gap) {
      return ((Ints)(Floats{} + gap * gap))[0] <= Largest(least);
    };
    constexpr int kStride = 16;  // Points between two looks at the reach.
    for (int up = start, down = start, moved = true; moved;) {
      moved = false;
      if (up < to.size() && in_reach(std::max(to.order[up].first - high, 0.0f))) {
        for (const int end = std::min(up + kStride, to.size()); up < end; moved = true) visit(up++);
      }
      if (down > 0 && in_reach(low - to.order[down - 1].first)) {
        for (const int end = std::max(down - kStride, 0); down > end; moved = true) visit(--down);
      }
    }
    for (int lane = 0; lane < lanes; ++lane) {
      nearest[from.order[first + lane].second] = least_at[lane];
      squares[from.order[first + lane].second] = ((Floats)least)[lane];
    }
  }
  double sum = 0;
  for (int i = 0; i < from.size(); ++i) sum += __builtin_sqrtf(squares[i]);
  return sum / from.size();
}

inline int WidestAxis(Cloud cloud) {
  double spread[3] = {};
  for (int i = 1; i < cloud.size; ++i) {
    for (int axis = 0; axis < 3; ++axis) {
      spread[axis] += __builtin_fabsf(cloud.xyz[3 * i + axis] - cloud.xyz[axis]);
    }
  }
  return std::max_element(spread, spread + 3) - spread;
}

inline double SumOfMeans(Cloud a, Cloud b, int32_t* nearest_in_b, int32_t* nearest_in_a) {
  if (std::min(a.size, b.size) < kLeastToSweep) {
    return TryAll(a, b, nearest_in_b) + TryAll(b, a, nearest_in_a);
  }
  const int axis = WidestAxis(a);
  const Sorted sorted_a(a, axis), sorted_b(b, axis);
  return Sweep(sorted_a, sorted_b, nearest_in_b) + Sweep(sorted_b, sorted_a, nearest_in_a);
}
