#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "base/function_ref.h"
#include "devices/gpu/driver.h"

namespace trivet::gpu {

class KernelFolder;

// One device's kernels: in memory by a short key, and on disk by their source and compiler.
class KernelCache {
 public:
  // A model needs a few hundred, but graph mode can fuse new programs without end.
  static constexpr size_t kMostKernels = 2048;

  explicit KernelCache(Driver& driver);
  KernelCache(const KernelCache&) = delete;
  KernelCache& operator=(const KernelCache&) = delete;
  ~KernelCache();

  // The key must decide the body, which is written only if the key is new. The kernel is valid
  // until the next call.
  Kernel& find(const std::string& key, FunctionRef<std::string()> write_body);
  void clear() noexcept { kernels_.clear(); }

 private:
  struct Entry {
    std::unique_ptr<Kernel> kernel;
    int64_t last_use;
  };

  std::unique_ptr<Kernel> load_or_compile(const std::string& body);
  void unload_older_half();

  Driver& driver_;
  std::unique_ptr<KernelFolder> folder_;
  std::unordered_map<std::string, Entry> kernels_;
  int64_t clock_ = 0;
};

}  // namespace trivet::gpu
