#pragma once

// Compiled kernels on disk, in a folder that any number of processes may share. Nothing here
// throws for a file: a failure only costs a compilation.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace trivet::gpu {

class KernelFolder {
 public:
  // Beyond this the least recently used files are removed. A process checks it at its first write,
  // and whenever it has added another sixteenth.
  static constexpr int64_t kMostBytes = 512 << 20;

  // The one that the environment names, if it names any.
  KernelFolder();

  // `identity` is all that the binary depends on. Empty if there is no sound file for it.
  std::string read(std::string_view identity) const;
  void write(std::string_view identity, std::string_view binary);

 private:
  void trim() const;

  std::filesystem::path folder_;
  int64_t bytes_until_trim_ = 0;
};

// Saves a kernel's source in both dialects, if TRIVET_KERNEL_DUMP names a folder.
void dump_if_asked(const std::string& body);

}  // namespace trivet::gpu
