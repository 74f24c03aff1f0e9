#pragma once

#include <cstdint>
#include <optional>

#include "base/dtype.h"
#include "base/shape.h"
#include "tensor/storage.h"

namespace trivet {

// Strided elements of a storage: a tensor without identity or history, and what a call works on.
//
// The methods that make views trust their arguments: ops check them first. Dims are not negative.
struct Operand {
  Ref<Storage> storage;
  DType dtype = DType::kFloat32;
  int64_t offset = 0;  // in elements, like the strides
  Shape sizes;
  Shape strides;  // negative only inside a call, never in a tensor

  // These check the sizes, and allocate nothing yet.
  static Operand empty(IntList sizes, DType dtype, DeviceId device);
  static Operand empty(IntList sizes, IntList strides, DType dtype, DeviceId device);

  bool defined() const { return static_cast<bool>(storage); }
  DeviceId device() const { return storage->device(); }
  int64_t rank() const { return std::ssize(sizes); }
  int64_t numel() const { return product(sizes); }

  // The address of the first element, for devices.
  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(storage->data() + offset * size_of(dtype));
  }

  bool is_contiguous(MemoryFormat format = MemoryFormat::kContiguous) const;
  // Whether the elements fill a block of memory exactly once, in any order.
  bool is_dense() const;
  // Whether these are all of the storage's elements, each once.
  bool covers_storage() const { return numel() * size_of(dtype) == storage->bytes() && is_dense(); }
  // Whether two indices certainly share an element, as after `expand`.
  bool repeats_elements() const;
  // The format that PyTorch gives to an image op's result for this input.
  MemoryFormat suggested_format() const;
  // The lowest element offset reached, and one past the highest.
  std::pair<int64_t, int64_t> extent() const;
  // Whether both are the same elements in the same order.
  bool same_elements(const Operand& other) const;
  // Whether the sizes are equal, and the strides wherever they matter.
  bool same_layout(const Operand& other) const;
  // Errs on the side of true.
  bool may_overlap(const Operand& other) const;
  // For a layout that a user gave.
  void check_within_storage() const;

  Operand restrided(IntList new_sizes, IntList new_strides) const;
  Operand permute(IntList order) const;
  Operand transpose(int64_t a, int64_t b) const;
  Operand narrow(int64_t dim, int64_t start, int64_t length, int64_t step = 1) const;
  Operand select(int64_t dim, int64_t index) const;
  Operand unsqueeze(int64_t dim) const;
  Operand expand(IntList new_sizes) const;
  Operand flip(int64_t dim) const;
  // Turns one dim into two, the second of size `inner`.
  Operand split_dim(int64_t dim, int64_t outer, int64_t inner) const;
  // Replaces `dim` by the starts of sliding windows, and appends a dim for the window.
  Operand windows(int64_t dim, int64_t size, int64_t step, int64_t dilation = 1) const;
  std::optional<Operand> view(IntList new_sizes) const;
  // Complex elements as a last dim of two real ones.
  Operand as_real() const;
};

// The strides with which `sizes` and `strides` are read when broadcast to `rank` dims.
Shape broadcast_strides(IntList sizes, IntList strides, int64_t rank);
// The dims from outermost to innermost in memory.
Shape dims_by_stride(IntList strides);
// How many elements of storage a layout spans. Throws on negative numbers and on overflow.
int64_t checked_span(IntList sizes, IntList strides);

}  // namespace trivet
