#include "base/long_call.h"

#include <chrono>
#include <optional>

#include "base/error.h"
#include "base/scoped_value.h"

namespace trivet {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollInterval = std::chrono::milliseconds(50);

HostHooks host;

struct ThreadState {
  bool unlocked = false;
  std::optional<Clock::time_point> next_poll;  // set during an interruptible call
};
thread_local ThreadState state;
constinit thread_local Clock::time_point next_poll_under_lock;

void poll_when_due(Clock::time_point& next_poll) {
  if (Clock::now() < next_poll) return;
  if (host.take_interrupt()) fail(ErrorKind::kInterrupted, "interrupted");
  next_poll = Clock::now() + kPollInterval;
}

}  // namespace

void set_host_hooks(HostHooks hooks) { host = hooks; }

void run_long_call(bool interruptible, FunctionRef<void()> work) {
  if (host.run_unlocked == nullptr || state.unlocked) {
    work();
    return;
  }
  const ScopedValue scope(state, {.unlocked = true});
  if (interruptible && host.take_interrupt != nullptr)
    state.next_poll = Clock::now() + kPollInterval;
  host.run_unlocked(work);
}

std::unique_lock<std::mutex> lock_patiently(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) run_long_call(/*interruptible=*/false, [&] { lock.lock(); });
  return lock;
}

void poll_interrupt() {
  if (state.next_poll) poll_when_due(*state.next_poll);
}

void stop_if_interrupted() {
  if (host.take_interrupt != nullptr && !state.unlocked) poll_when_due(next_poll_under_lock);
}

}  // namespace trivet
