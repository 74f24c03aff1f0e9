// The legalizer's counts.

#include "kernel/legalizer/rewrite_log.h"
#include "python/module.h"

namespace trivet::python {
namespace {

nb::list list_rewrite_counts() {
  nb::list entries;
  for (const auto& [source, op, call, limit, rewrite, reason, count] : rewrite_counts()) {
    const SourceLine line = source.line != nullptr ? *source.line : SourceLine{"", ""};
    entries.append(nb::make_tuple(checked(PyUnicode_DecodeFSDefault(line.file)), line.line,
                                  op.c_str(), call, limit, rewrite, reason.c_str(), count));
  }
  return entries;
}

}  // namespace

void bind_legalizer(nb::module_& module) {
  module.def("rewrite_counts", list_rewrite_counts);
  module.def("clear_rewrite_counts", clear_rewrite_counts);
}

}  // namespace trivet::python
