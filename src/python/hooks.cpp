#include "python/hooks.h"

#include "autograd/variable.h"
#include "python/module.h"
#include "python/node_object.h"
#include "python/tensor_object.h"

namespace trivet::python {
namespace {

class PackingHooks final : public SavedTensorHooks {
 public:
  PackingHooks(nb::object pack_hook, nb::object unpack_hook)
      : pack_hook_(std::move(pack_hook)), unpack_hook_(std::move(unpack_hook)) {}

  Ref<Packed> pack(const Tensor& tensor) override {
    return Ref<PackedObject>::make(call_back(pack_hook_.get(), {wrap(tensor).ptr()}),
                                   nb::borrow(unpack_hook_.get()));
  }

 private:
  HeldObject pack_hook_;
  HeldObject unpack_hook_;
};

// The dict among `present`, or a new one that `add` registers.
template <class Dict, class Hooks, class Add>
nb::object find_or_add(const Hooks& present, const Add& add) {
  for (const auto& hook : present) {
    if (const auto* found = dynamic_cast<const Dict*>(hook.get())) {
      return nb::borrow(found->hooks.get());
    }
  }
  nb::object hooks = import_module("collections").attr("OrderedDict")();
  add(Ref<Dict>::make(hooks));
  return hooks;
}

nb::object gradient_hooks(const Tensor& tensor) {
  const auto add = [&](Ref<Hook> hook) { add_hook(tensor, std::move(hook)); };
  if (is_leaf(tensor)) return find_or_add<HookDict>(meta_of(tensor).hooks, add);
  const Edge edge = gradient_edge(tensor);
  return find_or_add<HookDict>(edge.node->outputs[edge.output].hooks, add);
}

nb::object accumulation_hooks(const Tensor& leaf) {
  const auto add = [&](Ref<Hook> hook) { add_hook_after_accumulate(leaf, std::move(hook)); };
  return find_or_add<HookDict>(meta_of(leaf).after_accumulate, add);
}

nb::object node_hooks(nb::handle node) {
  std::vector<Ref<NodeHook>>& hooks = node_of(node)->after;
  return find_or_add<NodeHookDict>(hooks,
                                   [&](Ref<NodeHook> hook) { hooks.push_back(std::move(hook)); });
}

// A copy, because a hook may remove itself.
nb::tuple functions_in(const HeldObject& hooks) { return nb::tuple(hooks.get().attr("values")()); }

}  // namespace

Tensor HookDict::call(const Tensor& gradient) {
  Tensor replacement;
  for (const nb::handle function : functions_in(hooks)) {
    const nb::object given = wrap(replacement.defined() ? replacement : gradient);
    const nb::object result = call_back(function, {given.ptr()});
    if (result.is_none()) continue;
    TRIVET_CHECK_TYPE(is_tensor(result), "a hook must return a Tensor or None, got {}",
                      class_of(result));
    replacement = tensor_of(result);
  }
  return replacement;
}

void NodeHookDict::call(Gradients& input_gradients, const Gradients& output_gradients) {
  for (const nb::handle function : functions_in(hooks)) {
    const nb::object result =
        call_back(function, {wrap_all(input_gradients).ptr(), wrap_all(output_gradients).ptr()});
    if (result.is_none()) continue;
    const std::vector<Tensor> replacements =
        tensors_of(nb::tuple(result), "a hook's results", true);
    TRIVET_CHECK(replacements.size() == input_gradients.size(),
                 "a hook must return {} gradients, got {}", input_gradients.size(),
                 replacements.size());
    input_gradients = Gradients(replacements.begin(), replacements.end());
  }
}

Tensor PackedObject::unpack() {
  const nb::object result = call_back(unpack_hook.get(), {value.get().ptr()});
  TRIVET_CHECK_TYPE(is_tensor(result), "an unpack hook must return a Tensor, got {}",
                    class_of(result));
  return tensor_of(result);
}

void bind_hooks(nb::module_& module) {
  module.def("gradient_hooks", gradient_hooks);
  module.def("accumulation_hooks", accumulation_hooks);
  module.def("node_hooks", node_hooks);
  module.def("push_saved_tensor_hooks", [](nb::object pack_hook, nb::object unpack_hook) {
    push_saved_tensor_hooks(Ref<PackingHooks>::make(std::move(pack_hook), std::move(unpack_hook)));
  });
  module.def("pop_saved_tensor_hooks", pop_saved_tensor_hooks);
}

}  // namespace trivet::python
