#pragma once

#include "model/model.h"

namespace trivet::model {

class Probes;

// Replaces the operands that are the same in every run by fixed arguments or by constants.
// What comes from a named weight stays, since a user may load other weights.
class Folder {
 public:
  Folder(Model& model, Probes& probes) : model_(model), probes_(probes) {}

  void fold(Node& node);
  ValueId folded(ValueId value);

 private:
  Tensor elements(ValueId value) const;
  void fix_argument(Node& node, size_t index) const;

  Model& model_;
  Probes& probes_;
  std::map<ValueId, ValueId> constants_;
};

}  // namespace trivet::model
