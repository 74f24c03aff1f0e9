#pragma once

// ONNX files, in both directions. docs/onnx.md lists the operators.

#include <map>
#include <string>

#include "model/files/input_file.h"
#include "model/files/wire_writer.h"
#include "model/model.h"

namespace trivet::model {

Model read_onnx(const InputFile& file);

struct OnnxOptions {
  static constexpr int64_t kOldestOpset = 11;
  static constexpr int64_t kNewestOpset = 26;

  int64_t opset = 20;
  // Without their elements, parameters and buffers are inputs like any other.
  bool stores_weights = true;
  bool lists_weights_as_inputs = false;
  // By output and dim. A dynamic dim that is not named here gets a name of its own.
  std::map<std::string, std::map<int64_t, std::string>> output_dim_names;
};

// Atomically. The weights go in a second file, PATH.data, if asked or if protobuf cannot hold them.
void save_onnx(Model model, const std::string& path, const OnnxOptions& options = {},
               bool external_data = false);
// Throws for a model that needs a second file.
WireWriter encode_onnx(Model model, const OnnxOptions& options = {});

}  // namespace trivet::model
