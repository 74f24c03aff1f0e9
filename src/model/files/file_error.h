#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "base/error.h"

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

}  // namespace trivet::model
