#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "crash/writer.h"

namespace trivet::crash {

// Where an address of this process's code comes from. It is read from /proc and from the library's
// file, since `dladdr` takes a lock and knows no function that is not exported.
class CodeLocation {
 public:
  explicit CodeLocation(uintptr_t address);

  // Empty for memory that is not a file's.
  std::string_view path() const { return path_.data(); }
  // Such as "libm.so.6+0x2f1a0 exp": the number is what `addr2line -e` takes.
  void print(Writer& out) const;

 private:
  uintptr_t address_;
  uint64_t offset_in_file_ = 0;
  std::array<char, 1024> path_{};
};

}  // namespace trivet::crash
