#pragma once

// What a back end implements. docs/devices.md tells how the parts work together.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kernel/call.h"
#include "kernel/limits.h"
#include "tensor/allocator.h"

namespace trivet {

// A point in a device's stream.
class StreamMark {
 public:
  virtual ~StreamMark() = default;
  virtual bool is_reached() = 0;
  virtual void wait() = 0;
  // Both marks have been reached, and are of one device.
  virtual double seconds_since(StreamMark& earlier) = 0;
};

struct DeviceProperties {
  std::string name;
  int64_t total_bytes = 0;
  int64_t free_bytes = 0;
  bool is_simulated = false;
  bool saturates = false;  // an overflow gives the largest finite value, not an infinity
  int processors = 0;      // a GPU's multiprocessors or compute units
  int major = 0;           // with `minor`, CUDA's compute capability
  int minor = 0;
};

// What a matrix unit rounds float32 factors to, in the order of growing loss.
enum class FactorFormat : uint8_t {
  kAsStored,
  kElevenBits,  // with float32's range, as HF32 and TF32 have
  kFloat16,
};

// One processor and its memory. It has one in-order stream: a call sees the results of all earlier
// ones, and memory that is freed may be handed out again at once.
//
// An accelerator, with its allocator and its marks, is entered by one thread at a time, though not
// always the same, and never after its back end has shut down: see DeviceLock. It may be entered
// without the host language's lock, so it calls neither `warn` nor `submit`.
class Device {
 public:
  virtual ~Device() = default;

  virtual Allocator& allocator() = 0;

  // Null if it takes every call. The legalizer rewrites calls until they are within these.
  virtual const DeviceLimits* limits() const { return nullptr; }
  // For a rule that the table cannot state. It is asked only about calls within the table.
  virtual std::optional<Refusal> declines(const Call& /*call*/) const { return std::nullopt; }
  // Queues a call. If the driver refuses it after all, this returns why, having changed no element
  // that the call reads, and the call is rewritten. A fault of the device is thrown.
  virtual std::optional<Refusal> run(const Call& call) = 0;
  virtual void synchronize() {}
  // These enclose the calls of a plan that has run before. It may hold them back until the end, to
  // queue them as one, as long as whatever else it is asked meanwhile keeps its place in the order.
  virtual void begin_cached_plan() {}
  virtual void end_cached_plan() {}

  // Copy bytes from and to the host, after the queued calls. The host's memory is not used later.
  virtual void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) = 0;
  virtual void download(Storage& source, int64_t start, int64_t bytes, void* destination) = 0;
  // If not, an upload is only queued, like a call.
  virtual bool uploads_wait() const { return true; }

  // Marks the end of what is queued. By default it waits for that, and reads the host's clock.
  virtual std::unique_ptr<StreamMark> mark();
  virtual DeviceProperties properties() { return {}; }
  // For a device that saturates: waits, and tells whether any call has since the last question.
  virtual bool take_overflow() { return false; }

  // For a call that it takes. `trivet check` counts any other loss of precision as a fault.
  virtual FactorFormat factor_format(const Call& /*call*/) const { return FactorFormat::kAsStored; }

  // Whether a gather or a scatter raises the error of its IndexRule. If not, it is only ever given
  // indices in [0, size), and a bad one raises at the next synchronization.
  virtual bool checks_indices() const { return false; }
  // Whether images should be kept channels-last behind the strides that programs see.
  virtual bool prefers_channels_last() const { return false; }
  // Whether batch norm in training should come as one call in each direction. Otherwise it comes as
  // reductions and maps, which graph mode fuses with their neighbours.
  virtual bool prefers_batch_norm_calls() const { return false; }
  // Whether its matmul and convolution run an Epilogue.
  virtual bool takes_epilogues() const { return false; }
};

// The devices of one type. Neither it nor they are ever destroyed, nor is its library unloaded.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual int device_count() = 0;
  // Called at the first use of an index below the count. It makes no tensor on that device.
  virtual Device& open(int index) = 0;
  // Such as a precision mode. Returns false for a name that it does not know.
  virtual bool set_option(std::string_view /*name*/, std::string_view /*value*/) { return false; }
  // Called once at exit, after the open devices have been synchronized, to release the driver.
  virtual void shut_down() noexcept = 0;
};

// The entry point of the library libtrivet_<type>.so, which lies beside libtrivet.so. If there is
// no driver or no device it throws an Error that tells what to do, and may be called again.
extern "C" [[gnu::visibility("default")]] Backend* trivet_open_backend();

// For the two devices that are part of this library.
void register_builtin_device(DeviceType type, Device* device);
// Opens an accelerator at its first use. Throws, with the remedy, if there is no such device.
Device& device_for(DeviceId device);

// Switches for tests and for telling a kernel's fault from a program's.
struct KernelSwitches {
  bool lower_optional_calls = false;  // TRIVET_LOWER=1
  bool channels_last_tag = true;      // TRIVET_CHANNELS_LAST=0
  bool chunk_operands = true;         // TRIVET_CHUNK=0 hands a device any number of operands
  bool strict = false;                // TRIVET_STRICT=1 makes host fallback an error
};
KernelSwitches& kernel_switches();

}  // namespace trivet
