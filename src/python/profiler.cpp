// The profiler's recording. `trivet.profiler` schedules it, and writes the reports.

#include <nanobind/stl/string.h>

#include <unordered_map>

#include "ops/support/profiler.h"
#include "python/module.h"

namespace trivet::python {
namespace {

struct Range {
  void end() const {
    if (event != kNoEvent) log_end(event);
  }
  EventId event;
};

// Innermost first, and written as PyTorch's are. Events share the tuples.
class Stacks {
 public:
  nb::object of(const SourceLine* stack) {
    nb::object& known = known_[stack];
    if (known.is_valid()) return known;
    nb::list frames;
    for (const SourceLine* at = stack; at != nullptr; at = at->caller) {
      const std::string frame = fmt::format("{}({}): {}", at->file, at->line, at->function);
      frames.append(checked(PyUnicode_DecodeFSDefault(frame.c_str())));
    }
    return known = nb::tuple(frames);
  }

 private:
  std::unordered_map<const SourceLine*, nb::object> known_;
};

nb::list list_events(const ProfileRecords& records) {
  static constexpr auto kKinds = std::to_array({"op", "backward", "graph", "range"});
  Stacks stacks;
  nb::list rows;
  EventId id = records.first_event;
  for (const ProfileEvent& event : records.events) {
    nb::list shapes;
    nb::list dtypes;
    for (const auto& [sizes, dtype] : event.inputs) {
      nb::list shape;
      for (const int64_t size : sizes) shape.append(size);
      shapes.append(shape);
      dtypes.append(dtype ? fmt::format("{}", *dtype) : "");
    }
    rows.append(nb::make_tuple(id++, kKinds.at(static_cast<size_t>(event.kind)), event.name,
                               event.details, event.parent, event.thread, event.start_ns,
                               event.duration_ns, shapes, dtypes, stacks.of(event.stack),
                               event.sequence, event.forward, event.flops));
  }
  return rows;
}

std::string numbered(DeviceId device) {
  if (device.is_cpu()) return "cpu";
  return fmt::format("{}:{}", name_of(device.type), std::max<int>(device.index, 0));
}

nb::list list_memory(const ProfileRecords& records) {
  nb::list rows;
  for (const auto& [event, thread, time_ns, device, address, bytes] : records.memory) {
    rows.append(nb::make_tuple(event, thread, time_ns, numbered(device), address, bytes));
  }
  return rows;
}

nb::list list_device_work(const ProfileRecords& records) {
  nb::list rows;
  for (const auto& [event, name, device, queued_ns, start_ns, duration_ns] : records.device_work) {
    rows.append(nb::make_tuple(event, name, numbered(device), start_ns, duration_ns));
  }
  return rows;
}

}  // namespace

void bind_profiler(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<ProfileOptions>(module, "ProfileOptions")
      .def(nb::init<bool, bool, bool, bool, bool, bool>(), "events"_a, "shapes"_a, "stacks"_a,
           "flops"_a, "memory"_a, "device_time"_a);
  nb::class_<ProfileRecords>(module, "ProfileRecords")
      .def("events", list_events)
      .def("memory", list_memory)
      .def("device_work", list_device_work)
      .def_ro("is_cut_short", &ProfileRecords::is_cut_short);
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<ProfileOptions, int64_t>())
      .def("set_options", &Profile::set_options)
      .def_static("finish_work", Profile::finish_work)
      .def("stop", &Profile::stop);
  module.def("is_profiling", [] { return profiling().events; });

  nb::class_<Range>(module, "ProfileRange")
      .def("end", &Range::end)
      .def("__enter__", [](const Range& /*range*/) {})
      .def("__exit__", [](const Range& range, const nb::args& /*exception*/) { range.end(); });
  module.def(
      "begin_range",
      [](std::string name, std::string details) {
        return Range{begin_range(std::move(name), std::move(details))};
      },
      "name"_a, "details"_a = "");
}

}  // namespace trivet::python
