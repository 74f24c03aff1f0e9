#pragma once

// What a traced call becomes in a model, which has no devices, no strides and no writes.

#include "model/model.h"

namespace trivet::model {

// The same computation without a device, a demand on strides, or memory left unwritten.
Node portable(const Model& model, Node node);
// Whether an in-place op changes how the tensor sees its elements, and leaves those alone.
bool changes_layout(const Op& op);
// The op without its `_`; null if there is none.
const Op* out_of_place(const Op& op);
// Emits the nodes that give the first argument of an in-place node its new value.
ValueId written_value(Node node);

}  // namespace trivet::model
