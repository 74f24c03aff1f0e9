#include "python/hooks.h"

#include "autograd/variable.h"
#include "python/module.h"
#include "python/tensor_object.h"
#include "tensor/modes.h"

namespace trivet::python {
namespace {

class PackingHooks final : public SavedTensorHooks {
 public:
  PackingHooks(nb::object pack_hook, nb::object unpack_hook)
      : pack_hook_(std::move(pack_hook)), unpack_hook_(std::move(unpack_hook)) {}

  Ref<Packed> pack(const Tensor& tensor) override {
    const NoGrad no_grad;
    return Ref<PackedObject>::make(call_back(pack_hook_.get(), {wrap(tensor).ptr()}),
                                   nb::borrow(unpack_hook_.get()));
  }

 private:
  HeldObject pack_hook_;
  HeldObject unpack_hook_;
};

// The dict among `present`, or a new one that `add` registers.
nb::object find_or_add(const Tensor& tensor, const std::vector<Ref<Hook>>& present,
                       void (*add)(const Tensor&, Ref<Hook>)) {
  for (const Ref<Hook>& hook : present) {
    if (const auto* found = dynamic_cast<const HookDict*>(hook.get())) {
      return nb::borrow(found->hooks.get());
    }
  }
  nb::object hooks = nb::module_::import_("collections").attr("OrderedDict")();
  add(tensor, Ref<HookDict>::make(hooks));
  return hooks;
}

nb::object gradient_hooks(const Tensor& tensor) {
  if (is_leaf(tensor)) return find_or_add(tensor, meta_of(tensor).hooks, add_hook);
  const Edge edge = gradient_edge(tensor);
  return find_or_add(tensor, edge.node->outputs[edge.output].hooks, add_hook);
}

nb::object accumulation_hooks(const Tensor& leaf) {
  return find_or_add(leaf, meta_of(leaf).after_accumulate, add_hook_after_accumulate);
}

}  // namespace

Tensor HookDict::call(const Tensor& gradient) {
  Tensor replacement;
  // A copy, because a hook may remove itself.
  const nb::tuple functions(hooks.get().attr("values")());
  for (const nb::handle function : functions) {
    const nb::object given = wrap(replacement.defined() ? replacement : gradient);
    const nb::object result = call_back(function, {given.ptr()});
    if (result.is_none()) continue;
    TRIVET_CHECK_TYPE(is_tensor(result), "a hook must return a Tensor or None, got {}",
                      class_of(result));
    replacement = tensor_of(result);
  }
  return replacement;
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
  module.def("push_saved_tensor_hooks", [](nb::object pack_hook, nb::object unpack_hook) {
    push_saved_tensor_hooks(Ref<PackingHooks>::make(std::move(pack_hook), std::move(unpack_hook)));
  });
  module.def("pop_saved_tensor_hooks", pop_saved_tensor_hooks);
}

}  // namespace trivet::python
