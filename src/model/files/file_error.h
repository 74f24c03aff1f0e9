#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "base/error.h"
#include "base/function_ref.h"

namespace trivet::model {

// The system refused something. Python raises it as the OSError for `code`.
class FileError : public Error {
 public:
  explicit FileError(const std::string& path, int code = errno)
      : Error(ErrorKind::kRuntime, path + ": " + std::generic_category().message(code)),
        path_(path),
        code_(code) {}

  const std::string& path() const { return path_; }
  int code() const { return code_; }

 private:
  std::string path_;
  int code_;
};

// Returns what `read` does, and puts `subject` in front of its errors. A FileError passes as it is,
// so that it stays an OSError.
template <class Read>
auto while_reading(FunctionRef<std::string()> subject, const Read& read) {
  try {
    return read();
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    throw Error(error.kind(), subject() + ": " + error.what());
  }
}

}  // namespace trivet::model
