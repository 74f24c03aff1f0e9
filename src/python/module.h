#pragma once

// The parts of `trivet._C`, each defined in the file of its name.

#include "python/interpreter.h"

namespace trivet::python {

void bind_interpreter(nb::module_& module);
void bind_values(nb::module_& module);
void bind_size(nb::module_& module);
void bind_tensor_object(nb::module_& module);
void bind_overrides(nb::module_& module);
void bind_op_object(nb::module_& module);
void bind_from_data(nb::module_& module);
void bind_storage(nb::module_& module);
void bind_numpy(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_node_object(nb::module_& module);
void bind_custom_function(nb::module_& module);
void bind_hooks(nb::module_& module);
void bind_autograd(nb::module_& module);
void bind_autocast(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_files(nb::module_& module);
void bind_model(nb::module_& module);
void bind_tracing(nb::module_& module);
void bind_onnx(nb::module_& module);
void bind_legalizer(nb::module_& module);
void bind_settings(nb::module_& module);
void bind_accelerators(nb::module_& module);
void bind_profiler(nb::module_& module);
void bind_source_lines(nb::module_& module);
void bind_checker(nb::module_& module);
void bind_diagnostics(nb::module_& module);

}  // namespace trivet::python
