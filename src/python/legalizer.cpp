// The legalizer's counts, and the accelerators' exit hook.

#include "kernel/accelerators.h"
#include "kernel/legalizer/rewrite_log.h"
#include "python/module.h"

namespace trivet::python {
namespace {

// The innermost frame that is not Trivet's own, or else the outermost.
SourceLine programs_line() {
  static const std::string* const kPackage = [] {
    const nb::object folders = nb::module_::import_("trivet").attr("__path__");
    return new std::string(fmt::format("{}/", nb::str(folders[0]).c_str()));
  }();
  SourceLine found;
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (frame) {
    auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(raw)));
    const nb::object name = checked(PyUnicode_EncodeFSDefault(code.attr("co_filename").ptr()));
    found = {PyBytes_AsString(name.ptr()), PyFrame_GetLineNumber(raw)};
    if (!found.file.starts_with(*kPackage)) break;
    frame = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(raw)));
  }
  return found;
}

nb::list list_rewrite_counts() {
  nb::list entries;
  for (const auto& [source, op, call, limit, rewrite, reason, count] : rewrite_counts()) {
    entries.append(nb::make_tuple(checked(PyUnicode_DecodeFSDefault(source.file.c_str())),
                                  source.line, op.c_str(), call, limit, rewrite, reason.c_str(),
                                  count));
  }
  return entries;
}

}  // namespace

void bind_legalizer(nb::module_& module) {
  set_source_locator(programs_line);
  module.def("rewrite_counts", list_rewrite_counts);
  module.def("clear_rewrite_counts", clear_rewrite_counts);
  // After the last `atexit` function and collection, when no other thread can start a call.
  Py_AtExit(shut_down_accelerators);
}

}  // namespace trivet::python
