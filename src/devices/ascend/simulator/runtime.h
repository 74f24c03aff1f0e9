#pragma once

// The state behind the C interface, and the rules for using it. A call that breaks one returns an
// error and also says so on standard error, since nobody reads the status of a teardown.

#include <memory>
#include <stdexcept>

#include "base/error.h"
#include "base/function_ref.h"
#include "devices/ascend/cann_api.h"
#include "devices/ascend/simulator/card.h"
#include "devices/ascend/simulator/chip.h"

namespace trivet::ascend::simulator {

// CANN's codes, beyond those that the back end tells apart.
enum : aclError {
  kInvalidParameter = 100000,
  kUninitialized = 100001,
  kRepeatedFinalize = 100037,
  kInvalidDevice = 107001,
  kNoContext = 107002,
  kWrongContext = 107003,
  kInternalError = 500000,
  kCoreFault = 507015,
};

// Runs the body of a C function, one thread at a time, and turns an exception into its status.
// An `Error`, as from TRIVET_CHECK, is an operator's refusal of its arguments.
aclError enter(const char* function, FunctionRef<void()> body) noexcept;
// Unlike `enter`, this does not insist that the call comes between aclInit and aclFinalize.
aclError enter_in_any_phase(const char* function, FunctionRef<void()> body) noexcept;
// Of this thread's last call that failed, or null.
const char* recent_error();

// What follows is for such a body.

// Both end the call with this status. A failure is the card's, and a misuse the caller's.
[[noreturn]] void report_failure(aclError status, const std::string& message);
[[noreturn]] void report_misuse(aclError status, const std::string& message);
#define TRIVET_REQUIRE(condition, status, ...) \
  ((condition) ? void()                        \
               : ::trivet::ascend::simulator::report_misuse(status, fmt::format(__VA_ARGS__)))

// Something that the caller holds by its address, and must destroy exactly once.
struct Handle {
  virtual ~Handle() = default;
};
void add_handle(std::unique_ptr<Handle> handle, const char* kind);
Handle& find_handle(const void* address, const char* kind);
void destroy_handle(const void* address, const char* kind);

template <class T>
T* create(std::unique_ptr<T> handle) {
  T* address = handle.get();
  add_handle(std::move(handle), T::kKind);
  return address;
}
template <class T>
T& find(const void* address) {
  return static_cast<T&>(find_handle(address, T::kKind));
}

void initialize();
void finalize();  // whatever has not been released by then is a misuse
void initialize_operators();
void finalize_operators();
void require_operators();  // aclnnInit has been called

const Chip& chip();
int visible_cards();
Card& card_at(int32_t index);
// A context is the address of a card that has been set, and each thread has a current one.
void make_current(aclrtContext next);
Card& current_card();

struct StreamHandle final : Handle {
  static constexpr const char* kKind = "stream";

  Card& card = current_card();
  Stream stream;
};
Stream& stream_of(aclrtStream stream);  // which must be the current card's

size_t memory_bytes();  // of each card
bool is_device_memory(const void* address);

struct Location {
  Ref<Block> block;
  size_t offset;

  std::byte* contents() const { return block->contents() + offset; }
};
// Finds a range that must lie within one allocation on the current card.
Location locate(const void* address, size_t bytes);
void add_block(const Ref<Block>& block);
void remove_block(Block& block);
void require_room(const Card& card, size_t bytes);  // or the call is out of memory

// For tests: CANN starts only once in a process, and this forgets that it has.
void power_cycle();

}  // namespace trivet::ascend::simulator
