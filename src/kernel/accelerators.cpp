#include "kernel/accelerators.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>

#include "base/long_call.h"
#include "kernel/device_timing.h"
#include "kernel/legalizer/legalizer.h"
#include "kernel/pending_work.h"
#include "kernel/versions.h"

namespace trivet {
namespace {

enum class State : uint8_t { kOpen, kShutDown, kForked };

// An open device. As an allocator it takes turns with the other users of the real one.
struct Accelerator final : Allocator {
  Accelerator(DeviceId name, Device& opened) : id(name), device(opened) {}

  // Holds nothing if the device may no longer be entered.
  std::unique_lock<std::recursive_mutex> enter() {
    if (state != State::kOpen) return {};  // after a fork, the mutex may be held for good
    std::unique_lock lock(mutex);
    if (state != State::kOpen) lock.unlock();
    return lock;
  }

  void* allocate(int64_t bytes) override { return DeviceLock(id)->allocator().allocate(bytes); }
  void free(void* data, int64_t bytes) noexcept override {
    if (const auto lock = enter()) device.allocator().free(data, bytes);
  }
  void empty_cache() override { DeviceLock(id)->allocator().empty_cache(); }

  DeviceId id;
  Device& device;
  std::recursive_mutex mutex;
  std::atomic<State> state = State::kOpen;
  // The latest origins of the calls since the queue was last found empty, each once.
  std::deque<Origin> queued;
  bool has_queued_more = false;
};

constexpr size_t kMostQueuedOrigins = 8;
constexpr int kMostIndices = 128;

// Nothing here has a destructor, so it serves at any point of the exit.
struct DevicesOfType {
  Device* builtin = nullptr;
  std::atomic<Backend*> backend = nullptr;
  std::atomic<const char*> versions = nullptr;
  std::map<std::string, std::string>* preset_options = nullptr;
  std::atomic<State> state = State::kOpen;
  std::array<std::atomic<Accelerator*>, kMostIndices> opened{};
};
constinit std::array<DevicesOfType, kDeviceTypeCount> all_devices;
constinit std::mutex opening;

DevicesOfType& devices_of(DeviceType type) { return all_devices[static_cast<int>(type)]; }

void check_usable(State state, DeviceId device) {
  TRIVET_CHECK(state != State::kShutDown, "{} has been shut down, as the process is exiting",
               device);
  TRIVET_CHECK(state != State::kForked,
               "Cannot re-initialize {} in forked subprocess. To use it with multiprocessing, you "
               "must use the 'spawn' start method",
               device);
}

void disown_after_fork() {
  new (&opening) std::mutex;
  for (DevicesOfType& devices : all_devices) {
    if (devices.backend == nullptr) continue;
    devices.state = State::kForked;
    for (Accelerator* accelerator : devices.opened) {
      if (accelerator != nullptr) accelerator->state = State::kForked;
    }
  }
}

// Nothing if this build has no such back end.
std::optional<std::string> library_path(DeviceType type) {
  std::string variable = fmt::format("TRIVET_{}_LIBRARY", name_of(type));
  for (char& letter : variable) letter = static_cast<char>(std::toupper(letter));
  if (const char* path = std::getenv(variable.c_str())) return path;

  Dl_info self{};
  dladdr(&all_devices, &self);
  const std::string_view own_path = self.dli_fname;
  const std::string path =
      fmt::format("{}libtrivet_{}.so", own_path.substr(0, own_path.rfind('/') + 1), name_of(type));
  return access(path.c_str(), F_OK) == 0 ? std::optional(path) : std::nullopt;
}

std::vector<Version> versions_under(void* library) {
  std::vector<Version> versions;
  void* entry = library != nullptr ? dlsym(library, "trivet_list_versions") : nullptr;
  if (entry != nullptr) reinterpret_cast<decltype(&trivet_list_versions)>(entry)(versions);
  return versions;
}

void note_versions(DeviceType type, void* library) {
  std::string line;
  for (const auto& [component, number] : versions_under(library)) {
    line += fmt::format("{}{} {}", line.empty() ? "" : ", ", component, number);
  }
  if (!line.empty()) devices_of(type).versions = strdup(line.c_str());
}

Backend* load_backend(DeviceType type) {
  const std::optional<std::string> path = library_path(type);
  TRIVET_CHECK(path,
               "Trivet has no back end for the device '{}'. To run this program on the CPU as it "
               "is, use `trivet run --device cpu`",
               name_of(type));
  void* library = dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "trivet_open_backend") : nullptr;
  TRIVET_CHECK(entry != nullptr, "cannot load the back end for the device '{}': {}", name_of(type),
               dlerror());
  Backend* backend = reinterpret_cast<decltype(&trivet_open_backend)>(entry)();
  if (const auto* options = devices_of(type).preset_options) {
    for (const auto& [name, value] : *options) backend->set_option(name, value);
  }
  note_versions(type, library);
  pthread_atfork(nullptr, nullptr, disown_after_fork);
  // Registered after the driver's load, so that it runs before the destructors of that time.
  std::atexit(shut_down_accelerators);
  return backend;
}

Accelerator& accelerator_for(DeviceId device) {
  DevicesOfType& devices = devices_of(device.type);
  const int index = std::max<int>(device.index, 0);
  std::atomic<Accelerator*>& slot = devices.opened[index];
  if (Accelerator* known = slot) return *known;

  Backend& backend = backend_for(device.type);
  const std::scoped_lock lock(opening);
  check_usable(devices.state, device);
  if (slot == nullptr) {
    const int count = backend.device_count();
    TRIVET_CHECK(index < count, "there is no device {}: the number of {} devices is {}", device,
                 name_of(device.type), count);
    slot = new Accelerator({device.type, static_cast<int8_t>(index)}, backend.open(index));
  }
  return *slot;
}

std::string describe_queued(Accelerator& accelerator) {
  auto lock = accelerator.enter();
  if (!lock) return {};
  const std::deque<Origin> queued = accelerator.queued;
  const bool has_more = accelerator.has_queued_more;
  lock.unlock();
  if (queued.empty()) return {};
  std::string text = fmt::format("{} runs behind the program. Since the last wait it was given {}",
                                 accelerator.id, has_more ? "other calls, and then:" : "these:");
  for (const Origin& origin : queued) text += "\n" + describe(origin);
  return text;
}

// Other threads may run meanwhile. With `drains`, `wait` returns only when the queue is empty.
void wait_for(DeviceId device, bool drains, FunctionRef<void(const DeviceLock&)> wait) {
  Accelerator* accelerator = device.is_accelerator() ? &accelerator_for(device) : nullptr;
  try {
    run_long_call(/*interruptible=*/false, [&] {
      const DeviceLock lock(device);
      wait(lock);
      if (!drains || accelerator == nullptr) return;
      accelerator->queued.clear();
      accelerator->has_queued_more = false;
    });
  } catch (const Error&) {
    const std::string suspects = accelerator != nullptr ? describe_queued(*accelerator) : "";
    if (suspects.empty()) throw;
    rethrow_with_note(suspects);
  }
}

void transfer(Storage& storage, int64_t bytes, const char* name, bool waits,
              FunctionRef<void(const DeviceLock&)> copy) {
  const DeviceId device = storage.device();
  if (!device.is_accelerator()) return copy(DeviceLock(device));
  if (bytes == 0) return;
  storage.data();  // allocates, which needs the host's lock
  const auto start = [&] { wait_for(device, /*drains=*/waits, copy); };
  is_timed(device) ? queue_timed(device, name, start, waits) : start();
}

void drain(Accelerator& accelerator) noexcept {
  const auto lock = accelerator.enter();  // waits for a thread that is still inside a call
  try {
    accelerator.device.synchronize();
    accelerator.queued.clear();
    raise_index_errors(accelerator.id);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "trivet: error at exit: %s\n", error.what());
    const std::string suspects = describe_queued(accelerator);
    if (!suspects.empty()) std::fprintf(stderr, "%s\n", suspects.c_str());
  }
  accelerator.state = State::kShutDown;
}

}  // namespace

void register_builtin_device(DeviceType type, Device* device) { devices_of(type).builtin = device; }

Device& device_for(DeviceId device) {
  Device* builtin = devices_of(device.type).builtin;
  return builtin != nullptr ? *builtin : accelerator_for(device).device;
}

Allocator& allocator_for(DeviceId device) {
  Device* builtin = devices_of(device.type).builtin;
  return builtin != nullptr ? builtin->allocator() : accelerator_for(device);
}

Backend& backend_for(DeviceType type) {
  DevicesOfType& devices = devices_of(type);
  const std::scoped_lock lock(opening);
  check_usable(devices.state, {type});
  if (devices.backend == nullptr) devices.backend = load_backend(type);
  return *devices.backend;
}

void preset_option(DeviceType type, std::string_view name, std::string_view value) {
  DevicesOfType& devices = devices_of(type);
  const std::scoped_lock lock(opening);
  if (Backend* backend = devices.backend) {
    backend->set_option(name, value);
    return;
  }
  if (devices.preset_options == nullptr) {
    devices.preset_options = new std::map<std::string, std::string>;
  }
  (*devices.preset_options)[std::string(name)] = value;
}

int device_count(DeviceType type) {
  if (devices_of(type).builtin != nullptr) return 1;
  try {
    return backend_for(type).device_count();
  } catch (const Error&) {
    return 0;
  }
}

std::optional<std::vector<Version>> backend_versions(DeviceType type) {
  const std::optional<std::string> path = library_path(type);
  if (!path) return std::nullopt;
  device_count(type);  // a driver that has started knows its version best
  return versions_under(dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL));
}

const char* versions_in_use(DeviceType type) { return devices_of(type).versions; }

std::vector<DeviceId> open_accelerators() {
  std::vector<DeviceId> found;
  for (const DevicesOfType& devices : all_devices) {
    for (const Accelerator* accelerator : devices.opened) {
      if (accelerator != nullptr && accelerator->state == State::kOpen) {
        found.push_back(accelerator->id);
      }
    }
  }
  return found;
}

DeviceLock::DeviceLock(DeviceId device) : device_(devices_of(device.type).builtin) {
  if (device_ != nullptr) return;
  Accelerator& accelerator = accelerator_for(device);
  lock_ = accelerator.enter();
  check_usable(accelerator.state, device);
  device_ = &accelerator.device;
}

void note_queued(DeviceId device, const Origin& origin) {
  if (origin.line == nullptr && origin.op == nullptr) return;
  Accelerator& accelerator = accelerator_for(device);
  std::erase_if(accelerator.queued, [&](const Origin& known) {
    return known.line == origin.line && known.op == origin.op &&
           known.is_backward == origin.is_backward;
  });
  accelerator.queued.push_back(origin);
  if (accelerator.queued.size() <= kMostQueuedOrigins) return;
  accelerator.queued.pop_front();
  accelerator.has_queued_more = true;
}

void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) {
  transfer(destination, bytes, "upload", device_for(destination.device()).uploads_wait(),
           [&](const DeviceLock& device) { device->upload(source, destination, start, bytes); });
}

void download(Storage& source, int64_t start, int64_t bytes, void* destination) {
  transfer(source, bytes, "download", /*waits=*/true,
           [&](const DeviceLock& device) { device->download(source, start, bytes, destination); });
}

void synchronize(DeviceId device) {
  pending_work().flush(FlushReason::kProgramNeedsData);
  wait_for(device, /*drains=*/true, [](const DeviceLock& lock) { lock->synchronize(); });
  raise_index_errors(device);
}

Event::Event(DeviceId device) : device_(device) {
  pending_work().flush(FlushReason::kProgramNeedsData);
  mark_ = DeviceLock(device)->mark();
}

Event::~Event() {
  if (!device_.is_accelerator()) return;
  const auto lock = accelerator_for(device_).enter();
  const StreamMark* mark = mark_.release();
  if (lock) delete mark;
}

bool Event::is_reached() const {
  const DeviceLock lock(device_);
  return mark_->is_reached();
}

void Event::wait() const {
  wait_for(device_, /*drains=*/false, [&](const DeviceLock& /*lock*/) { mark_->wait(); });
}

double Event::seconds_since(const Event& earlier) const {
  TRIVET_CHECK(device_ == earlier.device_, "both events must be of one device, got {} and {}",
               earlier.device_, device_);
  earlier.wait();
  wait();
  const DeviceLock lock(device_);
  return mark_->seconds_since(*earlier.mark_);
}

void shut_down_accelerators() noexcept {
  const std::scoped_lock lock(opening);
  for (DevicesOfType& devices : all_devices) {
    if (devices.backend == nullptr || devices.state != State::kOpen) continue;
    devices.state = State::kShutDown;
    for (Accelerator* accelerator : devices.opened) {
      if (accelerator != nullptr) drain(*accelerator);
    }
    devices.backend.load()->shut_down();
  }
}

}  // namespace trivet
