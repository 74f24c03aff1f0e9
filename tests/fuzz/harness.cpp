// libFuzzer's entry points, which all the fuzzers share.

#include "fuzz/harness.h"

#include <new>

#include "kernel/device.h"
#include "tensor/allocator.h"

namespace trivet::fuzz {
namespace {

// The caching allocator would hide a tensor's bounds from ASan, and its size from libFuzzer.
class PlainAllocator : public Allocator {
 public:
  void* allocate(int64_t bytes) override { return operator new(bytes, kAlignment); }
  void free(void* data, int64_t /*bytes*/) noexcept override { operator delete(data, kAlignment); }

 private:
  static constexpr std::align_val_t kAlignment{64};
};

class CpuWithPlainAllocator : public Device {
 public:
  Allocator& allocator() override { return allocator_; }
  std::optional<Refusal> run(const Call& call) override { return cpu_.run(call); }
  void upload(const void* source, Storage& destination, int64_t start, int64_t bytes) override {
    cpu_.upload(source, destination, start, bytes);
  }
  void download(Storage& source, int64_t start, int64_t bytes, void* destination) override {
    cpu_.download(source, start, bytes, destination);
  }
  bool checks_indices() const override { return cpu_.checks_indices(); }

 private:
  Device& cpu_ = device_for(kCpu);
  PlainAllocator allocator_;
};

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  register_builtin_device(DeviceType::kCpu, new CpuWithPlainAllocator);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    parse(model::InputFile("input", {data, size}));
  } catch (const Error&) {
    return 0;  // a refusal is a right answer
  }
  return 0;
}

}  // namespace trivet::fuzz
