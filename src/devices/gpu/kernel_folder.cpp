// A file is named by the digest of an identity. It holds that identity, the binary's digest and the
// binary, so neither a collision of names nor a damaged file reaches the driver. Its time of
// modification is that of its last use.

#include "devices/gpu/kernel_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <tuple>
#include <vector>

#include "devices/gpu/dialect.h"

namespace trivet::gpu {
namespace {

using Path = std::filesystem::path;

constexpr size_t kDigestLength = 16;
constexpr std::string_view kDraftSuffix = ".XXXXXX";

// FNV-1a, which unlike std::hash is the same in every build.
std::string digest(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:0{}x}", hash, kDigestLength);
}

// A kernel's file, or the draft of one, which a killed process leaves behind.
bool is_ours(std::string_view name) {
  if (name.size() == kDigestLength + kDraftSuffix.size() && name[kDigestLength] == '.') {
    name.remove_suffix(kDraftSuffix.size());
  }
  return name.size() == kDigestLength && name.find_first_not_of("0123456789abcdef") == name.npos;
}

// Empty if the variable is not set.
Path folder_in(const char* variable, const char* below) {
  const char* folder = std::getenv(variable);
  return folder != nullptr && *folder != '\0' ? Path(folder) / below : Path();
}

std::string contents_of(const Path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(contents).str();
}

// Other processes see all of the file or none.
void try_to_write(const Path& path, std::string_view contents) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  std::string draft = path.string().append(kDraftSuffix);
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return;
  const bool is_whole = write(file, contents.data(), contents.size()) == std::ssize(contents);
  if (close(file) != 0 || !is_whole || std::rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
  }
}

}  // namespace

KernelFolder::KernelFolder() {
  for (const auto& [variable, below] : {std::pair("TRIVET_CACHE_DIR", "kernels"),
                                        {"XDG_CACHE_HOME", "trivet/kernels"},
                                        {"HOME", ".cache/trivet/kernels"}}) {
    if (folder_.empty()) folder_ = folder_in(variable, below);
  }
}

std::string KernelFolder::read(std::string_view identity) const {
  if (folder_.empty()) return {};
  const Path path = folder_ / digest(identity);
  const std::string stored = contents_of(path);
  if (stored.size() <= identity.size() + kDigestLength || !stored.starts_with(identity)) return {};
  std::string binary = stored.substr(identity.size() + kDigestLength);
  if (stored.compare(identity.size(), kDigestLength, digest(binary)) != 0) return {};
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return binary;
}

void KernelFolder::write(std::string_view identity, std::string_view binary) {
  if (folder_.empty()) return;
  const std::string contents = fmt::format("{}{}{}", identity, digest(binary), binary);
  try_to_write(folder_ / digest(identity), contents);
  bytes_until_trim_ -= std::ssize(contents);
  if (bytes_until_trim_ >= 0) return;
  bytes_until_trim_ = kMostBytes / 16;
  trim();
}

// It needs no lock. A process that has opened a file can still read it, and two that trim at once
// choose the same files.
void KernelFolder::trim() const {
  std::vector<std::tuple<time_t, std::string, int64_t>> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end; !error && entry != end;
       entry.increment(error)) {
    struct stat status{};
    if (is_ours(entry->path().filename().native()) && lstat(entry->path().c_str(), &status) == 0) {
      files.emplace_back(status.st_mtime, entry->path(), status.st_size);
    }
  }
  std::ranges::sort(files, std::greater());
  int64_t total = 0;
  for (const auto& [last_use, path, bytes] : files) {
    total += bytes;
    if (total > kMostBytes) unlink(path.c_str());
  }
}

void dump_if_asked(const std::string& body) {
  const Path folder = folder_in("TRIVET_KERNEL_DUMP", "");
  if (folder.empty()) return;
  try_to_write(folder / (digest(body) + ".cu"), std::string(prelude(Dialect::kCuda)) + body);
  try_to_write(folder / (digest(body) + ".cl"), std::string(prelude(Dialect::kOpenCl)) + body);
}

}  // namespace trivet::gpu
