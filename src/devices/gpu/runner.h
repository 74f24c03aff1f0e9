#pragma once

#include <memory>
#include <optional>

#include "devices/gpu/driver.h"
#include "kernel/limits.h"

namespace trivet::gpu {

struct Context;

// Runs calls on one device as generated kernels. It only allocates and launches: it never waits for
// the device or copies from the host, so a driver may capture what it does.
class Runner {
 public:
  Runner(Driver& driver, DeviceId device);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // A back end that has kernels of its own, such as a convolution, copies this and adds their rows.
  const DeviceLimits& limits() const { return limits_; }

  // For a call within the limits. It refuses one whose arguments do not fit in a launch.
  std::optional<Refusal> run(const Call& call);

  // For a back end's own kernels, which cannot `submit`. It broadcasts and converts.
  void copy(const Operand& source, const Operand& destination);
  void fill(const Scalar& value, const Operand& destination);

  // Unloads the kernels, before the driver is released.
  void shut_down() noexcept;

 private:
  std::unique_ptr<Context> context_;
  DeviceLimits limits_;
};

}  // namespace trivet::gpu
