// Autocast's settings.

#include "ops/support/autocast.h"

#include "python/module.h"
#include "python/values.h"

namespace trivet::python {

void bind_autocast(nb::module_& module) {
  nb::class_<AutocastState>(module, "AutocastState")
      .def_ro("caches_weights", &AutocastState::caches_weights);
  module.def("autocast_state", autocast_state);
  module.def("restore_autocast", restore_autocast);
  module.def("is_autocast_enabled",
             [](nb::handle device) { return is_autocast_enabled(required_device(device)); });
  module.def("set_autocast_enabled", [](nb::handle device, bool enabled) {
    set_autocast_enabled(required_device(device), enabled);
  });
  module.def("get_autocast_dtype",
             [](nb::handle device) { return to_python(autocast_dtype(required_device(device))); });
  module.def("set_autocast_dtype", [](nb::handle device, nb::handle dtype) {
    set_autocast_dtype(required_device(device), required_dtype(dtype));
  });
  module.def("set_autocast_cache_enabled", set_autocast_caches_weights);
  module.def("clear_autocast_cache", clear_autocast_cache);
}

}  // namespace trivet::python
