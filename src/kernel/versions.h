#pragma once

// The versions of the software under a back end, for `trivet doctor` and the crash report.

#include <optional>
#include <string>
#include <vector>

#include "tensor/device_id.h"

namespace trivet {

struct Version {
  std::string component;  // such as "driver"
  std::string number;
};

// A back end's second entry point, which is optional. It adds those that it can find, starts no
// driver, and is called after `trivet_open_backend` whether or not that has succeeded.
extern "C" [[gnu::visibility("default")]] void trivet_list_versions(std::vector<Version>& versions);

// Nothing if this build has no back end for the type.
std::optional<std::vector<Version>> backend_versions(DeviceType type);
// The same as one line, or null unless the back end is in use. A signal handler may ask.
const char* versions_in_use(DeviceType type);

}  // namespace trivet
