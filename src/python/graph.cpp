// Graph mode's regions and reports.

#include <nanobind/stl/string.h>

#include "graph/region.h"
#include "python/module.h"
#include "tensor/modes.h"

namespace trivet::python {
namespace {

nb::object call(nb::handle function, const nb::tuple& arguments, const nb::dict& keywords) {
  PyObject* result = PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr());
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object call_in_region(nb::handle function, const nb::tuple& arguments, const nb::dict& keywords,
                          bool records, bool fullgraph) {
  nb::object result;
  run_in_region([&] { result = call(function, arguments, keywords); }, {records, fullgraph});
  return result;
}

nb::object call_observed(nb::handle function, nb::handle observer) {
  nb::object result;
  observe_flushes([&] { result = function(); },
                  [&](const FlushReport& report) {
                    const OpScope user_code(nullptr);
                    observer(report.reason != FlushReason::kEnd, describe(report.reason),
                             report.op != nullptr ? report.op : "", report.recorded_calls,
                             report.planned_calls, report.planned_bytes, report.was_cached,
                             report.planning_seconds, report.text, report.graphviz);
                  });
  return result;
}

}  // namespace

void bind_graph(nb::module_& module) {
  module.def("call_in_region", call_in_region);
  module.def("call_observed", call_observed);
  module.def("is_recording", [] { return thread_modes.recording; });
  module.def("record_from_now_on", [] { thread_modes.recording = true; });
  module.def("stop_recording", [] {
    thread_modes.recording = false;
    pending_work().flush(FlushReason::kEnd);
  });
  module.def("flush", [] { pending_work().flush(FlushReason::kEnd); });
  module.def("clear_plan_cache", clear_plan_cache);
}

}  // namespace trivet::python
