#pragma once

// What `trivet check` does below autograd: it repeats a device's calls on the CPU from the same
// inputs, and follows each NaN and infinity from the call that made it. docs/check.md has the
// rules.

#include <atomic>
#include <functional>
#include <vector>

#include "base/function_ref.h"
#include "base/origin.h"
#include "kernel/call.h"

namespace trivet::checker {

struct Report;

// A call as eager mode would have run it.
struct Part {
  Call call;
  Origin origin;
};

// Checks the calls of every thread, once in a process, and not in its forked children.
// `on_overflow` runs whenever a loss scaler finds an overflow, and may throw.
void start(std::function<void()> on_overflow);
void stop();
// An optimizer has stepped.
void end_step();
Report report();

// The rest is for the places where calls run, and only while this is set.
extern std::atomic<bool> is_on;

// In each of these `run` does the work. What it runs in its turn is judged by the result alone.

// A call on its way into its device.
void check_call(const Call& call, FunctionRef<void()> run);
// A call that other calls stand in for, none of which is recorded.
void check_replaced(const Call& call, FunctionRef<void()> run);
// A step of a plan. With `overwrites_inputs`, some output takes over the memory of an input.
void check_step(List<Part> parts, Call& fused, bool overwrites_inputs, FunctionRef<void()> run);

// Elements have been copied to or from the host, which is no call.
void note_transfer(const Operand& source, const Operand& destination);

// The running op is a loss scaler's test.
void note_overflow_test();
// That test has failed, so the scaler skips this step.
void note_overflow();

}  // namespace trivet::checker
