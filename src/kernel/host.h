#pragma once

// The only ways for host code to see a tensor's elements. Each waits for the work that writes them.

#include "base/scalar.h"
#include "tensor/tensor.h"

namespace trivet {

// Gives a storage its memory, and finishes the recorded calls that touch it.
void allocate_now(Storage& storage);

// The first element. Throws on `meta`, like the rest.
Scalar read_scalar(const Operand& source);
// Copy all elements, in row-major order and in the operand's dtype.
void read_elements(const Operand& source, void* destination);
void write_elements(const void* source, const Operand& destination);

// Lends out a CPU storage's memory, laid out as its tensors' strides say, while this lives.
class Exposure {
 public:
  explicit Exposure(Ref<Storage> storage);
  Exposure(const Exposure&) = delete;
  Exposure& operator=(const Exposure&) = delete;
  ~Exposure();

  std::byte* data() const { return storage_->data(); }

 private:
  Ref<Storage> storage_;
};

// For a pointer whose use has no known end, such as `data_ptr()`: exposes the storage for good.
std::byte* escape(const Ref<Storage>& storage);

// Enlarges a storage in place, keeping its contents. Throws if it is borrowed or lent out.
void grow(const Ref<Storage>& storage, int64_t bytes);

}  // namespace trivet
