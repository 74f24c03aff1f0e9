#include "python/custom_function.h"

#include <algorithm>

#include "autograd/engine_ops.h"
#include "autograd/variable.h"
#include "python/module.h"
#include "python/node_object.h"
#include "python/numbers.h"
#include "python/tensor_object.h"
#include "tensor/modes.h"

namespace trivet::python {
namespace {

FunctionNode& function_of(nb::handle context) {
  auto* node = dynamic_cast<FunctionNode*>(node_of(context).get());
  TRIVET_CHECK_TYPE(node != nullptr, "expected a Function's context, got {}", class_of(context));
  return *node;
}

nb::tuple as_tuple(const nb::object& result) {
  return PyTuple_Check(result.ptr()) ? nb::borrow<nb::tuple>(result) : nb::make_tuple(result);
}

bool holds(const nb::tuple& objects, nb::handle object) {
  return !all_items(objects, [&](nb::handle item) { return !item.is(object); });
}

nb::object make_context(nb::handle context_class, const nb::tuple& arguments) {
  auto* type = reinterpret_cast<PyTypeObject*>(context_class.ptr());
  TRIVET_CHECK_TYPE(context_class.is_type() && PyType_IsSubtype(type, node_type),
                    "a context's class must derive from Node");
  auto node = Ref<FunctionNode>::make();
  node->class_name = type->tp_name;
  nb::list needs_input_grad;
  for (const nb::handle argument : arguments) {
    const bool tensor = is_tensor(argument);
    needs_input_grad.append(tensor && tensor_of(argument).requires_grad());
    node->argument_is_tensor.push_back(tensor);
    if (tensor) {
      node->inputs.push_back(GradMode::is_taping() ? gradient_edge(tensor_of(argument)) : Edge());
    }
  }
  nb::object context = Wrapper<Ref<Node>>::wrap(std::move(node), type);
  context.attr("needs_input_grad") = nb::tuple(needs_input_grad);
  return context;
}

// Puts the results of `forward` on the tape, as the marks on the context say.
class Recorder {
 public:
  Recorder(nb::handle context, nb::tuple arguments)
      : node_(node_of(context)),
        function_(function_of(context)),
        arguments_(std::move(arguments)),
        dirty_(context.attr("dirty_tensors")),
        constant_(context.attr("non_differentiable")),
        taped_(std::ranges::any_of(node_->inputs, [](const Edge& edge) { return !!edge.node; })) {}

  nb::tuple record(const nb::tuple& results) {
    TRIVET_CHECK(node_->outputs.empty(), "a context records one call");
    for (const nb::handle tensor : dirty_) {
      TRIVET_CHECK(is_tensor(tensor) && holds(results, tensor),
                   "a tensor that is marked as dirty must be returned by forward");
    }
    nb::list recorded;
    for (const nb::handle result : results) {
      function_.result_is_tensor.push_back(is_tensor(result));
      recorded.append(is_tensor(result) ? record_tensor(result, results.size())
                                        : nb::borrow(result));
      if (node_->outputs.size() < recorded.size()) add_unused_output(result);
    }
    return nb::tuple(recorded);
  }

  void save(const nb::tuple& tensors) {
    if (!taped_) return;
    for (const nb::handle item : tensors) {
      TRIVET_CHECK_TYPE(item.is_none() || is_tensor(item),
                        "save_for_backward can only save tensors and None, got {}", class_of(item));
      function_.saved.push_back(item.is_none() ? SavedTensor() : save_tensor(tensor_of(item)));
    }
  }

 private:
  nb::object record_tensor(nb::handle object, size_t result_count) {
    const Tensor& tensor = tensor_of(object);
    const bool differentiable = taped_ && is_inexact(tensor.dtype()) && !holds(constant_, object);
    if (holds(dirty_, object)) {
      record_write(tensor, differentiable, result_count);
      return nb::borrow(object);
    }
    if (!differentiable) {
      return tensor.requires_grad() ? wrap(tensor.alias(tensor.operand())) : nb::borrow(object);
    }
    // A tensor that is an argument, or has a place on the tape already, keeps that place.
    const AutogradMeta* meta = find_meta(tensor);
    const bool is_taken = holds(arguments_, object) ||
                          (meta != nullptr && (meta->history.node || meta->leaf_requires_grad));
    const Tensor output = is_taken ? make_view(tensor, tensor.operand()) : tensor;
    meta_of(output).view_kind = ViewKind::kFromCustomFunction;  // if it is a view
    set_history(output, node_);
    return wrap(output);
  }

  void record_write(const Tensor& tensor, bool differentiable, size_t result_count) {
    check_writable(tensor, differentiable);
    bump_version(tensor);
    if (!differentiable) return;
    TRIVET_CHECK(!meta_of(tensor).base.defined() ||
                     (result_count == 1 && first_tensor_argument().is(tensor)),
                 "a Function that writes to a view must take it as its first tensor, "
                 "and return nothing else");
    rewrite_history(tensor, node_);
  }

  Tensor first_tensor_argument() const {
    for (const nb::handle argument : arguments_) {
      if (is_tensor(argument)) return tensor_of(argument);
    }
    return {};
  }

  void add_unused_output(nb::handle result) {
    node_->outputs.push_back(
        {is_tensor(result) ? TensorSpec::of(tensor_of(result)) : TensorSpec()});
  }

  SavedTensor save_tensor(const Tensor& tensor) const {
    const AutogradMeta* meta = find_meta(tensor);
    const bool is_output = meta != nullptr && meta->history.node == node_;
    return is_output ? SavedTensor(tensor, meta->history.output) : SavedTensor(tensor);
  }

  Ref<Node> node_;
  FunctionNode& function_;
  nb::tuple arguments_;
  nb::tuple dirty_;
  nb::tuple constant_;
  bool taped_;
};

nb::object record_results(nb::handle context, const nb::tuple& arguments,
                          const nb::object& result) {
  FunctionNode& function = function_of(context);
  function.materializes_gradients = nb::cast<bool>(context.attr("materialize_grads"));
  Recorder recorder(context, arguments);
  const nb::tuple recorded = recorder.record(as_tuple(result));
  recorder.save(nb::tuple(context.attr("to_save")));
  return PyTuple_Check(result.ptr()) ? nb::object(recorded) : nb::object(recorded[0]);
}

nb::object saved_tensors(nb::handle context) {
  FunctionNode& function = function_of(context);
  Gradients tensors;
  for (const SavedTensor& saved : function.saved) tensors.push_back(saved.unpack(function));
  return wrap_all(tensors);
}

}  // namespace

Gradients FunctionNode::backward(Gradients& output_gradients, List<bool> /*needed*/) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (materializes_gradients && result_is_tensor[i] && !output_gradients[i].defined()) {
      output_gradients[i] = kEngineOps.full(outputs[i].spec, 0);
    }
  }
  const nb::object apply = nb::getattr(static_cast<PyObject*>(wrapper()), "_backward");
  const nb::tuple returned = as_tuple(call_back(apply, {wrap_all(output_gradients).ptr()}));
  const size_t count = argument_is_tensor.size();
  TRIVET_CHECK(returned.size() >= count,
               "function {} returned an incorrect number of gradients (expected {}, got {})",
               class_name, count, returned.size());
  Gradients gradients;
  for (size_t i = 0; i < returned.size(); ++i) {
    const nb::object gradient = returned[i];
    const bool is_wanted = i < count && argument_is_tensor[i];
    TRIVET_CHECK(is_wanted || gradient.is_none(),
                 "function {} returned a gradient at position {}, where forward took no tensor",
                 class_name, i + 1);
    TRIVET_CHECK(gradient.is_none() || is_tensor(gradient),
                 "function {} must return tensors or None, got {}", class_name, class_of(gradient));
    if (is_wanted) gradients.push_back(gradient.is_none() ? Tensor() : tensor_of(gradient));
  }
  return gradients;
}

void FunctionNode::release_saved() {
  for (SavedTensor& tensor : saved) tensor.release();
}

void bind_custom_function(nb::module_& module) {
  module.def("make_context", make_context);
  module.def("record_results", record_results, nb::arg(), nb::arg(), nb::arg().none());
  module.def("saved_tensors", saved_tensors);
}

}  // namespace trivet::python
