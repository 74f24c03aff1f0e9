#pragma once

// Loads CANN, or the simulator in its place, and calls into it.

#include <string>

#include "devices/ascend/cann_api.h"

namespace trivet::ascend {

// Whether TRIVET_SIMULATE names a chip.
bool is_simulated();

// Loads and initializes the libraries, and returns the number of cards. Throws, with the remedy, if
// there is no supported release or no card.
int start_cann();
// The two ends of the teardown, between which the devices are reset.
void finalize_operators() noexcept;
void finalize_runtime() noexcept;

// Null if no loaded library has it.
void* find_symbol(const char* name);
void* required_symbol(const char* name);

// "<function> failed with error <status>: <CANN's message>".
std::string describe_failure(const char* function, aclError status);
// Throws unless the status is a success.
void check(const char* function, aclError status);

}  // namespace trivet::ascend

// A function of cann_api.h, looked up once.
#define TRIVET_CANN(name)                                                            \
  [] {                                                                               \
    static const auto kFunction =                                                    \
        reinterpret_cast<decltype(&name)>(::trivet::ascend::required_symbol(#name)); \
    return kFunction;                                                                \
  }()
// Calls it, and throws if it fails.
#define TRIVET_CANN_CHECK(name, ...) ::trivet::ascend::check(#name, TRIVET_CANN(name)(__VA_ARGS__))
