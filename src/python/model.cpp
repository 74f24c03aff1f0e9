// The portable model and its runner. A model never changes: its `with_` methods make others.

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "model/lowering.h"
#include "model/runner.h"
#include "python/module.h"
#include "python/tensor_object.h"
#include "python/values.h"

namespace trivet::python {
namespace {

using model::Model;
using model::Runner;
using Names = std::vector<std::string>;

// A dynamic size is its name, or None.
nb::tuple describe(const std::string& name, const model::ValueType& type, const Names& dim_names) {
  nb::list sizes;
  for (size_t dim = 0; dim < type.sizes.size(); ++dim) {
    if (type.sizes[dim] != model::kDynamic) {
      sizes.append(type.sizes[dim]);
    } else {
      sizes.append(dim < dim_names.size() ? nb::cast(dim_names[dim]) : nb::none());
    }
  }
  return nb::make_tuple(name, to_python(type.dtype), nb::tuple(sizes));
}

nb::list inputs_of(const Model& model) {
  nb::list inputs;
  for (const model::Input& input : model.inputs) {
    inputs.append(describe(input.name, model.type(input.value), input.dim_names));
  }
  return inputs;
}

nb::list outputs_of(const Model& model) {
  nb::list outputs;
  for (const auto& [name, value] : model.outputs) {
    outputs.append(describe(name, model.type(value), {}));
  }
  return outputs;
}

nb::list weights_of(const Model& model) {
  constexpr std::array kKinds{"parameter", "buffer", "constant"};
  nb::list weights;
  for (const auto& [name, value, tensor, kind] : model.weights) {
    weights.append(nb::make_tuple(name, wrap(tensor), kKinds[static_cast<size_t>(kind)]));
  }
  return weights;
}

nb::list op_names_of(const Model& model) {
  nb::list names;
  for (const model::Node& node : model.nodes) names.append(node.op->name);
  return names;
}

Model with_output_names(Model model, const Names& names) {
  for (size_t i = 0; i < model.outputs.size(); ++i) model.outputs[i].name = names.at(i);
  return model;
}

Model with_metadata(Model model, std::map<std::string, std::string> metadata) {
  model.metadata = std::move(metadata);
  return model;
}

Model with_weights(Model model, const nb::tuple& weights) {
  replace_weights(model, tensors_of(weights, "the weights"));
  return model;
}

Model with_static_dims(Model model, const Names& names) {
  for (const std::string& name : names) make_static(model, name);
  return model;
}

// What a writer would be given if it knew only these ops.
Model in_terms_of(Model model, const Names& ops) {
  std::vector<model::Node> nodes;
  lower(model, "this set of ops", [&](const model::Node& node) {
    const bool is_known = std::ranges::count(ops, node.name()) > 0;
    if (is_known) nodes.push_back(node);
    return is_known;
  });
  model.nodes = std::move(nodes);
  model.updates.clear();
  return model;
}

nb::object run(const Runner& runner, const nb::tuple& inputs, const nb::tuple& weights,
               bool checks) {
  const std::vector<Tensor> tensors = tensors_of(inputs, "the model's inputs");
  const std::vector<Tensor> stand_ins = tensors_of(weights, "the model's weights");
  if (checks) runner.check(tensors, stand_ins);
  return wrap_all(runner.run(tensors, stand_ins), result_class({inputs.ptr(), weights.ptr()}));
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_prop_ro("inputs", inputs_of)
      .def_prop_ro("outputs", outputs_of)
      .def_prop_ro("weights", weights_of)
      .def_prop_ro("op_names", op_names_of)
      .def_ro("metadata", &Model::metadata)
      .def("with_output_names", with_output_names)
      .def("with_metadata", with_metadata)
      .def("with_weights", with_weights)
      .def("with_static_dims", with_static_dims)
      .def("in_terms_of", in_terms_of)
      .def("__str__", [](const Model& model) { return to_string(model); });
  nb::class_<Runner>(module, "Runner").def(nb::init<Model>()).def("run", run);
}

}  // namespace trivet::python
