#pragma once

// Walks a model for a writer of files, in the outermost ops that the writer knows.

#include "base/function_ref.h"
#include "model/model.h"

namespace trivet::model {

// Offers `write` each node in order, with every default filled in and every value typed.
// If it returns false or throws NotFixed, and it must then have written nothing, it is offered the
// ops of that op's composite instead. A node that has none is an error that names the op, its
// location and `format`.
//
// Composites add values and constants to `model`, so write the weights and the outputs last, and
// keep no reference into it between nodes. Sizes inside a composite stay dynamic.
void lower(Model& model, std::string_view format, FunctionRef<bool(const Node&)> write);

}  // namespace trivet::model
