#include "cc_ops/common/isa.h"

namespace w2b {

const std::vector<Isa>& SupportedIsas() {
  static const std::vector<Isa> supported = [] {
    std::vector<Isa> found = {Isa::kScalar, Isa::kSimd128};
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2")) found.push_back(Isa::kAvx2);
    if (__builtin_cpu_supports("avx512f")) found.push_back(Isa::kAvx512);
#endif
    return found;
  }();
  return supported;
}

const char* IsaName(Isa isa) {
#if defined(__x86_64__)
  constexpr const char* kNames[] = {"scalar", "sse2", "avx2", "avx512"};
#else
  constexpr const char* kNames[] = {"scalar", "neon"};
#endif
  return kNames[static_cast<int>(isa)];
}

}  // namespace w2b
