#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "model/files/descriptor.h"
#include "model/files/file_format.h"
#include "tensor/tensor.h"

namespace trivet::model {

// A file that nobody vouches for. It is mapped, so only what a parser looks at costs memory.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  // Borrows `contents`. Such a file has no external data.
  InputFile(std::string name, std::string_view contents);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& name() const { return name_; }
  std::string_view contents() const { return contents_; }

  // Refuses any other format, then runs `parse` and puts the file's name in front of its errors.
  void parse_as(FileFormat format, FunctionRef<void()> parse) const;

  // A CPU tensor of the bytes in `parts`, joined. Throws, before allocating, unless they fit.
  // A part of `contents()` is read without being paged in; other memory is simply copied.
  Tensor tensor(List<std::string_view> parts, IntList sizes, DType dtype) const;
  // The same for `length` bytes (-1: all the rest) of a file that this one names. That file must
  // lie in this one's folder, or below it.
  Tensor external_tensor(const std::string& location, int64_t offset, int64_t length, IntList sizes,
                         DType dtype) const;

 private:
  void read_stream();
  void copy(std::string_view part, std::byte* destination) const;
  const InputFile& neighbor(const std::string& location) const;

  std::string name_;
  Descriptor descriptor_;
  std::string_view contents_;
  bool is_mapped_ = false;
  std::string streamed_;  // the contents of a pipe
  mutable std::map<std::string, std::unique_ptr<InputFile>> neighbors_;
  mutable int64_t external_bytes_left_ = 0;
};

// The bytes that a tensor takes. Throws if a size is negative or the product overflows.
int64_t checked_byte_count(IntList sizes, DType dtype);

constexpr bool is_character(uint32_t code) {
  return code < 0xd800 || (code > 0xdfff && code < 0x110000);
}
// A name that Python will see. Throws unless it is UTF-8.
std::string checked_text(std::string_view bytes);
// Text from a file, made fit for a message: short, and with odd bytes escaped.
std::string printable(std::string_view text);
inline std::string quote(std::string_view text) { return "'" + printable(text) + "'"; }

}  // namespace trivet::model
