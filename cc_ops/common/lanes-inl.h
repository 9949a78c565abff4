// Vectors of W2B_LANES values. Included once for each instruction set by for_each_isa.h.

inline constexpr int kLanes = W2B_LANES;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

// Squared distances are handled as their bits: non-negative floats sort as integers do, and integer
// comparisons are quicker. Negative values and kFar are then free to act as marks.
inline constexpr int32_t kFar = std::numeric_limits<int32_t>::max();

inline int RoundUp(int count, int step) { return (count + step - 1) / step * step; }

inline Ints Splat(int32_t value) { return Ints{} + value; }
inline Ints Min(Ints a, Ints b) { return a < b ? a : b; }
inline Ints Max(Ints a, Ints b) { return a > b ? a : b; }

inline Ints LaneNumbers() {
  Ints numbers{};
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

inline Ints Load(const int32_t* from) {
  Ints values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

inline Floats Load(const float* from) {
  Floats values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

inline void Store(Ints values, int32_t* to) { std::memcpy(to, &values, sizeof values); }

inline int32_t Largest(Ints values) {
#if W2B_LANES == 16
  return _mm512_reduce_max_epi32((__m512i)values);
#elif W2B_LANES == 8
  values = Max(values, (Ints)_mm256_permute2x128_si256((__m256i)values, (__m256i)values, 1));
  values = Max(values, (Ints)_mm256_shuffle_epi32((__m256i)values, 0b01001110));
  return Max(values, (Ints)_mm256_shuffle_epi32((__m256i)values, 0b10110001))[0];
#else
  int32_t largest = values[0];
  for (int lane = 1; lane < kLanes; ++lane) largest = std::max(largest, +values[lane]);
  return largest;
#endif
}

// Bit i is set where lane i of `values` is at most `limit`.
inline uint64_t AtMost(Ints values, Ints limit) {
#if W2B_LANES == 16
  return _mm512_cmple_epi32_mask((__m512i)values, (__m512i)limit);
#elif W2B_LANES == 8
  return _mm256_movemask_ps((__m256)(values > limit)) ^ 0xff;
#elif W2B_LANES == 4 && defined(__x86_64__)
  return _mm_movemask_ps((__m128)(values > limit)) ^ 0xf;
#else
  uint64_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= uint64_t{values[lane] <= limit[lane]} << lane;
  return bits;
#endif
}

// Uninitialised scratch memory that starts on a cache line.
template <typename T>
class Buffer {
 public:
  explicit Buffer(size_t size) : storage_(new T[size + 64 / sizeof(T)]) {
    data_ = storage_.get() + -reinterpret_cast<uintptr_t>(storage_.get()) % 64 / sizeof(T);
  }
  operator T*() const { return data_; }

 private:
  std::unique_ptr<T[]> storage_;
  T* data_;
};

// A cloud as three planes, padded to a multiple of `step` with points at infinity.
struct Planes {
  Planes(Cloud cloud, int step)
      : size(RoundUp(cloud.size, step)),
        storage(size_t{3} * size),
        x(storage),
        y(x + size),
        z(y + size) {
    for (int i = 0; i < cloud.size; ++i) {
      x[i] = cloud.xyz[3 * i];
      y[i] = cloud.xyz[3 * i + 1];
      z[i] = cloud.xyz[3 * i + 2];
    }
    for (int i = cloud.size; i < size; ++i) {
      x[i] = y[i] = z[i] = std::numeric_limits<float>::infinity();
    }
  }

  // From `point` to the kLanes points that start at `first`. The order of the sum is part of the
  // contract: it matches stock TensorFlow bit for bit.
  Ints SquaredDistances(int first, const float* point) const {
    const Floats dx = Load(x + first) - point[0];
    const Floats dy = Load(y + first) - point[1];
    const Floats dz = Load(z + first) - point[2];
    return (Ints)((dx * dx + dy * dy) + dz * dz);
  }

  const int size;
  const Buffer<float> storage;
  float* const x;
  float* const y;
  float* const z;
};

#undef W2B_LANES
