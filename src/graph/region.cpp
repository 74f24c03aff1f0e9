#include "graph/region.h"

#include "base/scoped_value.h"
#include "tensor/modes.h"

namespace trivet {

void run_in_region(FunctionRef<void()> body, RegionOptions options) {
  const bool was_recording = thread_modes.recording;
  // Eager calls that overtook the waiting ones would add to their peak memory.
  if (was_recording && !options.records) pending_work().flush(FlushReason::kEagerCall);
  // What was computed before a strict region may be read in it, whatever mode the caller is in.
  if (options.forbids_early_flush && !thread_modes.forbids_early_flush) {
    pending_work().flush(FlushReason::kEnd);
  }
  flush_after(options.records && !was_recording, [&] {
    const bool forbids = options.forbids_early_flush || thread_modes.forbids_early_flush;
    const ScopedValue recording(thread_modes.recording, options.records);
    const ScopedValue strictness(thread_modes.forbids_early_flush, options.records && forbids);
    body();
  });
}

void flush_after(bool flushes, FunctionRef<void()> body) {
  try {
    body();
  } catch (const std::exception&) {  // not `...`, which would catch a thread's cancellation
    if (flushes) pending_work().flush(FlushReason::kEnd);
    throw;
  }
  if (flushes) pending_work().flush(FlushReason::kEnd);
}

const char* describe(FlushReason reason) {
  switch (reason) {
    case FlushReason::kEnd: return "a region or a backward pass ends";
    case FlushReason::kProgramNeedsData: return "the program needs a tensor's data";
    case FlushReason::kOpNeedsData: return "an op needs a tensor's data on the host";
    case FlushReason::kCallMayFail: return "indices or integer divisors are checked at once";
    case FlushReason::kSharedMemory: return "a call touches memory that NumPy or a process shares";
    case FlushReason::kEagerCall: return "eager code runs";
    case FlushReason::kLargeAllocation: return "much memory is taken at once";
    default: return "the recorded calls reach their limit in number or work";
  }
}

}  // namespace trivet
