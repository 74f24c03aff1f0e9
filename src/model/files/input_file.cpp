#include "model/files/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>

#include "kernel/host.h"
#include "model/files/file_error.h"

namespace trivet::model {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::canonical(path, error);
  if (error) throw FileError(path, error.value());
  return result;
}

}  // namespace

InputFile::InputFile(const std::string& path)
    : name_(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status{};
  if (!descriptor_.is_open() || fstat(descriptor_.get(), &status) != 0) throw FileError(path);
  void* mapping = S_ISREG(status.st_mode) && status.st_size > 0
                      ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor_.get(), 0)
                      : MAP_FAILED;
  is_mapped_ = mapping != MAP_FAILED;
  if (is_mapped_) {
    contents_ = {static_cast<const char*>(mapping), static_cast<size_t>(status.st_size)};
  } else {
    read_stream();
  }
}

InputFile::InputFile(std::string name, std::string_view contents)
    : name_(std::move(name)), contents_(contents) {}

InputFile::~InputFile() {
  if (is_mapped_) munmap(const_cast<char*>(contents_.data()), contents_.size());
}

void InputFile::read_stream() {
  char block[1 << 16];
  // A stream in no known format may be endless, as /dev/zero is.
  while (streamed_.size() < sizeof(block) || identify(streamed_).format != FileFormat::kOther) {
    const ssize_t count = read(descriptor_.get(), block, sizeof(block));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw FileError(name_);
    if (count > 0) streamed_.append(block, count);
  }
  contents_ = streamed_;
}

void InputFile::parse_as(FileFormat format, FunctionRef<void()> parse) const {
  const FileIdentity found = identify(contents_);
  TRIVET_CHECK(found.format == format, "{} is not {}: it is {}", name_, describe(format),
               found.description);
  while_reading([&] { return name_; }, parse);
}

void InputFile::copy(std::string_view part, std::byte* destination) const {
  uint64_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(contents_.data());
  if (!is_mapped_ || offset >= contents_.size()) {
    if (!part.empty()) std::memcpy(destination, part.data(), part.size());
    return;
  }
  for (size_t left = part.size(); left > 0;) {
    const ssize_t count = pread(descriptor_.get(), destination, left, offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw FileError(name_);
    TRIVET_CHECK(count > 0, "the file was cut short while it was being read");
    destination += count;
    offset += count;
    left -= count;
  }
}

Tensor InputFile::tensor(List<std::string_view> parts, IntList sizes, DType dtype) const {
  const int64_t needed = checked_byte_count(sizes, dtype);
  int64_t stored = 0;
  for (const std::string_view part : parts) stored += std::ssize(part);
  TRIVET_CHECK(stored == needed, "a {} tensor of sizes {} takes {} bytes, but {} are stored", dtype,
               sizes, needed, stored);
  Tensor result = Tensor::empty(sizes, dtype, kCpu);
  if (needed == 0) return result;
  const Exposure memory(result.storage());
  std::byte* next = memory.data();
  for (const std::string_view part : parts) {
    copy(part, next);
    next += part.size();
  }
  if (dtype == DType::kBool) {  // kernels count on 0 and 1
    std::transform(memory.data(), next, memory.data(),
                   [](std::byte value) { return std::byte{value != std::byte{0}}; });
  }
  return result;
}

const InputFile& InputFile::neighbor(const std::string& location) const {
  TRIVET_CHECK(descriptor_.is_open(),
               "its weights are in the file {}, so it must be loaded by its path", quote(location));
  const fs::path folder = fs::absolute(name_).parent_path();
  const fs::path relative = fs::path(location).lexically_normal();
  const auto check_inside = [&](bool is_inside) {
    TRIVET_CHECK(is_inside, "external data must lie in the model's folder, got {}",
                 quote(location));
  };
  check_inside(!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
               location.find('\0') == std::string::npos);
  // Download caches link both files into one folder elsewhere.
  const fs::path path = resolved(folder / relative);
  check_inside(lies_in(path, resolved(folder)) || lies_in(path, resolved(name_).parent_path()));
  TRIVET_CHECK(fs::is_regular_file(path), "the external data {} is not a file", quote(location));

  std::unique_ptr<InputFile>& file = neighbors_[path];
  if (!file) {
    file = std::make_unique<InputFile>(path);
    // Tensors may share bytes, but not so often that a small file fills the memory.
    constexpr int64_t kMostSharing = 4;
    external_bytes_left_ += kMostSharing * std::ssize(file->contents_);
  }
  return *file;
}

Tensor InputFile::external_tensor(const std::string& location, int64_t offset, int64_t length,
                                  IntList sizes, DType dtype) const {
  const InputFile& file = neighbor(location);
  const int64_t size = std::ssize(file.contents_);
  TRIVET_CHECK(offset >= 0 && offset <= size && length >= -1 && length <= size - offset,
               "the external data {} is cut short: it has {} bytes, and a tensor takes {} from {}",
               quote(location), size, length, offset);
  const std::string_view part = file.contents_.substr(offset, length);
  external_bytes_left_ -= std::ssize(part);
  TRIVET_CHECK(external_bytes_left_ >= 0, "its tensors claim far more bytes than {} has",
               quote(location));
  return file.tensor({part}, sizes, dtype);
}

int64_t checked_byte_count(IntList sizes, DType dtype) {
  constexpr size_t kMostDims = 64;
  TRIVET_CHECK(sizes.size() <= kMostDims, "a stored tensor has at most {} dims, got {}", kMostDims,
               sizes.size());
  // Strides are products too, so a zero does not excuse the other sizes.
  int64_t bytes = size_of(dtype);
  for (const int64_t size : sizes) {
    TRIVET_CHECK(size >= 0 && !__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes),
                 "no tensor has the sizes {}", sizes);
  }
  return product(sizes) * size_of(dtype);
}

std::string checked_text(std::string_view bytes) {
  constexpr uint32_t kLowest[] = {0, 0, 0x80, 0x800, 0x10000};  // for each length
  for (size_t next = 0; next < bytes.size();) {
    const auto first = static_cast<uint8_t>(bytes[next++]);
    const int length = std::countl_one(first);
    if (length == 0) continue;
    bool is_valid = length >= 2 && length <= 4 && next + length - 1 <= bytes.size();
    uint32_t code = first & (0x7f >> length);
    for (int i = 1; is_valid && i < length; ++i, ++next) {
      is_valid = (bytes[next] & 0xc0) == 0x80;
      code = code << 6 | (bytes[next] & 0x3f);
    }
    TRIVET_CHECK(is_valid && code >= kLowest[length] && is_character(code),
                 "the file is damaged: the name {} is not UTF-8", quote(bytes));
  }
  return std::string(bytes);
}

std::string printable(std::string_view text) {
  constexpr size_t kLongest = 120;
  std::string result;
  for (const char c : text.substr(0, kLongest)) {
    result += c >= ' ' && c <= '~' ? std::string(1, c)
                                   : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return result + (text.size() > kLongest ? "..." : "");
}

}  // namespace trivet::model
