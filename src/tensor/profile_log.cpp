#include "tensor/profile_log.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <limits>
#include <mutex>
#include <unordered_map>

namespace trivet {

// Its mutex is the last to be taken: memory is freed under the locks of the host and of devices.
struct ProfileLog {
  EventId next_event() const { return first_event + std::ssize(events); }

  ProfileEvent* find(EventId id) {
    return id >= first_event && id < next_event() ? &events[id - first_event] : nullptr;
  }

  EventId innermost(int thread) const {
    const auto found = open_events.find(thread);
    return found == open_events.end() || found->second.empty() ? kNoEvent : found->second.back();
  }

  // The outermost of the ops that the innermost event is directly inside, or else that event.
  EventId called_op(int thread) {
    EventId id = innermost(thread);
    for (const ProfileEvent* event = find(id); event != nullptr && is_op(event);) {
      const ProfileEvent* parent = find(event->parent);
      if (parent != nullptr && is_op(parent)) id = event->parent;
      event = parent;
    }
    return id;
  }

  void publish_options() {
    ProfileOptions all;
    next_window_end = std::numeric_limits<EventId>::max();
    for (const ProfileWindow* window : windows) {
      if (window->end_event_ <= next_event()) continue;
      next_window_end = std::min(next_window_end, window->end_event_);
      const ProfileOptions& each = window->options_;
      all = {all.events || each.events, all.shapes || each.shapes,
             all.stacks || each.stacks, all.flops || each.flops,
             all.memory || each.memory, all.device_time || each.device_time};
    }
    wanted_by_profiles = all;
  }

  void forget() {
    first_event = next_event();
    events = {};
    memory = {};
    device_work = {};
    open_events.clear();
    makers.clear();
  }

  static bool is_op(const ProfileEvent* event) { return event->kind == ProfileEvent::Kind::kOp; }

  std::mutex mutex;
  std::vector<const ProfileWindow*> windows;
  EventId next_window_end = 0;
  EventId first_event = 0;
  std::deque<ProfileEvent> events;
  std::deque<MemoryChange> memory;
  std::deque<DeviceWork> device_work;
  std::unordered_map<int, std::vector<EventId>> open_events;  // by thread
  std::unordered_map<const void*, std::pair<uint64_t, EventId>> makers;
};

namespace {

constinit thread_local int known_thread = 0;

int this_thread() {
  if (known_thread == 0) known_thread = static_cast<int>(syscall(SYS_gettid));
  return known_thread;
}

// Never destroyed, since a tensor may be freed at any point of the exit. A forked child abandons
// its copy, which another thread may have been in the middle of changing.
ProfileLog& the_log() {
  static ProfileLog* log = [] {
    pthread_atfork(nullptr, nullptr, [] {
      wanted_by_profiles = ProfileOptions();
      known_thread = 0;
      log = new ProfileLog;
    });
    return new ProfileLog;
  }();
  return *log;
}

class LockedLog {
 public:
  ProfileLog* operator->() const { return &log_; }

 private:
  ProfileLog& log_ = the_log();
  std::scoped_lock<std::mutex> lock_{log_.mutex};
};

}  // namespace

constinit std::atomic<ProfileOptions> wanted_by_profiles;

int64_t profile_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

ProfileWindow::ProfileWindow(ProfileOptions options, int64_t most_events)
    : options_(options), start_ns_(profile_clock_ns()) {
  const LockedLog log;
  first_event_ = log->next_event();
  end_event_ =
      first_event_ + std::min(most_events, std::numeric_limits<EventId>::max() - first_event_);
  log->windows.push_back(this);
  log->publish_options();
}

ProfileWindow::~ProfileWindow() {
  const LockedLog log;
  std::erase(log->windows, this);
  log->publish_options();
  if (log->windows.empty()) log->forget();
}

void ProfileWindow::set_options(ProfileOptions options) {
  const LockedLog log;
  options_ = options;
  log->publish_options();
}

ProfileRecords ProfileWindow::records() const {
  const LockedLog log;
  ProfileRecords records{.first_event = first_event_};
  if (std::ranges::count(log->windows, this) == 0) return records;  // begun before a fork
  const int64_t now = profile_clock_ns();
  const auto first = log->events.begin() + (first_event_ - log->first_event);
  records.events.assign(first, first + (std::min(end_event_, log->next_event()) - first_event_));
  for (ProfileEvent& event : records.events) {
    if (event.duration_ns < 0) event.duration_ns = now - event.start_ns;
  }
  records.is_cut_short = end_event_ <= log->next_event();
  const int64_t end_ns = records.is_cut_short ? records.events.back().start_ns : now;
  const auto is_inside = [&](int64_t time) { return start_ns_ <= time && time <= end_ns; };
  std::ranges::copy_if(log->memory, std::back_inserter(records.memory), is_inside,
                       &MemoryChange::time_ns);
  std::ranges::copy_if(log->device_work, std::back_inserter(records.device_work), is_inside,
                       &DeviceWork::queued_ns);
  return records;
}

EventId log_begin(ProfileEvent event) {
  const LockedLog log;
  if (log->windows.empty()) return kNoEvent;
  const EventId id = log->next_event();
  event.thread = this_thread();
  std::vector<EventId>& open = log->open_events[event.thread];
  if (!open.empty()) event.parent = open.back();
  ProfileEvent& logged = log->events.emplace_back(std::move(event));
  open.push_back(id);
  if (log->next_event() >= log->next_window_end) log->publish_options();
  logged.start_ns = profile_clock_ns();
  return id;
}

void log_end(EventId event) {
  const int64_t now = profile_clock_ns();
  const LockedLog log;
  ProfileEvent* logged = log->find(event);
  if (logged == nullptr || logged->duration_ns >= 0) return;
  // What is still open inside it ends with it, since a trace's slices must nest.
  std::vector<EventId>& open = log->open_events[logged->thread];
  for (; !open.empty() && open.back() >= event; open.pop_back()) {
    ProfileEvent& ending = *log->find(open.back());
    ending.duration_ns = std::max<int64_t>(now - ending.start_ns, 0);
  }
}

EventId innermost_event() { return LockedLog()->innermost(this_thread()); }

void log_flops(int64_t count) {
  const LockedLog log;
  if (ProfileEvent* op = log->find(log->called_op(this_thread()))) op->flops += count;
}

void log_new_node(const void* node, uint64_t sequence) {
  const LockedLog log;
  const EventId id = log->called_op(this_thread());
  ProfileEvent* op = log->find(id);
  if (op == nullptr || !ProfileLog::is_op(op)) return;
  op->sequence = static_cast<int64_t>(sequence);
  log->makers[node] = {sequence, id};
}

EventId maker_of_node(const void* node, uint64_t sequence) {
  const LockedLog log;
  const auto found = log->makers.find(node);
  const bool is_known = found != log->makers.end() && found->second.first == sequence;
  return is_known ? found->second.second : kNoEvent;
}

void log_memory(DeviceId device, const void* address, int64_t bytes) noexcept {
  if (device.is_meta() || bytes == 0) return;
  const LockedLog log;
  if (log->windows.empty()) return;
  const int thread = this_thread();
  try {
    log->memory.push_back({log->innermost(thread), thread, profile_clock_ns(), device,
                           reinterpret_cast<uintptr_t>(address), bytes});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): freeing must not fail
  }
}

void log_device_work(const DeviceWork& work) {
  const LockedLog log;
  if (!log->windows.empty()) log->device_work.push_back(work);
}

}  // namespace trivet
