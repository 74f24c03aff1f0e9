#pragma once

#include <mutex>

#include "base/function_ref.h"

namespace trivet {

// What a host language does around work that takes a while. Everything else in the library runs
// under the host's lock, if it has one, which is what keeps tensors and tapes consistent.
struct HostHooks {
  // Runs `work` with the host's lock released, and passes its exception on.
  void (*run_unlocked)(FunctionRef<void()> work) = nullptr;
  // Whether the user has pressed Ctrl-C. Called about 20 times a second, with or without the lock.
  bool (*take_interrupt)() = nullptr;
};
void set_host_hooks(HostHooks hooks);

// Runs work that touches no tensor handle. Pass `interruptible` only if stopping half-way leaves
// nothing that the user can see half-written.
void run_long_call(bool interruptible, FunctionRef<void()> work);

// Takes a mutex whose holder may be in a long call, and so may need the host's lock to go on.
std::unique_lock<std::mutex> lock_patiently(std::mutex& mutex);

// Throws ErrorKind::kInterrupted if this thread is in an interruptible call and Ctrl-C was pressed.
// The thread pool calls it between tasks.
void poll_interrupt();

// The same between the steps of a loop that runs under the host's lock, such as a backward pass.
// Its calls may each be too short to look.
void stop_if_interrupted();

}  // namespace trivet
