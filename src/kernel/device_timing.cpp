#include "kernel/device_timing.h"

#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>

#include "kernel/accelerators.h"

namespace trivet {
namespace {

// A driver has only so many events, so a long profile reads and frees them as it goes.
constexpr size_t kMostUnread = 4096;

struct Timing {
  DeviceWork work;
  std::unique_ptr<Event> before;
  std::unique_ptr<Event> after;
};

struct Unread {
  std::mutex mutex;
  std::vector<Timing> timings;
};

// A forked child abandons its copy, whose marks belong to the parent's driver.
Unread& unread() {
  static Unread* all = [] {
    pthread_atfork(nullptr, nullptr, [] { all = new Unread; });
    return new Unread;
  }();
  return *all;
}

// Unlike the other way to make an Event, this does not flush graph mode's calls.
std::unique_ptr<Event> mark(DeviceId device) {
  return std::make_unique<Event>(device, DeviceLock(device)->mark());
}

int64_t nanoseconds_between(const Event& earlier, const Event& later) {
  return std::llround(later.seconds_since(earlier) * 1e9);
}

// A device has a clock of its own. A last mark, which the host waits for, relates the two.
void log_timings_of(DeviceId device, std::vector<Timing>& timings) {
  const std::unique_ptr<Event> last = mark(device);
  last->wait();
  const int64_t now = profile_clock_ns();
  int64_t idle_from = 0;
  for (auto& [work, before, after] : timings) {
    if (work.device != device) continue;
    const int64_t start = now - nanoseconds_between(*before, *last);
    work.start_ns = std::max({start, work.queued_ns, idle_from});  // a driver's times are rounded
    work.duration_ns = nanoseconds_between(*before, *after);
    idle_from = work.start_ns + work.duration_ns;
    log_device_work(work);
  }
}

}  // namespace

void queue_timed(DeviceId device, const char* name, FunctionRef<void()> queue, bool waits) {
  Timing timing{{innermost_event(), name, device, profile_clock_ns()}, mark(device)};
  queue();
  timing.after = mark(device);
  if (waits) timing.after->wait();
  std::unique_lock lock(unread().mutex);
  unread().timings.push_back(std::move(timing));
  if (unread().timings.size() < kMostUnread) return;
  lock.unlock();
  read_device_timings();
}

void read_device_timings() {
  std::unique_lock lock(unread().mutex);
  std::vector<Timing> timings = std::exchange(unread().timings, {});
  lock.unlock();
  std::vector<DeviceId> devices;
  for (const Timing& timing : timings) {
    if (std::ranges::count(devices, timing.work.device) == 0) devices.push_back(timing.work.device);
  }
  for (const DeviceId device : devices) log_timings_of(device, timings);
}

}  // namespace trivet
