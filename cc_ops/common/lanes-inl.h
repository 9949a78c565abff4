// Vectors of W2B_LANES values. Included once for each instruction set by for_each_isa.h.

inline constexpr int kLanes = W2B_LANES;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

// A key holds two 32-bit values, so that one comparison orders by both. Where an instruction set
// has no minimum of 64-bit integers it is a double, which sorts as its bits do if they are
// positive.
using Key = std::conditional_t<kLanes == 4 || kLanes == 8, double, int64_t>;
inline constexpr int kKeyLanes = (kLanes + 1) / 2;
using Keys = Key __attribute__((vector_size(8 * kKeyLanes)));

// Squared distances are handled as their bits: non-negative floats sort as integers do, and integer
// comparisons are quicker. kFar lies beyond even an infinite distance.
inline constexpr int32_t kInfinite = 0x7f800000;
inline constexpr int32_t kFar = std::numeric_limits<int32_t>::max();

inline int RoundUp(int count, int step) { return (count + step - 1) / step * step; }

inline int PowerOfTwoBelow(int count) { return 1 << (31 - __builtin_clz(count - 1)); }

inline Ints Splat(int32_t value) { return Ints{} + value; }

template <typename Vector>
inline Vector Min(Vector a, Vector b) {
  return a < b ? a : b;
}

template <typename Vector>
inline Vector Max(Vector a, Vector b) {
  return a > b ? a : b;
}

// Left to itself, a compiler would share one comparison and blend twice, which is slower.
#if W2B_LANES == 8
inline Keys Min(Keys a, Keys b) { return _mm256_min_pd(a, b); }
inline Keys Max(Keys a, Keys b) { return _mm256_max_pd(a, b); }
#elif W2B_LANES == 4 && defined(__x86_64__)
inline Keys Min(Keys a, Keys b) { return _mm_min_pd(a, b); }
inline Keys Max(Keys a, Keys b) { return _mm_max_pd(a, b); }
#elif W2B_LANES == 4 && defined(__aarch64__)
inline Keys Min(Keys a, Keys b) { return vminq_f64(a, b); }
inline Keys Max(Keys a, Keys b) { return vmaxq_f64(a, b); }
#endif

inline Ints LaneNumbers() {
  Ints numbers{};
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

template <typename Vector, typename T>
inline Vector LoadAs(const T* from) {
  Vector values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

inline Ints Load(const int32_t* from) { return LoadAs<Ints>(from); }
inline Floats Load(const float* from) { return LoadAs<Floats>(from); }
inline Keys Load(const Key* from) { return LoadAs<Keys>(from); }

// Not by memcpy, after which a compiler has to read every pointer again.
typedef Ints LooseInts __attribute__((aligned(4)));
typedef Floats LooseFloats __attribute__((aligned(4)));
typedef Keys LooseKeys __attribute__((aligned(8)));
inline void Store(Ints values, int32_t* to) { *reinterpret_cast<LooseInts*>(to) = values; }
inline void Store(Floats values, float* to) { *reinterpret_cast<LooseFloats*>(to) = values; }
inline void Store(Keys values, Key* to) { *reinterpret_cast<LooseKeys*>(to) = values; }

inline Key MakeKey(int32_t high, uint32_t low) {
  const int64_t bits = int64_t{high} << 32 | low;
  Key key;
  std::memcpy(&key, &bits, sizeof key);
  return key;
}

inline std::pair<int32_t, int32_t> HighAndLow(Key key) {
  int64_t bits;
  std::memcpy(&bits, &key, sizeof bits);
  return {bits >> 32, bits};
}

// Makes a key of each lane, pairs the keys off, and keeps the larger of each pair.
inline Keys LargerKeys(Ints high, Ints low) {
#if W2B_LANES == 16
  return Max((Keys)_mm512_unpacklo_epi32((__m512i)low, (__m512i)high),
             (Keys)_mm512_unpackhi_epi32((__m512i)low, (__m512i)high));
#elif W2B_LANES == 8
  return Max((Keys)_mm256_unpacklo_epi32((__m256i)low, (__m256i)high),
             (Keys)_mm256_unpackhi_epi32((__m256i)low, (__m256i)high));
#elif W2B_LANES == 4
  return Max((Keys)Ints{low[0], high[0], low[1], high[1]},
             (Keys)Ints{low[2], high[2], low[3], high[3]});
#else
  return Keys{MakeKey(high[0], low[0])};
#endif
}

template <typename Vector>
inline auto Largest(Vector values) {
#if W2B_LANES == 16
  values = Max(values, (Vector)_mm512_shuffle_i32x4((__m512i)values, (__m512i)values, 0b01001110));
  values = Max(values, (Vector)_mm512_shuffle_i32x4((__m512i)values, (__m512i)values, 0b10110001));
  values = Max(values, (Vector)_mm512_shuffle_epi32((__m512i)values, _MM_PERM_BADC));
  if constexpr (sizeof values[0] == 8) return values[0];
  return Max(values, (Vector)_mm512_shuffle_epi32((__m512i)values, _MM_PERM_CDAB))[0];
#elif W2B_LANES == 8
  values = Max(values, (Vector)_mm256_permute2x128_si256((__m256i)values, (__m256i)values, 1));
  values = Max(values, (Vector)_mm256_shuffle_epi32((__m256i)values, 0b01001110));
  if constexpr (sizeof values[0] == 8) return values[0];
  return Max(values, (Vector)_mm256_shuffle_epi32((__m256i)values, 0b10110001))[0];
#else
  auto largest = values[0];
  for (size_t i = 1; i < sizeof values / sizeof largest; ++i) largest = Max(largest, +values[i]);
  return largest;
#endif
}

// Bit i is set where lane i of `values` is below that of `limits`.
inline uint32_t Below(Ints values, Ints limits) {
#if W2B_LANES == 16
  return _mm512_cmplt_epi32_mask((__m512i)values, (__m512i)limits);
#elif W2B_LANES == 8
  return _mm256_movemask_ps((__m256)(values < limits));
#elif W2B_LANES == 4 && defined(__x86_64__)
  return _mm_movemask_ps((__m128)(values < limits));
#elif W2B_LANES == 4 && defined(__aarch64__)
  return vaddvq_s32((values < limits) & Ints{1, 2, 4, 8});
#else
  uint32_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= uint32_t{values[lane] < limits[lane]} << lane;
  return bits;
#endif
}

#if W2B_LANES < 16
// For each pattern of bits, which of them are set.
inline constexpr struct SetBits {
  alignas(64) int32_t lanes[1 << kLanes][kLanes] = {};
  uint8_t count[1 << kLanes] = {};
  constexpr SetBits() {
    for (int bits = 0; bits < 1 << kLanes; ++bits) {
      for (int lane = 0; lane < kLanes; ++lane) {
        if (bits >> lane & 1) lanes[bits][count[bits]++] = lane;
      }
    }
  }
} kSetBits;
#endif

// Appends first + i to a list for each set bit i, with no branch, and returns the list's new end.
// The list needs room for kLanes more.
inline int32_t* Append(uint32_t bits, Ints first, int32_t* end) {
#if W2B_LANES == 16
  const __m512i numbers = (__m512i)(LaneNumbers() + first);
  Store((Ints)_mm512_mask_compress_epi32(numbers, bits, numbers), end);
  return end + __builtin_popcount(bits);
#else
  Store(Load(kSetBits.lanes[bits]) + first, end);
  return end + kSetBits.count[bits];
#endif
}

#undef W2B_LANES
