#include "kernel/device.h"

#include <chrono>
#include <cstdlib>

namespace trivet {
namespace {

class HostClockMark final : public StreamMark {
 public:
  bool is_reached() override { return true; }
  void wait() override {}
  double seconds_since(StreamMark& earlier) override {
    return std::chrono::duration<double>(time_ - static_cast<HostClockMark&>(earlier).time_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

bool environment_says(const char* variable, std::string_view value) {
  const char* text = std::getenv(variable);
  return text != nullptr && text == value;
}

}  // namespace

std::unique_ptr<StreamMark> Device::mark() {
  synchronize();
  return std::make_unique<HostClockMark>();
}

KernelSwitches& kernel_switches() {
  static KernelSwitches switches{
      environment_says("TRIVET_LOWER", "1"), !environment_says("TRIVET_CHANNELS_LAST", "0"),
      !environment_says("TRIVET_CHUNK", "0"), environment_says("TRIVET_STRICT", "1")};
  return switches;
}

}  // namespace trivet
