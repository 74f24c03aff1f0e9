#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "tensor/tensor.h"

namespace trivet::model {

using ByteSink = FunctionRef<void(std::string_view)>;

// Builds one protobuf message. Tensors are only referred to until `write_to`, so a model is never
// held twice in memory. Each call adds one field, and calls can be chained.
class WireWriter {
 public:
  WireWriter& integer(uint32_t field, int64_t value);
  WireWriter& integers(uint32_t field, IntList values);  // not packed
  WireWriter& float32(uint32_t field, float value);
  WireWriter& float64(uint32_t field, double value);
  WireWriter& bytes(uint32_t field, std::string_view value);
  // A bytes field of the tensor's elements in row-major order, from any device and any strides.
  WireWriter& elements(uint32_t field, const Tensor& tensor);
  WireWriter& message(uint32_t field, const WireWriter& inner);

  int64_t size() const { return std::ssize(encoded_) + element_bytes_; }
  void write_to(ByteSink sink) const;
  std::string to_string() const;
  // Atomically.
  void save(const std::string& path) const;

 private:
  struct Insertion {
    size_t position;  // in `encoded_`
    Tensor tensor;
  };

  void start_bytes(uint32_t field, int64_t length);

  std::string encoded_;
  std::vector<Insertion> insertions_;
  int64_t element_bytes_ = 0;
};

inline int64_t byte_count(const Tensor& tensor) { return tensor.numel() * size_of(tensor.dtype()); }
// Passes on a tensor's elements in row-major order, all in one piece.
void write_tensor(const Tensor& tensor, ByteSink sink);

}  // namespace trivet::model
