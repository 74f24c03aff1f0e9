#pragma once

// Graph mode. The program runs as it always does; only its calls to the device wait, until a flush
// fuses them and plans their memory. So nothing that the program computes can go stale.

#include <cstdint>
#include <string>

#include "base/function_ref.h"
#include "kernel/pending_work.h"

namespace trivet {

struct RegionOptions {
  bool records = true;               // false runs the body eagerly, inside any region
  bool forbids_early_flush = false;  // reading a waiting result is then an error
};

// Regions nest. Leaving the outermost one flushes, by an exception too.
void run_in_region(FunctionRef<void()> body, RegionOptions options = {});

// Runs `body` and then, if asked, flushes, whether or not it threw.
void flush_after(bool flushes, FunctionRef<void()> body);

struct FlushReport {
  FlushReason reason;
  const char* op;  // the op that was running, or null
  int64_t recorded_calls;
  int64_t planned_calls;
  int64_t planned_bytes;
  bool was_cached;
  double planning_seconds;
  std::string text;
  std::string graphviz;
};

// Runs `body`, and reports each flush that this thread makes meanwhile.
void observe_flushes(FunctionRef<void()> body, FunctionRef<void(const FlushReport&)> observer);

// Such as "the program needs a tensor's data".
const char* describe(FlushReason reason);

void clear_plan_cache();

}  // namespace trivet
