// The profiler's recording. `trivet.profiler` schedules it, and writes the reports.

#include "python/profiler.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ops/support/profiler.h"
#include "python/values.h"

namespace trivet::python {
namespace {

std::vector<std::vector<int64_t>> input_shapes(const ProfileEvent& event) {
  std::vector<std::vector<int64_t>> shapes;
  shapes.reserve(event.input_shapes.size());
  for (const Shape& shape : event.input_shapes) shapes.emplace_back(shape.begin(), shape.end());
  return shapes;
}

}  // namespace

void bind_profiler(nb::module_& module) {
  nb::class_<ProfileEvent>(module, "ProfileEvent")
      .def_ro("name", &ProfileEvent::name)
      .def_ro("is_op", &ProfileEvent::is_op)
      .def_ro("parent", &ProfileEvent::parent)
      .def_ro("start_ns", &ProfileEvent::start_ns)
      .def_ro("duration_ns", &ProfileEvent::duration_ns)
      .def_ro("device_ns", &ProfileEvent::device_ns)
      .def_prop_ro("input_shapes", input_shapes);
  module.def(
      "start_profile",
      [](bool records_shapes, nb::handle accelerator) {
        start_profile({records_shapes, optional_device(accelerator)});
      },
      nb::arg(), nb::arg().none());
  module.def("stop_profile", stop_profile);

  nb::class_<ProfileRange>(module, "ProfileRange").def("end", end_range);
  module.def("begin_range", begin_range);
}

}  // namespace trivet::python
