#include "devices/gpu/kernel_cache.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace trivet::gpu {
namespace {

using Path = std::filesystem::path;

constexpr size_t kDigestLength = 16;

// FNV-1a, which unlike std::hash is the same in every build.
std::string digest(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:0{}x}", hash, kDigestLength);
}

// Empty if the variable is not set.
Path folder_in(const char* variable, const char* below) {
  const char* folder = std::getenv(variable);
  return folder != nullptr && *folder != '\0' ? Path(folder) / below : Path();
}

Path cache_folder() {
  for (const auto& [variable, below] : {std::pair("TRIVET_CACHE_DIR", "kernels"),
                                        {"XDG_CACHE_HOME", "trivet/kernels"},
                                        {"HOME", ".cache/trivet/kernels"}}) {
    if (Path folder = folder_in(variable, below); !folder.empty()) return folder;
  }
  return {};
}

std::string contents_of(const Path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(contents).str();
}

// Other processes see all of the file or none. A failure only costs them a compilation.
void try_to_write(const Path& path, std::string_view contents) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  std::string temporary = path.string() + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  if (file < 0) return;
  const bool is_whole = write(file, contents.data(), contents.size()) == std::ssize(contents);
  if (close(file) != 0 || !is_whole || std::rename(temporary.c_str(), path.c_str()) != 0) {
    unlink(temporary.c_str());
  }
}

void dump_if_asked(const std::string& body) {
  const Path folder = folder_in("TRIVET_KERNEL_DUMP", "");
  if (folder.empty()) return;
  try_to_write(folder / (digest(body) + ".cu"), std::string(prelude(Dialect::kCuda)) + body);
  try_to_write(folder / (digest(body) + ".cl"), std::string(prelude(Dialect::kOpenCl)) + body);
}

}  // namespace

Kernel& KernelCache::find(const std::string& key, FunctionRef<std::string()> write_body) {
  if (const auto known = kernels_.find(key); known != kernels_.end()) return *known->second;
  return *kernels_.emplace(key, load_or_compile(write_body())).first->second;
}

// A file is the compiler, the source, the binary's digest and the binary. So neither a collision
// of names nor a damaged file reaches the driver.
std::unique_ptr<Kernel> KernelCache::load_or_compile(const std::string& body) {
  dump_if_asked(body);
  const Capabilities& capabilities = driver_.capabilities();
  const std::string source = std::string(prelude(capabilities.dialect)) + body;
  const std::string header = capabilities.compiler + '\n' + source + '\0';
  const Path folder = cache_folder();
  const Path path = folder / digest(header);

  const std::string stored = folder.empty() ? "" : contents_of(path);
  if (stored.size() > header.size() + kDigestLength && stored.starts_with(header)) {
    const std::string binary = stored.substr(header.size() + kDigestLength);
    if (stored.compare(header.size(), kDigestLength, digest(binary)) == 0) {
      if (std::unique_ptr<Kernel> kernel = driver_.load(binary)) return kernel;
    }
  }
  std::string binary;
  std::unique_ptr<Kernel> kernel = driver_.compile(source, binary);
  if (!folder.empty() && !binary.empty()) try_to_write(path, header + digest(binary) + binary);
  return kernel;
}

}  // namespace trivet::gpu
