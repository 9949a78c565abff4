// Threads for callers that bring no pool of their own.
#ifndef CC_OPS_BATCH_THREADS_H_
#define CC_OPS_BATCH_THREADS_H_

#include "cc_ops/batch/batch.h"

namespace w2b::batch {

// Shares each call that is long enough among up to `threads` threads, the caller's included. The
// helpers serve one call at a time; a call that finds them busy runs on its own thread.
Runner ThreadRunner(int threads, Isa isa = BestIsa());

}  // namespace w2b::batch

#endif  // CC_OPS_BATCH_THREADS_H_
