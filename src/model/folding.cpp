#include "model/folding.h"

#include <algorithm>

#include "kernel/host.h"
#include "model/calls.h"
#include "model/probes.h"
#include "ops/copy.h"

namespace trivet::model {

Tensor Folder::elements(ValueId value) const {
  return probes_.depends_on_weights(value) ? Tensor() : probes_.constant(value);
}

void Folder::fix_argument(Node& node, size_t index) const {
  Argument& argument = node.arguments[index];
  if (auto* items = std::get_if<std::vector<Int>>(&argument)) {
    Shape fixed;
    for (Int& item : *items) {
      const auto* value = std::get_if<ValueId>(&item);
      if (const Tensor known = value != nullptr ? elements(*value) : Tensor(); known.defined()) {
        item = read_scalar(known.operand()).to_int();
      }
      if (const auto* integer = std::get_if<int64_t>(&item)) fixed.push_back(*integer);
    }
    if (fixed.size() == items->size()) argument = Boxed(fixed);
  } else if (const auto* value = std::get_if<ValueId>(&argument)) {
    const Tensor known = elements(*value);
    if (!known.defined()) return;
    const Parameter& parameter = node.op->parameters[index];
    // As a constant, a number would no longer promote weakly.
    const bool is_weak =
        parameter.type == BoxType::kTensorOrScalar && model_.type(*value).is_number;
    if (is_weak || is_read_on_host(model_, node, index)) {
      argument = read_argument(node, parameter, known);
    }
  }
}

void Folder::fold(Node& node) {
  const Unobserved unobserved;
  for (size_t i = 0; i < node.arguments.size(); ++i) fix_argument(node, i);
  node.replace_operands([&](ValueId value) { return folded(value); });
}

ValueId Folder::folded(ValueId value) {
  if (model_.find_weight(value) != nullptr) return value;
  if (const auto found = constants_.find(value); found != constants_.end()) return found->second;
  const Tensor known = elements(value);
  if (!known.defined()) return value;
  const Unobserved unobserved;
  return constants_[value] = model_.add_constant(clone(known, MemoryFormat::kContiguous));
}

}  // namespace trivet::model
