#include "python/module.h"

NB_MODULE(_C, module) {
  using namespace trivet::python;

  module.attr("version") = TRIVET_VERSION;
  for (const auto bind :
       {bind_interpreter,  bind_values,    bind_size,         bind_tensor_object,
        bind_overrides,    bind_op_object, bind_from_data,    bind_storage,
        bind_numpy,        bind_dlpack,    bind_node_object,  bind_custom_function,
        bind_hooks,        bind_autograd,  bind_autocast,     bind_graph,
        bind_files,        bind_model,     bind_tracing,      bind_onnx,
        bind_legalizer,    bind_settings,  bind_accelerators, bind_profiler,
        bind_source_lines, bind_checker,   bind_diagnostics}) {
    bind(module);
  }
  park_threads_that_end_in_bindings();
}
