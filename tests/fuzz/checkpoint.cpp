#include "model/checkpoint/checkpoint.h"

#include "fuzz/harness.h"

void trivet::fuzz::parse(const model::InputFile& file) {
  const auto all = [](std::string_view /*name*/) { return true; };
  for (const DeviceId device : {kMeta, kCpu}) model::read_checkpoint(file, all, device);
}
