// Chooses at run time among the instruction sets that each kernel is compiled for.
#ifndef CC_OPS_COMMON_ISA_H_
#define CC_OPS_COMMON_ISA_H_

#include <vector>

namespace w2b {

// kSimd128 is SSE2 on x86-64 and NEON on Arm. All of them give the same results, bit for bit.
enum class Isa { kScalar, kSimd128, kAvx2, kAvx512 };

// Those that this processor has, the widest last.
const std::vector<Isa>& SupportedIsas();

inline Isa BestIsa() { return SupportedIsas().back(); }

const char* IsaName(Isa isa);

}  // namespace w2b

#endif  // CC_OPS_COMMON_ISA_H_
