#include "model/files/atomic_file.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <filesystem>
#include <tuple>

#include "model/files/file_error.h"

namespace trivet::model {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOpenFiles = "/proc/self/fd";
constexpr int kWriting = O_WRONLY | O_CLOEXEC;
constexpr mode_t kUsualMode = 0666;

// The file that `path` leads to, which need not exist. Empty if the way goes through a descriptor,
// as from /dev/stdout: whoever holds that descriptor would never see a replacement.
fs::path follow_links(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  path = fs::absolute(path, error);
  for (int count = 0; count < kMostLinks; ++count) {
    const fs::path folder = fs::canonical(path.parent_path(), error);
    if (error) return {};
    const fs::path link = fs::read_symlink(path, error);
    if (error) return folder / path.filename();
    if (folder.string().starts_with("/proc/")) return {};
    path = folder / link;
  }
  return {};
}

// Otherwise it is opened as it is, to be written in place or refused by the system.
bool can_be_replaced(const fs::path& target) {
  if (!target.has_filename()) return false;
  struct stat status{};
  if (stat(target.c_str(), &status) != 0) return errno == ENOENT;
  return S_ISREG(status.st_mode) && access(target.c_str(), W_OK) == 0 &&
         access(target.parent_path().c_str(), W_OK) == 0;
}

std::string draft_name() {
  uint64_t number = getpid();
  std::ignore = getentropy(&number, sizeof(number));
  return fmt::format(".trivet-{:016x}.tmp", number);
}

Descriptor open_unnamed([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  if (access(kOpenFiles, X_OK) == 0) {
    return Descriptor(open(folder.c_str(), O_TMPFILE | kWriting, kUsualMode));
  }
#endif
  return Descriptor();
}

void write_all(const Descriptor& file, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw FileError(path);
    if (count > 0) bytes.remove_prefix(count);
  }
}

}  // namespace

AtomicFile::AtomicFile(std::string path, bool try_unnamed_draft) : path_(std::move(path)) {
  TRIVET_CHECK_VALUE(path_.find('\0') == std::string::npos, "a path cannot hold a null byte");
  const fs::path target = follow_links(path_);
  if (!can_be_replaced(target)) {
    file_ = Descriptor(open(path_.c_str(), O_CREAT | O_TRUNC | kWriting, kUsualMode));
    if (!file_.is_open()) throw FileError(path_);
    return;
  }
  target_ = target;
  draft_ = target.parent_path() / draft_name();
  if (try_unnamed_draft) file_ = open_unnamed(target.parent_path());
  if (!file_.is_open()) {
    file_ = Descriptor(open(draft_.c_str(), O_CREAT | O_EXCL | kWriting, kUsualMode));
    if (!file_.is_open()) throw FileError(path_);
    draft_has_name_ = true;
  }
  copy_permissions();
}

// As far as allowed: only root gives files away, and some file systems have no modes.
void AtomicFile::copy_permissions() const {
  struct stat status{};
  if (stat(target_.c_str(), &status) != 0) return;
  std::ignore = fchown(file_.get(), -1, status.st_gid);
  std::ignore = fchown(file_.get(), status.st_uid, status.st_gid);
  fchmod(file_.get(), status.st_mode & ~S_IFMT);
}

void AtomicFile::write(std::string_view bytes) {
  constexpr size_t kBufferSize = 1 << 16;
  if (pending_.size() + bytes.size() > kBufferSize) flush();
  if (bytes.size() > kBufferSize) {
    write_all(file_, bytes, path_);
  } else {
    pending_ += bytes;
  }
}

void AtomicFile::flush() {
  write_all(file_, pending_, path_);
  pending_.clear();
}

void AtomicFile::commit() {
  flush();
  if (!draft_.empty()) {
    if (fsync(file_.get()) != 0) throw FileError(path_);
    if (!draft_has_name_) {
      const std::string link = fmt::format("{}/{}", kOpenFiles, file_.get());
      if (linkat(AT_FDCWD, link.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
        throw FileError(path_);
      }
      draft_has_name_ = true;
    }
    move_draft();
  }
  abandon();
}

void AtomicFile::move_draft() const {
  if (rename(draft_.c_str(), target_.c_str()) == 0) return;
  // A file mounted into a container, or another's in a sticky folder, can only be written.
  if (errno != EBUSY && errno != EPERM) throw FileError(path_);
  const Descriptor source(open(draft_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source.is_open()) throw FileError(path_);
  const Descriptor target(open(target_.c_str(), O_TRUNC | kWriting));
  if (!target.is_open()) throw FileError(path_);
  char block[1 << 16];
  while (const ssize_t count = read(source.get(), block, sizeof(block))) {
    if (count < 0) throw FileError(path_);
    write_all(target, {block, static_cast<size_t>(count)}, path_);
  }
}

void AtomicFile::abandon() {
  file_ = Descriptor();
  if (std::exchange(draft_has_name_, false)) unlink(draft_.c_str());
}

}  // namespace trivet::model
