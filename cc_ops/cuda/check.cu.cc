// Checks the CUDA kernels against the CPU's. Built with nvcc it runs on the GPU and also times
// them; built with a C++ compiler it runs them through the shim.
#include <chrono>
#include <cmath>
#include <functional>

#include "cc_ops/batch/threads.h"
#include "cc_ops/common/testing.h"
#include "cc_ops/cuda/device.h"

using namespace w2b;

void ExpectNoFault(const std::string& fault) {
  if (fault.empty()) return;
  std::fprintf(stderr, "%s\n", fault.c_str());
  std::exit(1);
}

void Copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  ExpectNoFault(cuda::Describe(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, nullptr)));
  ExpectNoFault(cuda::Describe(cudaStreamSynchronize(nullptr)));
}

// An array on both sides. Outputs start as rubbish, so that a value left unwritten shows.
template <typename T>
struct Twin {
  explicit Twin(int64_t size) : Twin(std::vector<T>(size, 12345)) {}
  explicit Twin(std::vector<T> values) : host(std::move(values)) {
    ExpectNoFault(cuda::Describe(cudaMalloc(reinterpret_cast<void**>(&device), bytes())));
    Upload();
  }
  Twin(const Twin&) = delete;
  ~Twin() { cudaFree(device); }

  size_t bytes() const { return host.size() * sizeof(T); }
  void Upload() { Copy(device, host.data(), bytes()); }

  void ExpectSame(double tolerance = 0) const {
    std::vector<T> found(host.size());
    Copy(found.data(), device, bytes());
    for (size_t i = 0; i < host.size(); ++i) {
      W2B_EXPECT(std::abs(1.0 * found[i] - host[i]) <= tolerance * (1 + std::abs(host[i])));
    }
  }

  std::vector<T> host;
  T* device = nullptr;
};

struct Batch {
  // With `ragged`, the first cloud is full, the last empty, and all padding NaN.
  Batch(int size, int capacity, int grid, bool ragged, std::mt19937& random)
      : xyz(testing::GridPoints(size * capacity, grid, random)),
        lengths(std::vector<int32_t>(size, capacity)),
        host{"points", xyz.host.data(), lengths.host.data(), size, capacity},
        device{"points", xyz.device, lengths.device, size, capacity} {
    for (int i = 1; ragged && i < size; ++i) {
      const int length = lengths.host[i] = i + 1 == size ? 0 : random() % (capacity + 1);
      std::fill_n(xyz.host.begin() + 3 * (i * capacity + length), 3 * (capacity - length), NAN);
    }
    xyz.Upload();
    lengths.Upload();
  }

  Twin<float> xyz;
  Twin<int32_t> lengths;
  const Clouds host, device;
};

// Runs a kernel, and with a name prints its time a call.
void Run(const char* name, const std::function<std::string()>& kernel) {
  ExpectNoFault(kernel());
  ExpectNoFault(cuda::Describe(cudaStreamSynchronize(nullptr)));
  if (!name) return;
  constexpr int kRepeats = 20;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kRepeats; ++i) ExpectNoFault(kernel());
  ExpectNoFault(cuda::Describe(cudaStreamSynchronize(nullptr)));
  const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
  std::printf("  %-18s %10.1f microseconds a batch\n", name, took.count() / kRepeats);
}

void Compare(const Batch& a, const Batch& b, int k, bool timed) {
  const batch::Runner cpu = batch::ThreadRunner(8);
  const int64_t size = a.host.batch, a_rows = size * a.host.capacity,
                b_rows = size * b.host.capacity;
  const int count = a.host.capacity;

  Twin<int32_t> chosen(size * count), gaps(cuda::FpsScratchSize(b.device));
  ExpectNoFault(batch::FarthestPointSample(cpu, b.host, count, chosen.host.data()));
  Run(timed ? "FPS" : nullptr, [&] {
    return cuda::FarthestPointSample(nullptr, b.device, count, gaps.device, chosen.device);
  });
  chosen.ExpectSame();

  Twin<int32_t> near(a_rows * k);
  ExpectNoFault(batch::Knn(cpu, a.host, b.host, k, near.host.data()));
  Run(timed ? "KNN" : nullptr,
      [&] { return cuda::Knn(nullptr, a.device, b.device, k, near.device); });
  near.ExpectSame();

  Twin<float> distances(size);
  Twin<int32_t> in_b(a_rows), in_a(b_rows);
  ExpectNoFault(batch::Chamfer(cpu, a.host, b.host, distances.host.data(), in_b.host.data(),
                               in_a.host.data()));
  Run(timed ? "Chamfer" : nullptr, [&] {
    return cuda::Chamfer(nullptr, a.device, b.device, distances.device, in_b.device, in_a.device);
  });
  distances.ExpectSame(1e-6);
  in_b.ExpectSame();
  in_a.ExpectSame();

  // The distances serve as an upstream gradient that differs from cloud to cloud.
  Twin<float> for_a(3 * a_rows), for_b(3 * b_rows);
  ExpectNoFault(batch::ChamferGradient(cpu, a.host, b.host, in_b.host.data(), in_a.host.data(),
                                       distances.host.data(), for_a.host.data(),
                                       for_b.host.data()));
  Run(timed ? "Chamfer gradient" : nullptr, [&] {
    return cuda::ChamferGradient(nullptr, a.device, b.device, in_b.device, in_a.device,
                                 distances.device, for_a.device, for_b.device);
  });
  for_a.ExpectSame(1e-4);
  for_b.ExpectSame(1e-4);
}

void ExpectFaultsAreFound(std::mt19937& random) {
  Batch batch(5, 70, 9, true, random);
  Twin<int32_t> flag(1);
  const auto fault = [&](int last_length) {
    batch.lengths.host.back() = last_length;
    batch.lengths.Upload();
    return cuda::FindFault(nullptr, batch.device, flag.device);
  };
  W2B_EXPECT(fault(1) == "points must be finite");
  W2B_EXPECT(fault(-1) == "lengths of points must lie in [0, 70]" && fault(71) == fault(-1));
  W2B_EXPECT(fault(0).empty());
}

int main() {
  std::mt19937 random(0);
  ExpectFaultsAreFound(random);
  // The last is too large for shared memory.
  for (int capacity : {0, 3, cuda::kBlock + 1, 17 * cuda::kBlock}) {
    for (int grid : {3, 1000}) {
      const Batch a(5, 7, grid, true, random), b(5, capacity, grid, true, random);
      Compare(a, b, 5, false);
    }
  }
  Compare(Batch(1, 70, 9, false, random), Batch(1, 40, 9, false, random), 45, false);
  std::puts("The CUDA kernels agree with the CPU's.");
#if defined(__CUDACC__)
  const int cases[][3] = {{192, 96, 1024}, {192, 96, 10240}, {192 * 58, 32, 32}};
  for (const auto& [size, few, many] : cases) {
    std::printf("%d clouds, %d and %d points, k = 32\n", size, few, many);
    Compare(Batch(size, few, 1000, false, random), Batch(size, many, 1000, false, random), 32,
            true);
  }
#endif
}
