// AscendCL: streams, and the events and readings of the overflow status that they queue.

#include <chrono>
#include <cstring>

#include "devices/ascend/simulator/runtime.h"

using namespace trivet::ascend::simulator;

namespace {

using Clock = std::chrono::steady_clock;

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

void wait_for(Stream& stream, Stream::Ticket ticket) {
  stream.wait(ticket);
  if (const auto fault = stream.fault()) report_failure(kCoreFault, "AI Core fault in " + *fault);
}

Clock::time_point time_of(aclrtEvent handle) {
  const auto& event = find<EventHandle>(handle);
  TRIVET_REQUIRE(event.keeps_time, kInvalidParameter, "the event lacks ACL_EVENT_TIME_LINE");
  TRIVET_REQUIRE(event.record && !event.is_pending(), kInvalidParameter,
                 "the event has not been reached");
  return event.record->time;
}

}  // namespace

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
