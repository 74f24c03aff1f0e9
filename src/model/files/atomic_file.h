#pragma once

#include <string>
#include <string_view>

#include "model/files/descriptor.h"

namespace trivet::model {

// Replaces a file's contents all at once, at `commit`, or not at all. What cannot be replaced, such
// as a pipe, is written in place. Failures are FileErrors.
class AtomicFile {
 public:
  // Even a kill leaves no unnamed draft behind, but not every file system has them.
  explicit AtomicFile(std::string path, bool try_unnamed_draft = true);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() { abandon(); }

  int descriptor() const { return file_.get(); }
  void write(std::string_view bytes);
  void commit();
  void abandon();

 private:
  void flush();
  void copy_permissions() const;
  void move_draft() const;

  std::string path_;
  std::string target_;  // `path_` without links
  std::string draft_;   // empty when writing in place
  bool draft_has_name_ = false;
  Descriptor file_;
  std::string pending_;
};

}  // namespace trivet::model
