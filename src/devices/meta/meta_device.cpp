// Tensors with sizes and dtypes but no elements: every call is accepted and does nothing.

#include "kernel/device.h"

namespace trivet {
namespace {

class MetaDevice final : public Device, public Allocator {
 public:
  Allocator& allocator() override { return *this; }
  void* allocate(int64_t /*bytes*/) override { return nullptr; }
  void free(void* /*data*/, int64_t /*bytes*/) noexcept override {}

  std::optional<Refusal> run(const Call& /*call*/) override { return std::nullopt; }
  bool checks_indices() const override { return true; }

  void upload(const void* /*source*/, Storage& /*destination*/, int64_t /*start*/,
              int64_t /*bytes*/) override {}
  void download(Storage& /*source*/, int64_t /*start*/, int64_t /*bytes*/,
                void* /*destination*/) override {
    fail(ErrorKind::kNotImplemented, "Cannot copy out of meta tensor; no data!");
  }
};

[[maybe_unused]] const bool kRegistered =
    (register_builtin_device(DeviceType::kMeta, new MetaDevice), true);

}  // namespace
}  // namespace trivet
