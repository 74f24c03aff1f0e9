// libFuzzer's entry points, which all the fuzzers share.

#include "fuzz/harness.h"

#include <new>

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

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  register_allocator(kCpu.type, new PlainAllocator);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    parse(model::InputFile("input", {data, size}));
  } catch (const Error& error) {
    // The message must be one that Python can show.
    model::checked_text(error.what());
  }
  return 0;
}

}  // namespace trivet::fuzz
