// Compiles the file that W2B_KERNEL names once for each instruction set, each time in a namespace
// of its own, and defines W2B_DISPATCH(isa, Function) to choose among the copies.
//
// Library headers come first, so that their code never picks up a wider instruction set.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "cc_ops/common/cloud.h"
#include "cc_ops/common/isa.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define W2B_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define W2B_BEGIN_TARGET(isa) \
  W2B_PRAGMA(clang attribute push(__attribute__((target(isa))), apply_to = function))
#define W2B_END_TARGET W2B_PRAGMA(clang attribute pop)
#else
#define W2B_BEGIN_TARGET(isa) W2B_PRAGMA(GCC push_options) W2B_PRAGMA(GCC target(isa))
#define W2B_END_TARGET W2B_PRAGMA(GCC pop_options)
#endif

namespace w2b::scalar {
#define W2B_LANES 1
#include "cc_ops/common/lanes-inl.h"
#include W2B_KERNEL
}  // namespace w2b::scalar

namespace w2b::simd128 {
#define W2B_LANES 4
#include "cc_ops/common/lanes-inl.h"
#include W2B_KERNEL
}  // namespace w2b::simd128

#if defined(__x86_64__)

W2B_BEGIN_TARGET("avx2")
namespace w2b::avx2 {
#define W2B_LANES 8
#include "cc_ops/common/lanes-inl.h"
#include W2B_KERNEL
}  // namespace w2b::avx2
W2B_END_TARGET

W2B_BEGIN_TARGET("avx512f")
namespace w2b::avx512 {
#define W2B_LANES 16
#include "cc_ops/common/lanes-inl.h"
#include W2B_KERNEL
}  // namespace w2b::avx512
W2B_END_TARGET

#define W2B_DISPATCH(isa, Function)             \
  ((isa) == Isa::kAvx512    ? avx512::Function  \
   : (isa) == Isa::kAvx2    ? avx2::Function    \
   : (isa) == Isa::kSimd128 ? simd128::Function \
                            : scalar::Function)
#else
#define W2B_DISPATCH(isa, Function) ((isa) == Isa::kScalar ? scalar::Function : simd128::Function)
#endif
