#pragma once

// Records the ops that a thread runs, and the ranges that it names. Each thread has its own
// profile.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.h"
#include "tensor/device_id.h"

namespace trivet {

struct ProfileOptions {
  bool records_shapes = false;
  std::optional<DeviceId> timed_accelerator;
};

struct ProfileEvent {
  std::string name;
  bool is_op = false;
  std::optional<size_t> parent;  // an earlier event
  int64_t start_ns = 0;          // on the steady clock
  int64_t duration_ns = 0;
  // Absent for a range, for an op that leaves the timed accelerator alone, and in graph mode.
  std::optional<int64_t> device_ns;
  std::vector<Shape> input_shapes;  // one for each parameter; empty unless it is a tensor
};

void start_profile(const ProfileOptions& options);
// Ends what is still open, waits for the timed accelerator, and returns the events as they began.
std::vector<ProfileEvent> stop_profile();

// Names an event of one profile, so that ending it in any other does nothing.
struct ProfileRange {
  uint64_t profile = 0;
  size_t event = 0;
};

// Does nothing while this thread has no profile.
ProfileRange begin_range(std::string name);
void end_range(ProfileRange range);

}  // namespace trivet
