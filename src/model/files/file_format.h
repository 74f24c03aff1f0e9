#pragma once

// What a file is, by its first bytes. Suffixes lie: `.ckpt` alone is used by four frameworks.

#include <cstdint>
#include <string_view>

namespace trivet::model {

enum class FileFormat : uint8_t { kCheckpoint, kMindIr, kOnnx, kPyTorch, kSafetensors, kOther };

struct FileIdentity {
  FileFormat format;
  const char* description;  // fits "it is ..."
};

FileIdentity identify(std::string_view contents);
const char* describe(FileFormat format);

}  // namespace trivet::model
