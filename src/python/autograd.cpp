// The engine's entry points and the modes.

#include "autograd/engine.h"
#include "python/module.h"
#include "python/tensor_object.h"
#include "tensor/modes.h"

namespace trivet::python {
namespace {

void run_backward(const nb::tuple& roots, const nb::tuple& gradients, const nb::tuple& inputs,
                  bool retain_graph, bool create_graph) {
  backward(tensors_of(roots, "outputs"), tensors_of(gradients, "gradients", true),
           {retain_graph, create_graph}, tensors_of(inputs, "inputs"));
}

nb::object run_grad(const nb::tuple& roots, const nb::tuple& gradients, const nb::tuple& inputs,
                    bool retain_graph, bool create_graph) {
  return wrap_all(grad(tensors_of(roots, "outputs"), tensors_of(inputs, "inputs"),
                       tensors_of(gradients, "gradients", true), {retain_graph, create_graph}));
}

}  // namespace

void bind_autograd(nb::module_& module) {
  module.def("run_backward", run_backward);
  module.def("run_grad", run_grad);
  module.def("is_grad_enabled", [] { return thread_modes.grad_enabled; });
  module.def("is_inference_mode_enabled", [] { return thread_modes.inference; });
  module.def("is_anomaly_enabled", [] { return anomaly_mode.is_on; });
  module.def("is_anomaly_check_nan_enabled", [] { return anomaly_mode.checks_nan; });
  module.def(
      "set_anomaly_enabled", [](bool on, bool checks_nan) { anomaly_mode = {on, checks_nan}; },
      nb::arg("enabled"), nb::arg("check_nan") = true);
  // These two return the mode as it was.
  module.def("exchange_grad_mode",
             [](bool on) { return std::exchange(thread_modes.grad_enabled, on); });
  module.def("exchange_inference_mode",
             [](bool on) { return std::exchange(thread_modes.inference, on); });
}

}  // namespace trivet::python
