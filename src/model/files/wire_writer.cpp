#include "model/files/wire_writer.h"

#include <memory>
#include <protozero/pbf_writer.hpp>

#include "kernel/host.h"
#include "model/files/atomic_file.h"

namespace trivet::model {

WireWriter& WireWriter::integer(uint32_t field, int64_t value) {
  protozero::pbf_writer(encoded_).add_int64(field, value);
  return *this;
}

WireWriter& WireWriter::integers(uint32_t field, IntList values) {
  for (const int64_t value : values) integer(field, value);
  return *this;
}

WireWriter& WireWriter::float32(uint32_t field, float value) {
  protozero::pbf_writer(encoded_).add_float(field, value);
  return *this;
}

WireWriter& WireWriter::float64(uint32_t field, double value) {
  protozero::pbf_writer(encoded_).add_double(field, value);
  return *this;
}

void WireWriter::start_bytes(uint32_t field, int64_t length) {
  constexpr auto kType = static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&encoded_, field << 3 | kType);
  protozero::add_varint_to_buffer(&encoded_, length);
}

WireWriter& WireWriter::bytes(uint32_t field, std::string_view value) {
  start_bytes(field, std::ssize(value));
  encoded_ += value;
  return *this;
}

WireWriter& WireWriter::elements(uint32_t field, const Tensor& tensor) {
  start_bytes(field, byte_count(tensor));
  insertions_.push_back({encoded_.size(), tensor});
  element_bytes_ += byte_count(tensor);
  return *this;
}

WireWriter& WireWriter::message(uint32_t field, const WireWriter& inner) {
  start_bytes(field, inner.size());
  for (const auto& [position, tensor] : inner.insertions_) {
    insertions_.push_back({encoded_.size() + position, tensor});
  }
  encoded_ += inner.encoded_;
  element_bytes_ += inner.element_bytes_;
  return *this;
}

void WireWriter::write_to(ByteSink sink) const {
  const std::string_view encoded = encoded_;
  size_t done = 0;
  for (const auto& [position, tensor] : insertions_) {
    sink(encoded.substr(done, position - done));
    write_tensor(tensor, sink);
    done = position;
  }
  sink(encoded.substr(done));
}

std::string WireWriter::to_string() const {
  std::string result;
  result.reserve(size());
  write_to([&](std::string_view bytes) { result += bytes; });
  return result;
}

void WireWriter::save(const std::string& path) const {
  AtomicFile file(path);
  write_to([&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

void write_tensor(const Tensor& tensor, ByteSink sink) {
  const auto size = static_cast<size_t>(byte_count(tensor));
  if (size == 0) return;
  if (tensor.device().is_cpu() && tensor.is_contiguous()) {
    const Exposure memory(tensor.storage());
    const std::byte* first = memory.data() + tensor.offset() * size_of(tensor.dtype());
    return sink({reinterpret_cast<const char*>(first), size});
  }
  const auto copy = std::make_unique_for_overwrite<char[]>(size);
  read_elements(tensor.operand(), copy.get());
  sink({copy.get(), size});
}

}  // namespace trivet::model
