// What `trivet check` has found, as plain Python values. python/trivet/_checker names the fields.

#include "kernel/checker/checker.h"
#include "kernel/checker/report.h"
#include "kernel/legalizer/rewrite_log.h"
#include "python/module.h"

namespace trivet::python {
namespace {

nb::object text(const std::string& bytes) {
  return checked(PyUnicode_DecodeFSDefault(bytes.c_str()));
}

nb::tuple to_tuple(const Origin& origin) {
  const SourceLine line = origin.line != nullptr ? *origin.line : SourceLine{"", ""};
  return nb::make_tuple(text(line.file), line.line, origin.is_backward ? "backward" : "forward",
                        origin.op != nullptr ? origin.op : "");
}

nb::tuple to_tuple(const checker::Place& place) {
  nb::list sizes;
  for (const int64_t size : place.sizes) sizes.append(size);
  return nb::make_tuple(to_tuple(place.origin), place.call, text(to_string(place.device)),
                        info(place.dtype).name, sizes, place.step + 1, place.number);
}

nb::tuple to_tuple(const checker::Finding& finding) {
  static constexpr std::array kKinds{"divergence", "nan", "infinity", "saturation", "precision"};
  static constexpr std::array kVerdicts{"failure", "warning", "skipped", "discarded"};
  return nb::make_tuple(to_tuple(finding.first), kKinds[static_cast<size_t>(finding.kind)],
                        kVerdicts[static_cast<size_t>(finding.verdict)], text(finding.detail),
                        finding.count, finding.error, finding.cause);
}

nb::tuple to_tuple(const checker::Measurement& measurement) {
  return nb::make_tuple(to_tuple(measurement.place), measurement.error, measurement.tolerance);
}

nb::tuple to_tuple(const checker::DeviceUse& use) {
  return nb::make_tuple(text(to_string(use.device)), text(use.properties.name),
                        use.properties.is_simulated, use.properties.total_bytes, use.peak_bytes,
                        use.peak_reserved_bytes, to_tuple(use.peak_origin));
}

nb::tuple to_tuple(const RewriteCount& count) {
  return nb::make_tuple(to_tuple(count.source), count.call, count.limit, count.rewrite,
                        text(count.reason), count.count);
}

template <class Item>
nb::list to_list(const std::vector<Item>& items) {
  nb::list tuples;
  for (const Item& item : items) tuples.append(to_tuple(item));
  return tuples;
}

nb::tuple check_report() {
  const checker::Report report = checker::report();
  return nb::make_tuple(report.steps, report.calls, report.repeated_calls, to_list(report.findings),
                        to_list(rewrite_counts()), to_list(report.trace), to_list(report.devices));
}

}  // namespace

void bind_checker(nb::module_& module) {
  module.def("start_check", [](nb::object on_overflow) {
    checker::start([callback = on_overflow.release()] { call_back(callback, {}); });
  });
  module.def("stop_check", checker::stop);
  module.def("end_checked_step", checker::end_step);
  module.def("check_report", check_report);
}

}  // namespace trivet::python
