#include "devices/cpu/instruction_set.h"

#include <fmt/format.h>
#include <hwy/targets.h>

#include <cstdlib>

#include "base/error.h"

namespace trivet::cpu {
namespace {

// Highway's targets are bits, and a lower one is better.
int64_t best_of(int64_t targets) { return targets & -targets; }

int64_t usable_targets() {
  static const int64_t targets = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET;
  return targets;
}

std::string_view name_of(int64_t target) {
  if (HWY_ARCH_X86 && target <= HWY_AVX3) return "avx512";
  if (target == HWY_AVX2) return "avx2";
  if (target == HWY_SSE4) return "sse4";
  if (target == HWY_SSSE3) return "ssse3";
  if (target == HWY_EMU128 || target == HWY_SCALAR) return "scalar";
  return HWY_ARCH_ARM ? "neon" : hwy::TargetName(target);
}

int64_t chosen_target = 0;  // 0 leaves the choice to Highway

// An exception cannot leave the loading of a library, so a bad value is a warning.
bool follow_environment() {
  const char* name = std::getenv("TRIVET_ISA");
  if (name == nullptr || *name == '\0') return false;
  try {
    use_instruction_set(name);
  } catch (const Error& error) {
    warn(fmt::format("TRIVET_ISA is ignored: {}", error.what()));
  }
  return true;
}

[[maybe_unused]] const bool kFollowsEnvironment = follow_environment();

}  // namespace

std::string_view instruction_set() {
  return name_of(chosen_target != 0 ? chosen_target : best_of(usable_targets()));
}

std::vector<std::string_view> instruction_sets() {
  std::vector<std::string_view> names;
  for (int64_t rest = usable_targets(); rest != 0; rest -= best_of(rest)) {
    names.push_back(name_of(best_of(rest)));
  }
  return names;
}

void use_instruction_set(std::string_view name) {
  int64_t rest = usable_targets();
  while (rest != 0 && name_of(best_of(rest)) != name) rest -= best_of(rest);
  TRIVET_CHECK_VALUE(rest != 0, "the instruction set must be one of {} on this machine, got '{}'",
                     fmt::format("{}", fmt::join(instruction_sets(), ", ")), name);
  chosen_target = best_of(rest);
  // Highway chooses anew whenever anyone asks it what is supported, so its answer has to change.
  hwy::SetSupportedTargetsForTest(rest);
  hwy::GetChosenTarget().Update(rest);
}

}  // namespace trivet::cpu
