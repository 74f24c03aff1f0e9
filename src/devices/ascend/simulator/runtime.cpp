// AscendCL: starting and stopping, contexts, streams, events and memory.

#include "devices/ascend/simulator/runtime.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <unordered_map>

namespace trivet::ascend::simulator {
namespace {

using Clock = std::chrono::steady_clock;

class Failure : public std::runtime_error {
 public:
  Failure(aclError code, const std::string& message, bool is_callers_fault = false)
      : std::runtime_error(message), status(code), is_misuse(is_callers_fault) {}

  aclError status;
  bool is_misuse;
};

struct StreamHandle final : Handle {
  static constexpr const char* kKind = "stream";

  Card& card = current_card();
  Stream stream;
};

struct EventHandle final : Handle {
  static constexpr const char* kKind = "event";

  // Shared with the stream, since an event may be destroyed or recorded again meanwhile.
  struct Record {
    Stream* stream;  // alive until the record is reached
    Stream::Ticket ticket;
    Clock::time_point time;
    std::atomic<bool> is_reached;
  };

  bool is_pending() const { return record && !record->is_reached; }

  bool keeps_time = false;
  std::shared_ptr<Record> record;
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
constinit thread_local std::array<char, 1024> recent_error{};

aclError record_failure(const char* function, const Failure& failure) {
  std::snprintf(recent_error.data(), recent_error.size(), "%s", failure.what());
  if (failure.is_misuse) {
    std::fprintf(stderr, "trivet: the Ascend simulator caught a misuse of %s: %s\n", function,
                 failure.what());
  }
  return failure.status;
}

aclError guarded(const char* function, FunctionRef<void()> body) noexcept {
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

Card& card_at(int32_t index) {
  if (index >= 0 && index < runtime->visible_cards) return runtime->cards[index];
  throw Failure(kInvalidDevice, fmt::format("the device id must be in [0, {}), got {}",
                                            runtime->visible_cards, index));
}

bool is_open_card(const void* address) {
  return std::ranges::any_of(
      runtime->cards, [&](const Card& card) { return &card == address && card.references > 0; });
}

size_t memory_bytes() { return static_cast<size_t>(chip().memory_gib) << 30; }

Block* block_holding(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  const auto below = runtime->blocks.lower_bound(byte);
  if (below == runtime->blocks.end()) return nullptr;
  return byte < below->first + below->second->bytes ? below->second.get() : nullptr;
}

void wait_for(Stream& stream, Stream::Ticket ticket) {
  stream.wait(ticket);
  if (const auto fault = stream.fault()) throw Failure(kCoreFault, "AI Core fault in " + *fault);
}

Clock::time_point time_of(aclrtEvent handle) {
  const auto& event = find<EventHandle>(handle);
  TRIVET_REQUIRE(event.keeps_time, kInvalidParameter, "the event lacks ACL_EVENT_TIME_LINE");
  TRIVET_REQUIRE(event.record && !event.is_pending(), kInvalidParameter,
                 "the event has not been reached");
  return event.record->time;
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

aclError enter(const char* function, FunctionRef<void()> body) noexcept {
  return guarded(function, [&] {
    require_running();
    body();
  });
}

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

const Chip& chip() { return *runtime->chip; }

void require_operators() {
  TRIVET_REQUIRE(runtime->has_operators, kUninitialized,
                 "called before aclnnInit or after aclnnFinalize");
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

using namespace trivet::ascend::simulator;

// ---- Starting and stopping ----

aclError aclInit(const char* /*config_path*/) {
  return guarded(__func__, [] {
    if (runtime->phase != Runtime::Phase::kUnstarted) {
      require_running();
      throw Failure(ACL_ERROR_REPEAT_INITIALIZE, "aclInit has been called already");
    }
    runtime->chip = &chosen_chip();
    runtime->visible_cards = count_visible_cards();
    runtime->phase = Runtime::Phase::kRunning;
    std::fprintf(stderr,
                 "trivet: this is a simulation of the %s on the CPU; its speed says nothing about "
                 "a card's\n",
                 std::string(chip().name).c_str());
  });
}

aclError aclFinalize() {
  return guarded(__func__, [] {
    require_running(kRepeatedFinalize);
    runtime->phase = Runtime::Phase::kFinalized;
    const std::string leaks = describe_leaks();
    runtime->handles.clear();  // which stops the streams' threads
    TRIVET_REQUIRE(leaks.empty(), kInternalError, "never released: {}", leaks);
  });
}

aclError aclnnInit(const char* /*config_path*/) {
  return enter(__func__, [] {
    if (std::exchange(runtime->has_operators, true)) {
      throw Failure(ACL_ERROR_REPEAT_INITIALIZE, "aclnnInit has been called already");
    }
  });
}

aclError aclnnFinalize() {
  return enter(__func__, [] {
    require_operators();
    runtime->has_operators = false;
  });
}

aclError aclsysGetCANNVersion(aclCANNPackageName /*name*/, aclCANNPackageVersion* version) {
  return enter(__func__, [&] { *version = {"8.1.RC1", "8", "1", "RC1"}; });
}

const char* aclGetRecentErrMsg() { return recent_error[0] != 0 ? recent_error.data() : nullptr; }

// ---- Cards and contexts ----

const char* aclrtGetSocName() {
  const char* name = nullptr;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
  enter(__func__, [&] { name = chip().name.data(); });
  return name;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return enter(__func__, [&] { *count = runtime->visible_cards; });
}

aclError aclrtSetDevice(int32_t device) {
  return enter(__func__, [&] {
    context = &card_at(device);
    ++context->references;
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
  return enter(__func__, [&] {
    TRIVET_REQUIRE(is_open_card(next), kNoContext, "the context's device is not set");
    context = static_cast<Card*>(next);
  });
}

// ---- Streams and events ----

aclError aclrtCreateStream(aclrtStream* stream) {
  return enter(__func__, [&] { *stream = create(std::make_unique<StreamHandle>()); });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return enter(__func__, [&] {
    TRIVET_REQUIRE(stream_of(stream).is_idle(), kInvalidParameter, "the stream has queued work");
    destroy_handle(stream, StreamHandle::kKind);
  });
}

aclError aclrtSynchronizeStream(aclrtStream handle) {
  return enter(__func__, [&] {
    Stream& stream = stream_of(handle);
    wait_for(stream, stream.last_ticket());
  });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* handle, uint32_t flag) {
  return enter(__func__, [&] {
    current_card();
    auto event = std::make_unique<EventHandle>();
    event->keeps_time = (flag & ACL_EVENT_TIME_LINE) != 0;
    *handle = create(std::move(event));
  });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return enter(__func__, [&] { destroy_handle(event, EventHandle::kKind); });
}

aclError aclrtRecordEvent(aclrtEvent handle, aclrtStream stream) {
  return enter(__func__, [&] {
    auto& event = find<EventHandle>(handle);
    const auto record = std::make_shared<EventHandle::Record>();
    const auto reach = [record] {
      record->time = Clock::now();
      record->is_reached = true;
    };
    record->stream = &stream_of(stream);
    record->ticket = record->stream->enqueue({"aclrtRecordEvent", reach});
    event.record = record;
  });
}

aclError aclrtQueryEventStatus(aclrtEvent handle, aclrtEventRecordedStatus* status) {
  return enter(__func__, [&] {
    const auto& event = find<EventHandle>(handle);
    const bool is_pending = event.is_pending();
    if (is_pending) event.record->stream->start(event.record->ticket);
    *status = is_pending ? ACL_EVENT_RECORDED_STATUS_NOT_READY : ACL_EVENT_RECORDED_STATUS_COMPLETE;
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent handle) {
  return enter(__func__, [&] {
    const auto& event = find<EventHandle>(handle);
    if (event.is_pending()) wait_for(*event.record->stream, event.record->ticket);
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return enter(__func__, [&] {
    *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

// ---- Memory ----

aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy /*policy*/) {
  return enter(__func__, [&] {
    Card& card = current_card();
    TRIVET_REQUIRE(bytes > 0, kInvalidParameter, "the size is 0");
    require_room(card, bytes);
    const auto block = trivet::Ref<Block>::make(card, bytes);
    add_block(block);
    card.allocated_bytes += bytes;
    *address = block->address();
  });
}

aclError aclrtFree(void* address) {
  return enter(__func__, [&] {
    const auto [block, offset] = locate(address, 0);
    TRIVET_REQUIRE(offset == 0, kInvalidParameter, "{} is inside an allocation", address);
    TRIVET_REQUIRE(block->queued_uses == 0, kInvalidParameter, "queued work still uses {}",
                   address);
    TRIVET_REQUIRE(!block->is_reservation, kInvalidParameter, "{} is a reservation", address);
    block->card.allocated_bytes -= block->bytes;
    remove_block(*block);
  });
}

aclError aclrtMemcpy(void* destination, size_t capacity, const void* source, size_t bytes,
                     aclrtMemcpyKind kind) {
  return enter(__func__, [&] {
    TRIVET_REQUIRE(bytes <= capacity, kInvalidParameter, "{} bytes do not fit in {}", bytes,
                   capacity);
    if (bytes == 0) return;
    const bool is_upload = kind == ACL_MEMCPY_HOST_TO_DEVICE;
    const void* host = is_upload ? source : destination;
    TRIVET_REQUIRE(block_holding(host) == nullptr, kInvalidParameter, "{} is not host memory",
                   host);
    std::byte* device = locate(is_upload ? destination : source, bytes).contents();
    std::memcpy(is_upload ? device : destination, is_upload ? source : device, bytes);
  });
}

aclError aclrtGetMemInfo(aclrtMemAttr /*memory*/, size_t* free, size_t* total) {
  return enter(__func__, [&] {
    *free = memory_bytes() - current_card().allocated_bytes;
    *total = memory_bytes();
  });
}

// ---- The overflow status ----

aclError aclrtGetOverflowStatus(void* status, size_t bytes, aclrtStream stream) {
  return enter(__func__, [&] {
    constexpr size_t kStatusBytes = 64;
    TRIVET_REQUIRE(bytes == kStatusBytes, kInvalidParameter, "the status has {} bytes, got {}",
                   kStatusBytes, bytes);
    const Location location = locate(status, bytes);
    const auto write = [location] {
      std::memset(location.contents(), 0, kStatusBytes);
      *location.contents() = static_cast<std::byte>(location.block->card.has_overflowed.load());
    };
    stream_of(stream).enqueue({"aclrtGetOverflowStatus", write, {location.block}});
  });
}

aclError aclrtResetOverflowStatus(aclrtStream stream) {
  return enter(__func__, [&] {
    const auto reset = [card = &current_card()] { card->has_overflowed = false; };
    stream_of(stream).enqueue({"aclrtResetOverflowStatus", reset});
  });
}
