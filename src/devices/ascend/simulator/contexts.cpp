// AscendCL: starting and stopping, cards and their contexts.

#include <cstdio>

#include "devices/ascend/simulator/runtime.h"

using namespace trivet::ascend::simulator;

aclError aclInit(const char* /*config_path*/) {
  return enter_in_any_phase(__func__, [] {
    initialize();
    std::fprintf(stderr,
                 "trivet: this is a simulation of the %s on the CPU; its speed says nothing about "
                 "a card's\n",
                 std::string(chip().name).c_str());
  });
}

aclError aclFinalize() {
  return enter_in_any_phase(__func__, [] { finalize(); });
}

aclError aclnnInit(const char* /*config_path*/) {
  return enter(__func__, [] { initialize_operators(); });
}

aclError aclnnFinalize() {
  return enter(__func__, [] { finalize_operators(); });
}

aclError aclsysGetCANNVersion(aclCANNPackageName /*name*/, aclCANNPackageVersion* version) {
  return enter(__func__, [&] { *version = {"8.1.RC1", "8", "1", "RC1"}; });
}

const char* aclGetRecentErrMsg() { return recent_error(); }

const char* aclrtGetSocName() {
  const char* name = nullptr;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
  enter(__func__, [&] { name = chip().name.data(); });
  return name;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return enter(__func__, [&] { *count = visible_cards(); });
}

aclError aclrtSetDevice(int32_t device) {
  return enter(__func__, [&] {
    Card& card = card_at(device);
    ++card.references;
    make_current(&card);
  });
}

aclError aclrtResetDevice(int32_t device) {
  return enter(__func__, [&] {
    Card& card = card_at(device);
    TRIVET_REQUIRE(card.references > 0, kNoContext, "device {} is not set", device);
    --card.references;
  });
}

aclError aclrtGetCurrentContext(aclrtContext* current) {
  return enter(__func__, [&] { *current = &current_card(); });
}

aclError aclrtSetCurrentContext(aclrtContext next) {
  return enter(__func__, [&] { make_current(next); });
}
