// An accelerator's options, properties, events and memory, and the exit hook.

#include <nanobind/stl/string.h>

#include "kernel/accelerators.h"
#include "kernel/pending_work.h"
#include "python/module.h"
#include "python/values.h"
#include "tensor/caching_allocator.h"
#include "tensor/current_device.h"

namespace trivet::python {
namespace {

// Runs `use` on the device's cache, if it has one, once the recorded calls have taken their memory.
template <class Use>
void with_cache(nb::handle device, const Use& use) {
  pending_work().flush(FlushReason::kProgramNeedsData);
  const DeviceLock lock(required_device(device));
  if (auto* cache = dynamic_cast<CachingAllocator*>(&lock->allocator())) use(*cache);
}

// Under PyTorch's names.
nb::dict memory_statistics(nb::handle device) {
  MemoryStatistics statistics;
  with_cache(device, [&](const CachingAllocator& cache) { statistics = cache.statistics(); });
  nb::dict figures;
  const auto add = [&](const std::string& name, const Gauge& gauge) {
    figures[(name + ".all.allocated").c_str()] = gauge.raised;
    figures[(name + ".all.current").c_str()] = gauge.current;
    figures[(name + ".all.freed").c_str()] = gauge.lowered;
    figures[(name + ".all.peak").c_str()] = gauge.peak;
  };
  add("allocated_bytes", statistics.block_bytes);
  add("allocation", statistics.blocks);
  add("reserved_bytes", statistics.segment_bytes);
  add("segment", statistics.segments);
  figures["num_ooms"] = statistics.failures;
  return figures;
}

// Both flush first, since recorded calls run under the options of their time.
void bind_options(nb::module_& module) {
  module.def("set_device_option", [](nb::handle device, const char* name, const char* value) {
    pending_work().flush(FlushReason::kEnd);
    const DeviceId resolved = resolve(required_device(device));
    return resolved.is_accelerator() && backend_for(resolved.type).set_option(name, value);
  });
  module.def("preset_device_option", [](nb::handle device, const char* name, const char* value) {
    pending_work().flush(FlushReason::kEnd);
    preset_option(required_device(device).type, name, value);
  });
}

void bind_memory(nb::module_& module) {
  module.def("memory_statistics", memory_statistics);
  module.def("reset_memory_peaks", [](nb::handle device) {
    with_cache(device, [](CachingAllocator& cache) { cache.reset_peaks(); });
  });
  module.def("set_memory_limit", [](nb::handle device, int64_t bytes) {
    with_cache(device, [&](CachingAllocator& cache) { cache.set_limit(bytes); });
  });
  module.def("empty_device_cache", [](nb::handle device) {
    with_cache(device, [](CachingAllocator& cache) { cache.empty_cache(); });
  });
}

}  // namespace

void bind_accelerators(nb::module_& module) {
  module.def("device_count",
             [](nb::handle device) { return device_count(required_device(device).type); });
  module.def("open_accelerators", [] {
    nb::list devices;
    for (const DeviceId device : open_accelerators()) devices.append(to_python(device));
    return devices;
  });
  module.def("open_device", [](nb::handle device) { device_for(required_device(device)); });
  module.def("set_current_device",
             [](nb::handle device) { set_current_device(required_device(device)); });
  module.def("synchronize", [](nb::handle device) { synchronize(required_device(device)); });
  module.def("saturates", [](nb::handle device) {
    return DeviceLock(resolve(required_device(device)))->properties().saturates;
  });
  module.def("take_overflow", [](nb::handle device) {
    synchronize(required_device(device));
    return DeviceLock(required_device(device))->take_overflow();
  });

  nb::class_<DeviceProperties>(module, "DeviceProperties")
      .def_ro("name", &DeviceProperties::name)
      .def_ro("is_simulated", &DeviceProperties::is_simulated)
      .def_ro("processors", &DeviceProperties::processors)
      .def_ro("major", &DeviceProperties::major)
      .def_ro("minor", &DeviceProperties::minor)
      .def_ro("total_bytes", &DeviceProperties::total_bytes)
      .def_ro("free_bytes", &DeviceProperties::free_bytes);
  module.def("device_properties",
             [](nb::handle device) { return DeviceLock(required_device(device))->properties(); });

  nb::class_<Event>(module, "Event")
      .def("__init__",
           [](Event* self, nb::handle device) { new (self) Event(required_device(device)); })
      .def("is_reached", &Event::is_reached)
      .def("wait", &Event::wait)
      .def("seconds_since", &Event::seconds_since);

  bind_options(module);
  bind_memory(module);
  // After the last `atexit` function and collection, when no other thread can start a call.
  Py_AtExit(shut_down_accelerators);
}

}  // namespace trivet::python
