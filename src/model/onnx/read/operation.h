#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/model.h"
#include "model/onnx/messages.h"

namespace trivet::model::onnx {

// What a name in a graph stands for: one tensor, or a sequence of them whose length is fixed.
struct Binding {
  std::vector<ValueId> values;
  bool is_sequence = false;
};

// A node whose inputs have been looked up. Asking for what it lacks is an error.
class Operation {
 public:
  // An input that is left out is null.
  Operation(const NodeMessage& node, std::vector<const Binding*> inputs, int64_t opset,
            const InputFile& file)
      : node_(node), inputs_(std::move(inputs)), opset_(opset), file_(file) {}

  std::string_view type() const { return node_.type; }
  int64_t opset() const { return opset_; }

  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }
  ValueId input(size_t index = 0) const;
  Argument input_or_none(size_t index) const;
  std::vector<ValueId> inputs() const;  // at least one
  const std::vector<ValueId>& sequence(size_t index) const;

  int64_t output_count() const { return std::ssize(node_.outputs); }
  bool has_output(size_t index) const {
    return index < node_.outputs.size() && !node_.outputs[index].empty();
  }

  // The rest read attributes.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const {
    return integer(name, fallback ? 1 : 0) != 0;
  }
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  Shape integers(std::string_view name) const;
  // There must be `count` of them.
  Shape integers(std::string_view name, int64_t count, int64_t fallback) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string_view> texts(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  std::string_view graph(std::string_view name) const;

 private:
  const Binding& binding(size_t index) const;
  std::string_view attribute(std::string_view name) const;

  const NodeMessage& node_;
  std::vector<const Binding*> inputs_;
  int64_t opset_;
  const InputFile& file_;
};

}  // namespace trivet::model::onnx
