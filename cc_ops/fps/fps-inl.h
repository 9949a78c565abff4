// Included once for each instruction set by for_each_isa.h.

// Below every distance, so padding and chosen points never win.
inline constexpr int32_t kOut = -1;

// Lowers each gap to the distance from `point`, and returns the index of the widest gap left.
inline int Narrow(const Planes& planes, const float* from, int32_t* __restrict gaps) {
  const float point[3] = {from[0], from[1], from[2]};
  Ints widest = Splat(kOut), widest_at = Splat(0), at = LaneNumbers();
  for (int first = 0; first < planes.size; first += kLanes, at += kLanes) {
    const Ints gap = Min(Load(gaps + first), planes.SquaredDistances(first, point));
    Store(gap, gaps + first);
    widest_at = gap > widest ? at : widest_at;
    widest = Max(widest, gap);
  }
  return -Largest(widest == Largest(widest) ? -widest_at : Splat(-kFar));
}

inline void Sample(Cloud cloud, int count, int32_t* indices) {
  const Planes planes(cloud, kLanes);
  const Buffer<int32_t> gaps(planes.size);
  std::fill(gaps + cloud.size, gaps + planes.size, kOut);

  double sum[3] = {};  // In double, so that the order of the sum does not show in float.
  for (int i = 0; i < cloud.size; ++i) {
    for (int axis = 0; axis < 3; ++axis) sum[axis] += cloud.xyz[3 * i + axis];
  }
  float centroid[3];
  for (int axis = 0; axis < 3; ++axis) centroid[axis] = static_cast<float>(sum[axis] / cloud.size);
  std::fill_n(+gaps, cloud.size, kFar);
  indices[0] = Narrow(planes, centroid, gaps);

  std::fill_n(+gaps, cloud.size, kFar);  // The centroid is not one of the chosen points.
  for (int i = 1; i < count; ++i) {
    gaps[indices[i - 1]] = kOut;
    indices[i] = Narrow(planes, cloud.xyz + 3 * indices[i - 1], gaps);
  }
}
