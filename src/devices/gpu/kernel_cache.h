#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "base/function_ref.h"
#include "devices/gpu/driver.h"

namespace trivet::gpu {

// One device's kernels: in memory by a short key, and on disk by their source and compiler.
class KernelCache {
 public:
  explicit KernelCache(Driver& driver) : driver_(driver) {}

  // The key must decide the body, which is written only if the key is new.
  Kernel& find(const std::string& key, FunctionRef<std::string()> write_body);
  void clear() noexcept { kernels_.clear(); }

 private:
  std::unique_ptr<Kernel> load_or_compile(const std::string& body);

  Driver& driver_;
  std::unordered_map<std::string, std::unique_ptr<Kernel>> kernels_;
};

}  // namespace trivet::gpu
