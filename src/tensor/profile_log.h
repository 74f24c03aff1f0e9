#pragma once

// What the profilers record. There is one log for all threads, and each profile takes the part that
// falls in its time, so profiles may overlap. ops/support/profiler.h starts and stops them.

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/origin.h"
#include "base/shape.h"
#include "tensor/device_id.h"

namespace trivet {

struct alignas(8) ProfileOptions {
  bool events = false;  // the next three are details of events
  bool shapes = false;
  bool stacks = false;
  bool flops = false;
  bool memory = false;
  bool device_time = false;
};

extern std::atomic<ProfileOptions> wanted_by_profiles;
// What any running profile asks for. Test it before calling a `log_` function.
inline ProfileOptions profiling() { return wanted_by_profiles.load(std::memory_order_relaxed); }

// Events are numbered as they begin, over the life of the process. Times are on the steady clock.
using EventId = int64_t;
constexpr EventId kNoEvent = -1;
int64_t profile_clock_ns();

struct ProfileEvent {
  enum class Kind : uint8_t { kOp, kBackward, kGraphCall, kRange };
  struct Input {
    Shape sizes;
    std::optional<DType> dtype;  // absent unless it is a tensor
  };

  Kind kind;
  std::string name;
  std::string details;
  std::vector<Input> inputs;
  const SourceLine* stack = nullptr;
  int64_t sequence = -1;       // of the node that an op made, or that runs
  EventId forward = kNoEvent;  // the op that made the node which runs
  int64_t flops = 0;

  // The log fills these in.
  EventId parent = kNoEvent;
  int thread = 0;
  int64_t start_ns = 0;
  int64_t duration_ns = -1;
};

struct MemoryChange {
  EventId event;
  int thread;
  int64_t time_ns;
  DeviceId device;
  uintptr_t address;
  int64_t bytes;  // negative where they are freed
};

// A call or a transfer on an accelerator.
struct DeviceWork {
  EventId event;
  const char* name;
  DeviceId device;
  int64_t queued_ns;
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
};

struct ProfileRecords {
  EventId first_event = 0;  // the number of `events[0]`
  std::vector<ProfileEvent> events;
  std::vector<MemoryChange> memory;
  std::vector<DeviceWork> device_work;
  bool is_cut_short = false;
};

// A claim on the log from now on, and for at most `most_events`.
class ProfileWindow {
 public:
  ProfileWindow(ProfileOptions options, int64_t most_events);
  ProfileWindow(const ProfileWindow&) = delete;
  ProfileWindow& operator=(const ProfileWindow&) = delete;
  ~ProfileWindow();

  void set_options(ProfileOptions options);
  // An event that is still open ends now, as far as these records go.
  ProfileRecords records() const;

 private:
  friend struct ProfileLog;

  ProfileOptions options_;
  EventId first_event_;
  EventId end_event_;
  int64_t start_ns_;
};

// Begins an event inside this thread's innermost one. Ending it twice, or late, does nothing.
EventId log_begin(ProfileEvent event);
void log_end(EventId event);
EventId innermost_event();

class ProfiledScope {
 public:
  // `describe` gives the event, and is called only if somebody wants it.
  template <class Describe>
  explicit ProfiledScope(const Describe& describe)
      : event_(profiling().events ? log_begin(describe()) : kNoEvent) {}
  ProfiledScope(const ProfiledScope&) = delete;
  ProfiledScope& operator=(const ProfiledScope&) = delete;
  ~ProfiledScope() {
    if (event_ != kNoEvent) log_end(event_);
  }

 private:
  EventId event_;
};

// These two count towards the op that the program called, and not those inside it.
void log_flops(int64_t count);
void log_new_node(const void* node, uint64_t sequence);
// The op that made the node, if that was logged.
EventId maker_of_node(const void* node, uint64_t sequence);

void log_memory(DeviceId device, const void* address, int64_t bytes) noexcept;
void log_device_work(const DeviceWork& work);

}  // namespace trivet
