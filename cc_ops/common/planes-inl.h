// A cloud laid out for vectors. Included once for each instruction set, by a kernel.

// Uninitialised scratch memory that starts on a multiple of kAlign bytes.
template <typename T, int kAlign = 64>
class Buffer {
 public:
  explicit Buffer(size_t size) : storage_(new T[size + kAlign / sizeof(T)]) {
    data_ = storage_.get() + -reinterpret_cast<uintptr_t>(storage_.get()) % kAlign / sizeof(T);
  }
  operator T*() const { return data_; }

 private:
  std::unique_ptr<T[]> storage_;
  T* data_;
};

// The order of the sum is part of the contract: it matches stock TensorFlow bit for bit.
inline Ints SquaredLengths(Floats x, Floats y, Floats z) { return (Ints)((x * x + y * y) + z * z); }

// Points as three planes, padded to a multiple of `step` with points at infinity.
struct Planes {
  // Leaves the `count` points for the caller to write.
  Planes(int count, int step)
      : size(RoundUp(count, step)),
        storage(size_t{3} * size),
        x(storage),
        y(x + size),
        z(y + size) {
    for (int i = count; i < size; ++i) x[i] = y[i] = z[i] = INFINITY;
  }

  Planes(Cloud cloud, int step) : Planes(cloud.size, step) {
    for (ptrdiff_t i = 0; i < cloud.size; ++i) Set(i, cloud.xyz + 3 * i);
  }

  // The i-th point is the cloud's order[i]-th.
  Planes(Cloud cloud, int step, const int32_t* order) : Planes(cloud.size, step) {
    ptrdiff_t i = 0;
    for (; i + kLanes <= cloud.size; i += kLanes) {
      Floats xs{}, ys{}, zs{};
      for (int lane = 0; lane < kLanes; ++lane) {
        const float* point = cloud.xyz + ptrdiff_t{3} * order[i + lane];
        xs[lane] = point[0], ys[lane] = point[1], zs[lane] = point[2];
      }
      Store(xs, x + i), Store(ys, y + i), Store(zs, z + i);
    }
    for (; i < cloud.size; ++i) Set(i, cloud.xyz + 3 * order[i]);
  }

  void Set(ptrdiff_t i, const float* point) { x[i] = point[0], y[i] = point[1], z[i] = point[2]; }

  // From `point` to the kLanes points that start at `first`.
  Ints SquaredDistances(ptrdiff_t first, const float* point) const {
    return SquaredLengths(Load(x + first) - point[0], Load(y + first) - point[1],
                          Load(z + first) - point[2]);
  }

  const int size;
  const Buffer<float> storage;
  float* const x;
  float* const y;
  float* const z;
};
