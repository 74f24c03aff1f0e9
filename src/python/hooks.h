#pragma once

// Python callables as autograd's hooks.

#include "autograd/saved.h"
#include "python/interpreter.h"

namespace trivet::python {

// All the Python hooks of one tensor, in the dict from which their handles remove them.
class HookDict final : public Hook {
 public:
  explicit HookDict(nb::object dict) : hooks(std::move(dict)) {}
  Tensor call(const Tensor& gradient) override;

  HeldObject hooks;
};

// The same for the hooks that run after a node.
class NodeHookDict final : public NodeHook {
 public:
  explicit NodeHookDict(nb::object dict) : hooks(std::move(dict)) {}
  void call(Gradients& input_gradients, const Gradients& output_gradients) override;

  HeldObject hooks;
};

// What a pack hook returned, with the hook that unpacks it.
class PackedObject final : public SavedTensorHooks::Packed {
 public:
  PackedObject(nb::object packed, nb::object hook)
      : value(std::move(packed)), unpack_hook(std::move(hook)) {}
  Tensor unpack() override;

  HeldObject value;
  HeldObject unpack_hook;
};

}  // namespace trivet::python
