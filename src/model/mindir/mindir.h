#pragma once

// MindSpore's portable model. Files of every release since 1.1 are read; the form of 2.4 and later
// is written. docs/files.md lists the operators.

#include "model/files/input_file.h"
#include "model/files/wire_writer.h"
#include "model/model.h"

namespace trivet::model {

Model read_mindir(const InputFile& file);

// MindSpore keeps more than this out of a file, and cannot read one of twice the size.
inline constexpr int64_t kMostMindIrWeightBytes = int64_t{1} << 30;

// Atomically. Larger weights go in the folder PATH_variables or, as MindSpore names it for
// NAME_graph.mindir, NAME_variables.
void save_mindir(Model model, const std::string& path,
                 int64_t most_weight_bytes = kMostMindIrWeightBytes);
// With all its weights.
WireWriter encode_mindir(Model model);

}  // namespace trivet::model
