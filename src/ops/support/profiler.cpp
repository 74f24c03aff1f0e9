#include "ops/support/profiler.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <memory>
#include <tuple>

#include "base/error.h"
#include "kernel/accelerators.h"
#include "ops/support/intercept.h"

namespace trivet {
namespace {

// A driver has only so many events, so a long profile reads and frees them as it goes.
constexpr size_t kMostUnreadTimings = 4096;

struct DeviceTiming {
  size_t event;
  std::unique_ptr<Event> before;
  std::unique_ptr<Event> after;
};

struct Profile {
  uint64_t id = 0;
  ProfileOptions options;
  std::vector<ProfileEvent> events;
  std::vector<size_t> open_events;
  std::vector<DeviceTiming> unread_timings;
};

thread_local std::unique_ptr<Profile> current;

int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool is_current(ProfileRange range) { return current && current->id == range.profile; }

ProfileRange begin(ProfileEvent event) {
  const size_t index = current->events.size();
  if (!current->open_events.empty()) event.parent = current->open_events.back();
  current->events.push_back(std::move(event));
  current->open_events.push_back(index);
  current->events.back().start_ns = now_ns();
  return {current->id, index};
}

void read_timings(Profile& profile) {
  for (const auto& [event, before, after] : std::exchange(profile.unread_timings, {})) {
    profile.events[event].device_ns = std::llround(after->seconds_since(*before) * 1e9);
  }
}

bool holds_tensor_on(const Boxed& box, DeviceId device) {
  const auto is_there = [&](const Tensor& each) {
    return each.defined() && each.device() == device;
  };
  if (const auto* tensor = std::get_if<Tensor>(&box)) return is_there(*tensor);
  const auto* tensors = std::get_if<std::vector<Tensor>>(&box);
  return tensors != nullptr && std::ranges::any_of(*tensors, is_there);
}

Boxed proceed_between_marks(OpCall& call, ProfileRange range, DeviceId device) {
  auto before = std::make_unique<Event>(device);
  Boxed result = call.proceed();
  const auto is_there = [&](const Boxed& box) { return holds_tensor_on(box, device); };
  if (is_current(range) && (is_there(result) || std::ranges::any_of(call.arguments, is_there))) {
    current->unread_timings.push_back(
        {range.event, std::move(before), std::make_unique<Event>(device)});
  }
  return result;
}

ProfileEvent describe(const OpCall& call) {
  ProfileEvent event;
  event.name = call.op.name;
  event.is_op = true;
  if (!current->options.records_shapes) return event;
  for (const Boxed& argument : call.arguments) {
    const auto* tensor = std::get_if<Tensor>(&argument);
    event.input_shapes.push_back(tensor != nullptr ? tensor->sizes() : Shape());
  }
  return event;
}

Boxed record(OpCall& call) {
  if (!current) return call.proceed();
  if (current->unread_timings.size() >= kMostUnreadTimings) read_timings(*current);
  const std::optional<DeviceId> device = current->options.timed_accelerator;
  const ProfileRange range = begin(describe(call));
  try {
    // A mark runs the recorded calls, so in graph mode it would undo the fusion being measured.
    Boxed result = device && !thread_modes.recording ? proceed_between_marks(call, range, *device)
                                                     : call.proceed();
    end_range(range);
    return result;
  } catch (...) {
    end_range(range);
    throw;
  }
}

// Nobody reads a forked worker's copy, and its marks belong to the parent's driver.
void abandon_profile() {
  profiles_ops = false;
  std::ignore = current.release();
}

}  // namespace

Boxed profile_op(OpCall& call) { return record(call); }

void start_profile(const ProfileOptions& options) {
  [[maybe_unused]] static const int kForkHook = pthread_atfork(nullptr, nullptr, abandon_profile);
  static std::atomic<uint64_t> last_id = 0;
  TRIVET_CHECK(!current, "profiler: this thread is being profiled already");
  current = std::make_unique<Profile>();
  current->id = ++last_id;
  current->options = options;
  profiles_ops = true;
}

std::vector<ProfileEvent> stop_profile() {
  TRIVET_CHECK(current != nullptr,
               "profiler: a profile must be stopped by the thread that started it");
  while (!current->open_events.empty()) end_range({current->id, current->open_events.back()});
  profiles_ops = false;
  const std::unique_ptr<Profile> profile = std::move(current);
  read_timings(*profile);
  return std::move(profile->events);
}

ProfileRange begin_range(std::string name) {
  if (!current) return {};
  ProfileEvent event;
  event.name = std::move(name);
  return begin(std::move(event));
}

void end_range(ProfileRange range) {
  if (!is_current(range) || std::erase(current->open_events, range.event) == 0) return;
  ProfileEvent& event = current->events[range.event];
  event.duration_ns = now_ns() - event.start_ns;
}

}  // namespace trivet
