#pragma once

// How the rest of the library uses devices: finding them, taking turns, waiting, and the exit.

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/origin.h"
#include "kernel/device.h"

namespace trivet {

// Loads the type's library at first use. Throws, with the remedy, if that or its driver is missing.
Backend& backend_for(DeviceType type);
// Zero where `backend_for` would throw.
int device_count(DeviceType type);
// Gives a back end an option now if it is loaded, and otherwise when it is, so no driver starts.
void preset_option(DeviceType type, std::string_view name, std::string_view value);
// The accelerators that have been used so far.
std::vector<DeviceId> open_accelerators();

// The only way into an accelerator. One thread holds it at a time, as often as it likes. Throws
// after the exit hook, and in a forked child, where the driver's threads are gone.
class DeviceLock {
 public:
  explicit DeviceLock(DeviceId device);

  Device* operator->() const { return device_; }

 private:
  Device* device_;
  std::unique_lock<std::recursive_mutex> lock_;
};

// A driver reports a fault only when the host next waits, so that error names the calls that were
// queued since the last wait. Call this for each, while the device is held.
void note_queued(DeviceId device, const Origin& origin);

// Device's transfers, for a storage that no recorded call is going to touch.
void upload(const void* source, Storage& destination, int64_t start, int64_t bytes);
void download(Storage& source, int64_t start, int64_t bytes, void* destination);

// Finishes the recorded and the queued calls, and raises the errors that they have left.
void synchronize(DeviceId device);

// The point that a device's work has been submitted up to when this is made.
class Event {
 public:
  explicit Event(DeviceId device);
  Event(DeviceId device, std::unique_ptr<StreamMark> mark)
      : device_(device), mark_(std::move(mark)) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  DeviceId device() const { return device_; }
  bool is_reached() const;
  void wait() const;
  // Waits for both.
  double seconds_since(const Event& earlier) const;

 private:
  DeviceId device_;
  std::unique_ptr<StreamMark> mark_;
};

// The one exit hook: drains each accelerator and shuts its back end down. Freeing a tensor then
// does nothing. It runs at `exit` if nobody has called it, but a driver's own static objects may
// be gone by then, so a host language or `main` should call it first.
void shut_down_accelerators() noexcept;

}  // namespace trivet
