#include "devices/gpu/kernel_cache.h"

#include <algorithm>
#include <vector>

#include "devices/gpu/kernel_folder.h"

namespace trivet::gpu {

KernelCache::KernelCache(Driver& driver)
    : driver_(driver), folder_(std::make_unique<KernelFolder>()) {}

KernelCache::~KernelCache() = default;

Kernel& KernelCache::find(const std::string& key, FunctionRef<std::string()> write_body) {
  auto found = kernels_.find(key);
  if (found == kernels_.end()) {
    if (kernels_.size() >= kMostKernels) unload_older_half();
    found = kernels_.emplace(key, Entry{load_or_compile(write_body())}).first;
  }
  found->second.last_use = ++clock_;
  return *found->second.kernel;
}

std::unique_ptr<Kernel> KernelCache::load_or_compile(const std::string& body) {
  dump_if_asked(body);
  const Capabilities& capabilities = driver_.capabilities();
  const std::string source = std::string(prelude(capabilities.dialect)) + body;
  const std::string identity = capabilities.compiler + '\n' + source + '\0';
  if (const std::string stored = folder_->read(identity); !stored.empty()) {
    if (std::unique_ptr<Kernel> kernel = driver_.load(stored)) return kernel;
  }
  std::string binary;
  std::unique_ptr<Kernel> kernel = driver_.compile(source, binary);
  if (!binary.empty()) folder_->write(identity, binary);
  return kernel;
}

// Many at once, since a driver may have to drain its queue for that.
void KernelCache::unload_older_half() {
  std::vector<int64_t> uses;
  uses.reserve(kernels_.size());
  for (const auto& [key, entry] : kernels_) uses.push_back(entry.last_use);
  const auto middle = uses.begin() + std::ssize(uses) / 2;
  std::ranges::nth_element(uses, middle);
  std::erase_if(kernels_, [&](const auto& known) { return known.second.last_use < *middle; });
}

}  // namespace trivet::gpu
