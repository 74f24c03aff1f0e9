#pragma once

// Where a finished call meets the device: at once, or through graph mode's recorder.

#include <cstdint>

#include "kernel/call_operands.h"

namespace trivet {

enum class FlushReason : uint8_t {
  kEnd,  // of a region or a backward pass; the others are early
  kProgramNeedsData,
  kOpNeedsData,
  kCallMayFail,
  kSharedMemory,
  kEagerCall,
  kLargeAllocation,
  kLengthLimit,
};

// Calls that have been recorded but not run. graph/ fills this in.
class PendingWork {
 public:
  virtual ~PendingWork() = default;
  // Takes the call; or leaves it, after a flush, for the caller to run.
  virtual bool record(Call& call, const CallOperands& operands) = 0;
  virtual void flush(FlushReason reason) = 0;
  // The host is about to take memory, which waiting calls may keep for longer than eager mode does.
  virtual void before_host_allocation(int64_t bytes) = 0;
};
PendingWork& pending_work();

// Records a call whose operands are physical if this thread is in graph mode, or else runs it.
void dispatch(Call&& call, const CallOperands& operands);
// Runs a call that no recorded call has to precede.
void run_now(const Call& call, const CallOperands& operands, bool interruptible);
// The same through its lowering, for a device that has no kernel for it. No rewrite is counted.
void run_lowering_now(const Call& call);
// Whether this thread is submitting calls in the place of one that its device has refused.
bool is_replacing_refused_call();

// Before the host touches a storage, these finish the recorded calls that have to come first.
void wait_to_read(const Storage& storage);
void wait_to_write(const Storage& storage);

}  // namespace trivet
