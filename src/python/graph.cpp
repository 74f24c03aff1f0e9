// Graph mode's regions and reports.

#include <nanobind/stl/string.h>

#include "graph/region.h"
#include "python/interpreter.h"
#include "python/module.h"
#include "python/tensor_object.h"
#include "tensor/modes.h"

namespace trivet::python {
namespace {

nb::handle partial;  // functools.partial

void flush() { pending_work().flush(FlushReason::kEnd); }

void leave_graph_mode() {
  thread_modes.recording = false;
  flush();
}

nb::object call_in_region(nb::handle function, const nb::tuple& arguments, const nb::dict& keywords,
                          bool records, bool fullgraph) {
  const nb::object body = partial(function, *arguments, **keywords);
  nb::object result;
  run_in_region([&] { result = call_back(body, {}); }, {records, fullgraph});
  return result;
}

// For an op that is written in Python: a flush that `read` causes is that op's, not the program's.
nb::object read_for_op(const char* op, nb::handle read, nb::handle tensor) {
  const OpScope scope(op);
  TRIVET_CHECK_TYPE(is_tensor(tensor), "expected a tensor to read");
  wait_to_read(*tensor_of(tensor).storage());  // `int` and the like leave the scope
  return read(tensor);
}

nb::object call_observed(nb::handle function, nb::handle observer) {
  nb::object result;
  observe_flushes([&] { result = call_back(function, {}); },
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
  module.def("read_for_op", read_for_op);
  module.def("is_recording", [] { return thread_modes.recording; });
  module.def("record_from_now_on", [] { thread_modes.recording = true; });
  module.def("stop_recording", leave_graph_mode);
  module.def("flush", flush);
  module.def("clear_plan_cache", clear_plan_cache);

  partial = nb::getattr(nb::module_::import_("_functools"), "partial").release();
  // Destructors that run later must not wait for a flush by a thread that the exit has stopped.
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(leave_graph_mode));
  // Otherwise each child would compute the waiting results again, in memory of its own.
  nb::module_::import_("os").attr("register_at_fork")(nb::arg("before") = module.attr("flush"));
}

}  // namespace trivet::python
