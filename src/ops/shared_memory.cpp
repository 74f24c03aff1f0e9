// Storages that several processes can map. They are anonymous files, so the size of /dev/shm does
// not limit them, and they vanish with their last user however that ends.

#include "ops/shared_memory.inc"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "kernel/host.h"

namespace trivet {
namespace {

void check_system(bool succeeded, const char* action) {
  TRIVET_CHECK(succeeded, "cannot {} shared memory: {}", action,
               std::generic_category().message(errno));
}

// Owns a file descriptor and its mapping.
class Segment final : public RefCounted {
 public:
  explicit Segment(int descriptor) : descriptor_(descriptor) {
    check_system(descriptor >= 0, "open");
  }
  ~Segment() override {
    if (address_ != MAP_FAILED) munmap(address_, length_);
    close(descriptor_);
  }

  int descriptor() const { return descriptor_; }
  void keep_alive(Ref<Storage> storage) { replaced_ = std::move(storage); }

  // The whole file, as a storage that keeps this segment.
  Ref<Storage> map() {
    struct stat status{};
    check_system(fstat(descriptor_, &status) == 0, "measure");
    length_ = std::max<size_t>(status.st_size, 1);
    address_ = mmap(nullptr, length_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
    check_system(address_ != MAP_FAILED, "map");
    return Ref<Storage>::make(address_, status.st_size, Ref<RefCounted>(this));
  }

 private:
  int descriptor_;
  void* address_ = MAP_FAILED;
  size_t length_ = 0;
  Ref<Storage> replaced_;
};

const Segment* segment_of(const Tensor& tensor) {
  return dynamic_cast<const Segment*>(tensor.storage()->owner().get());
}

}  // namespace

TRIVET_OP(is_shared, "is_shared(Tensor input) -> bool", method) {
  return segment_of(input) != nullptr;
}

// Moves the whole storage, so that every view follows, and returns a descriptor that it owns.
TRIVET_OP(move_to_shared_memory, "move_to_shared_memory(Tensor input) -> int", internal) {
  if (const Segment* segment = segment_of(input)) return segment->descriptor();
  TRIVET_CHECK(input.device().is_cpu(), "only CPU tensors can be shared, got one on {}",
               input.device());
  const Ref<Storage>& storage = input.storage();
  const auto segment = Ref<Segment>::make(memfd_create("trivet", MFD_CLOEXEC));
  // Reserving the pages makes a lack of memory an error here, and not a signal at the first write.
  check_system(
      storage->bytes() == 0 || fallocate(segment->descriptor(), 0, 0, storage->bytes()) == 0,
      "allocate");
  const Ref<Storage> other = segment->map();
  if (storage->bytes() > 0) std::memcpy(other->data(), Exposure(storage).data(), storage->bytes());
  // A NumPy array of the old memory stops following the tensor, but must stay readable.
  if (storage->is_exposed()) segment->keep_alive(other);
  storage->swap_memory(*other);
  return segment->descriptor();
}

// The bytes of another process's storage. The caller still owns `descriptor`.
TRIVET_OP(map_shared_memory, "map_shared_memory(int descriptor) -> Tensor", internal) {
  const auto segment = Ref<Segment>::make(fcntl(static_cast<int>(descriptor), F_DUPFD_CLOEXEC, 0));
  const Ref<Storage> storage = segment->map();
  return Tensor(Operand{storage, DType::kUInt8, 0, {storage->bytes()}, {1}});
}

}  // namespace trivet
