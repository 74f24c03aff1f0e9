#pragma once

// MindSpore's `.ckpt`: a flat list of named tensors and strings.

#include <string>
#include <variant>
#include <vector>

#include "model/files/input_file.h"

namespace trivet::model {

struct CheckpointEntry {
  std::string name;
  std::variant<Tensor, std::u32string> value;
};

enum class Checksum : uint8_t { kAbsent, kRight, kWrong };

struct Checkpoint {
  std::vector<CheckpointEntry> entries;
  Checksum checksum = Checksum::kAbsent;
};

// Entries that are not `wanted` cost no memory. On `kMeta`, no tensor does.
Checkpoint read_checkpoint(const InputFile& file, FunctionRef<bool(std::string_view)> wanted,
                           DeviceId device = kCpu);

struct CheckpointOptions {
  bool checksum = false;
  // A larger tensor becomes several records, since protobuf's libraries stop at 2 GiB.
  int64_t slice_bytes = int64_t{512} << 20;
};

// Atomically.
void write_checkpoint(List<CheckpointEntry> entries, const std::string& path,
                      CheckpointOptions options = {});

}  // namespace trivet::model
