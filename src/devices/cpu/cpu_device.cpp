#include <cstring>

#include "devices/cpu/host_allocator.h"
#include "devices/cpu/kernels.h"
#include "kernel/device.h"

namespace trivet::cpu {
namespace {

class CpuDevice final : public Device {
 public:
  Allocator& allocator() override { return host_allocator(); }

  std::optional<Refusal> run(const Call& call) override {
    return std::visit(
        [](const auto& kind) -> std::optional<Refusal> {
          if constexpr (requires { cpu::run(kind); }) {
            cpu::run(kind);
            return std::nullopt;
          } else {
            return Refusal{Limit::kKind, "the CPU has no kernel for it"};
          }
        },
        call);
  }

  void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) override {
    if (bytes > 0) std::memcpy(destination.data() + start, source, bytes);
  }
  void download(Storage& source, int64_t start, int64_t bytes, void* destination) override {
    if (bytes > 0) std::memcpy(destination, source.data() + start, bytes);
  }

  bool checks_indices() const override { return true; }
  bool prefers_channels_last() const override { return true; }
  bool takes_epilogues() const override { return true; }
};

[[maybe_unused]] const bool kRegistered =
    (register_builtin_device(DeviceType::kCpu, new CpuDevice), true);

}  // namespace
}  // namespace trivet::cpu
