#include "devices/ascend/simulator/runtime.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <unordered_map>

namespace trivet::ascend::simulator {
namespace {

class Failure : public std::runtime_error {
 public:
  Failure(aclError code, const std::string& message, bool is_callers_fault = false)
      : std::runtime_error(message), status(code), is_misuse(is_callers_fault) {}

  aclError status;
  bool is_misuse;
};

struct Runtime {
  enum class Phase : uint8_t { kUnstarted, kRunning, kFinalized };
  struct Held {
    std::unique_ptr<Handle> handle;
    std::string_view kind;
  };

  Phase phase = Phase::kUnstarted;
  bool has_operators = false;
  const Chip* chip = nullptr;
  int visible_cards = 0;
  std::array<Card, kCards> cards;
  std::map<const std::byte*, Ref<Block>, std::greater<>> blocks;  // by address, highest first
  std::unordered_map<const void*, Held> handles;
};

// None of these has a destructor, so a call is answered at any point of the exit.
constinit std::mutex mutex;
Runtime* runtime = new Runtime;
constinit thread_local Card* context = nullptr;
constinit thread_local std::array<char, 1024> error_text{};

aclError record_failure(const char* function, const Failure& failure) {
  std::snprintf(error_text.data(), error_text.size(), "%s", failure.what());
  if (failure.is_misuse) {
    std::fprintf(stderr, "trivet: the Ascend simulator caught a misuse of %s: %s\n", function,
                 failure.what());
  }
  return failure.status;
}

void require_running(aclError status_if_finalized = kUninitialized) {
  using enum Runtime::Phase;
  TRIVET_REQUIRE(runtime->phase != kFinalized, status_if_finalized, "called after aclFinalize");
  TRIVET_REQUIRE(runtime->phase == kRunning, kUninitialized, "called before aclInit");
}

const Chip& chosen_chip() {
  const char* variable = std::getenv("TRIVET_SIMULATE");
  const std::string_view name = variable != nullptr ? variable : "";
  std::string choices;
  for (const Chip& known : kChips) {
    if (known.name == name) return known;
    choices += fmt::format("{}{}", choices.empty() ? "" : ", ", known.name);
  }
  throw Failure(kInvalidParameter,
                fmt::format("the chip to simulate must be one of {}, got '{}'", choices, name));
}

// CANN reads ascending ids, and stops at the first id or character that it cannot take.
int count_visible_cards() {
  const char* at = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  if (at == nullptr) return kCards;
  const char* end = at + std::strlen(at);
  for (int count = 0, previous = -1;; ++count) {
    int id = -1;
    const char* rest = std::from_chars(at, end, id).ptr;
    if (id <= previous || id >= kCards) return count;
    if (*rest != ',') return count + 1;
    previous = id;
    at = rest + 1;
  }
}

bool is_open_card(const void* address) {
  return std::ranges::any_of(
      runtime->cards, [&](const Card& card) { return &card == address && card.references > 0; });
}

Block* block_holding(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  const auto below = runtime->blocks.lower_bound(byte);
  if (below == runtime->blocks.end()) return nullptr;
  return byte < below->first + below->second->bytes ? below->second.get() : nullptr;
}

// Such as "allocation (2), tensor (1)".
std::string describe_leaks() {
  std::map<std::string_view, size_t> counts{{"allocation", runtime->blocks.size()}};
  for (const auto& [address, held] : runtime->handles) ++counts[held.kind];
  for (const Card& card : runtime->cards) counts["device reference"] += card.references;
  counts["aclnnInit"] = runtime->has_operators ? 1 : 0;
  std::string text;
  for (const auto& [kind, count] : counts) {
    if (count > 0) text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", kind, count);
  }
  return text;
}

}  // namespace

aclError enter_in_any_phase(const char* function, FunctionRef<void()> body) noexcept {
  const std::scoped_lock lock(mutex);
  const OpScope no_op(nullptr);  // CANN's messages know nothing of the caller's op
  try {
    body();
    return ACL_SUCCESS;
  } catch (const Failure& failure) {
    return record_failure(function, failure);
  } catch (const Error& refusal) {
    return record_failure(function, {ACLNN_ERR_PARAM_INVALID, refusal.what()});
  } catch (const std::bad_alloc&) {
    return record_failure(function, {ACL_ERROR_RT_MEMORY_ALLOCATION, "the host is out of memory"});
  } catch (const std::exception& error) {
    return record_failure(function, {kInternalError, error.what()});
  }
}

aclError enter(const char* function, FunctionRef<void()> body) noexcept {
  return enter_in_any_phase(function, [&] {
    require_running();
    body();
  });
}

const char* recent_error() { return error_text[0] != 0 ? error_text.data() : nullptr; }

void report_failure(aclError status, const std::string& message) { throw Failure(status, message); }

void report_misuse(aclError status, const std::string& message) {
  throw Failure(status, message, /*is_callers_fault=*/true);
}

void add_handle(std::unique_ptr<Handle> handle, const char* kind) {
  const void* address = handle.get();
  runtime->handles[address] = {std::move(handle), kind};
}

Handle& find_handle(const void* address, const char* kind) {
  TRIVET_REQUIRE(address != nullptr, ACLNN_ERR_PARAM_NULLPTR, "the {} is null", kind);
  const auto found = runtime->handles.find(address);
  TRIVET_REQUIRE(found != runtime->handles.end() && found->second.kind == kind, kInvalidParameter,
                 "the {} has been destroyed, or was never created", kind);
  return *found->second.handle;
}

void destroy_handle(const void* address, const char* kind) {
  find_handle(address, kind);
  runtime->handles.erase(address);
}

void initialize() {
  if (runtime->phase != Runtime::Phase::kUnstarted) {
    require_running();
    throw Failure(ACL_ERROR_REPEAT_INITIALIZE, "aclInit has been called already");
  }
  runtime->chip = &chosen_chip();
  runtime->visible_cards = count_visible_cards();
  runtime->phase = Runtime::Phase::kRunning;
}

void finalize() {
  require_running(kRepeatedFinalize);
  runtime->phase = Runtime::Phase::kFinalized;
  const std::string leaks = describe_leaks();
  runtime->handles.clear();  // which stops the streams' threads
  TRIVET_REQUIRE(leaks.empty(), kInternalError, "never released: {}", leaks);
}

void initialize_operators() {
  if (std::exchange(runtime->has_operators, true)) {
    throw Failure(ACL_ERROR_REPEAT_INITIALIZE, "aclnnInit has been called already");
  }
}

void finalize_operators() {
  require_operators();
  runtime->has_operators = false;
}

void require_operators() {
  TRIVET_REQUIRE(runtime->has_operators, kUninitialized,
                 "called before aclnnInit or after aclnnFinalize");
}

const Chip& chip() { return *runtime->chip; }

int visible_cards() { return runtime->visible_cards; }

Card& card_at(int32_t index) {
  if (index >= 0 && index < runtime->visible_cards) return runtime->cards[index];
  throw Failure(kInvalidDevice, fmt::format("the device id must be in [0, {}), got {}",
                                            runtime->visible_cards, index));
}

void make_current(aclrtContext next) {
  TRIVET_REQUIRE(is_open_card(next), kNoContext, "the context's device is not set");
  context = static_cast<Card*>(next);
}

Card& current_card() {
  TRIVET_REQUIRE(is_open_card(context), kNoContext, "this thread has no current context");
  return *context;
}

Stream& stream_of(aclrtStream stream) {
  auto& handle = find<StreamHandle>(stream);
  TRIVET_REQUIRE(&handle.card == &current_card(), kWrongContext,
                 "the stream belongs to another context");
  return handle.stream;
}

size_t memory_bytes() { return static_cast<size_t>(chip().memory_gib) << 30; }

bool is_device_memory(const void* address) { return block_holding(address) != nullptr; }

Location locate(const void* address, size_t bytes) {
  Block* block = block_holding(address);
  TRIVET_REQUIRE(block != nullptr, kInvalidParameter, "{} is not allocated device memory", address);
  TRIVET_REQUIRE(&block->card == &current_card(), kWrongContext, "{} is on another card", address);
  const size_t offset = static_cast<const std::byte*>(address) - block->address();
  TRIVET_REQUIRE(bytes <= block->bytes - offset, kInvalidParameter,
                 "{} bytes from byte {} overrun an allocation of {}", bytes, offset, block->bytes);
  TRIVET_REQUIRE(!block->is_reservation || block->mapped_bytes(offset, bytes) == bytes,
                 kInvalidParameter, "{} bytes from {} are not all mapped", bytes, address);
  return {Ref<Block>(block), offset};
}

void add_block(const Ref<Block>& block) { runtime->blocks.emplace(block->address(), block); }

void remove_block(Block& block) {
  block.is_freed = true;
  runtime->blocks.erase(block.address());
}

void require_room(const Card& card, size_t bytes) {
  if (const size_t free = memory_bytes() - card.allocated_bytes; bytes > free) {
    throw Failure(ACL_ERROR_RT_MEMORY_ALLOCATION,
                  fmt::format("cannot allocate {} bytes, with {} free", bytes, free));
  }
}

void power_cycle() {
  const std::scoped_lock lock(mutex);
  delete std::exchange(runtime, new Runtime);
}

}  // namespace trivet::ascend::simulator
