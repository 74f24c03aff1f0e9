#pragma once

#include <cstdint>
#include <optional>

#include "base/element.h"
#include "devices/cpu/convert.h"
#include "devices/cpu/scratch.h"
#include "tensor/operand.h"

namespace trivet::cpu {

// Shows blocks of an operand as dense arrays of T: in place if they are that already, and
// otherwise through a buffer. A block is `width` lines along the last dim, which are
// `line_stride` apart in memory and interleaved in the array. Offsets count elements.
template <class T>
class Staging {
 public:
  explicit Staging(const Operand& operand, int64_t width = 1, int64_t line_stride = 0)
      : data_(operand.data()),
        dtype_(operand.dtype),
        size_(operand.sizes.back()),
        stride_(operand.strides.back()),
        line_stride_(line_stride) {
    if (width > 1 || stride_ != 1 || dtype_ != kComputeDTypeOf<T>) buffer_.emplace(width * size_);
  }

  const T* read(int64_t offset, int64_t width = 1) const {
    if (buffer_) load_block(block(offset, width), buffer_->data());
    return target(offset);
  }
  // Where to put the values that `write` then sends to the operand.
  T* target(int64_t offset) const {
    return buffer_ ? buffer_->data() : reinterpret_cast<T*>(data_) + offset;
  }
  void write(int64_t offset, int64_t width = 1) const {
    if (buffer_) store_block(buffer_->data(), block(offset, width));
  }

 private:
  Block block(int64_t offset, int64_t width) const {
    std::byte* start = data_ + offset * size_of(dtype_);
    if (width == 1) return Block::row(start, dtype_, size_, stride_);
    return {start, dtype_, size_, width, stride_, line_stride_};
  }

  std::byte* data_;
  DType dtype_;
  int64_t size_;
  int64_t stride_;
  int64_t line_stride_;
  std::optional<Scratch<T>> buffer_;
};

}  // namespace trivet::cpu
