// Defaults and switches of the whole process.

#include "base/thread_pool.h"
#include "kernel/accelerators.h"
#include "kernel/device.h"
#include "python/module.h"
#include "python/values.h"
#include "tensor/current_device.h"

namespace trivet::python {

void bind_settings(nb::module_& module) {
  module.def("get_default_dtype", [] { return to_python(default_dtype()); });
  module.def("set_default_dtype",
             [](nb::handle dtype) { set_default_dtype(required_dtype(dtype)); });
  module.def("get_default_device", [] { return to_python(default_device()); });
  module.def(
      "set_default_device",
      [](nb::handle device) { set_default_device(optional_device(device).value_or(kCpu)); },
      nb::arg("device").none());
  module.def("redirect_accelerators",
             [](nb::handle device) { redirect_accelerators(required_device(device)); });
  module.def("wrap_device_indices", [] { wrap_device_indices(device_count); });
  module.def("resolve_device",
             [](nb::handle device) { return to_python(resolve(required_device(device))); });
  module.def("empty_cache", [] { allocator_for(kCpu).empty_cache(); });

  module.def("get_num_threads", thread_count);
  module.def("set_num_threads", set_thread_count);
  module.def(
      "set_kernel_switches",
      [](bool lower, bool channels_last) {
        kernel_switches().lower_optional_calls = lower;
        kernel_switches().channels_last_tag = channels_last;
      },
      nb::kw_only(), nb::arg("lower"), nb::arg("channels_last"));
}

}  // namespace trivet::python
