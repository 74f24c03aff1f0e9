// What the crash report and `trivet doctor` learn from the library.

#include <nanobind/stl/optional.h>

#include <algorithm>
#include <span>

#include "base/cpu_limits.h"
#include "base/origin.h"
#include "crash/report.h"
#include "devices/cpu/instruction_set.h"
#include "kernel/call_operands.h"
#include "kernel/versions.h"
#include "python/module.h"

namespace trivet::python {
namespace {

constexpr size_t kOperandsShown = 8;

void print_operands(crash::Writer& out, const char* role, std::span<Operand* const> operands) {
  for (size_t i = 0; i < std::min(operands.size(), kOperandsShown); ++i) {
    const Operand& operand = *operands[i];
    out << "  " << role << info(operand.dtype).name << " [";
    for (int64_t dim = 0; dim < operand.rank(); ++dim) {
      out << (dim > 0 ? ", " : "") << operand.sizes[dim];
    }
    out << "] on " << name_of(operand.device().type);
    if (operand.device().index >= 0) out << ":" << operand.device().index;
    out << "\n";
  }
  if (operands.size() > kOperandsShown) {
    out << "  and " << static_cast<int64_t>(operands.size() - kOperandsShown) << " more\n";
  }
}

void print_op(crash::Writer& out) {
  const auto& [origin, frame, call] = thread_activity;
  const char* op = OpScope::current();
  const bool has_origin = origin != nullptr && origin->op != nullptr;
  if (op != nullptr || !has_origin) {
    out << "  " << (op != nullptr ? op : call != nullptr ? "unnamed" : "none") << "\n";
  }
  if (has_origin) {
    out << (origin->is_backward ? "  in the backward pass of " : "  recorded for ") << origin->op;
    if (const SourceLine* line = origin->line) out << ", at " << line->file << ":" << line->line;
    out << "\n";
  }
  if (call == nullptr) return;
  print_operands(out, "input  ", call->inputs);
  print_operands(out, "output ", call->outputs);
}

std::string_view instruction_set_at_load;

void print_versions(crash::Writer& out) {
  out << "  cpu: " << instruction_set_at_load << "\n";
  for (int number = 0; number < kDeviceTypeCount; ++number) {
    const auto type = static_cast<DeviceType>(number);
    const char* versions = versions_in_use(type);
    if (versions != nullptr) out << "  " << name_of(type) << ": " << versions << "\n";
  }
}

void join_crash_report() {
  static constexpr crash::Describers kDescribers{print_op, print_versions};
  const nb::object reporter = nb::steal(PyImport_GetModule(nb::str("trivet._crash").ptr()));
  if (!reporter) return;
  instruction_set_at_load = cpu::instruction_set();
  reporter.attr("describe_with")(nb::capsule(&kDescribers, crash::kDescribersName));
}

nb::str to_str(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

nb::object versions_of(const char* type) {
  const auto versions = backend_versions(DeviceId::parse(type).type);
  if (!versions) return nb::none();
  nb::dict numbers;
  for (const auto& [component, number] : *versions) numbers[to_str(component)] = to_str(number);
  return numbers;
}

}  // namespace

void bind_diagnostics(nb::module_& module) {
  module.def("join_crash_report", join_crash_report);
  join_crash_report();

  module.def("instruction_set", [] { return to_str(cpu::instruction_set()); });
  module.def("instruction_sets", [] {
    nb::list names;
    for (const std::string_view name : cpu::instruction_sets()) names.append(to_str(name));
    return names;
  });
  module.def("cgroup_core_limit",
             [] { return cgroup_core_limit("/proc/self/cgroup", "/sys/fs/cgroup"); });
  module.def("accelerator_types", [] {
    nb::list names;
    for (int number = 0; number < kDeviceTypeCount; ++number) {
      const DeviceId device{static_cast<DeviceType>(number)};
      if (device.is_accelerator()) names.append(name_of(device.type));
    }
    return names;
  });
  module.def("backend_versions", versions_of);
}

}  // namespace trivet::python
