#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/ref.h"
#include "tensor/device_id.h"

namespace trivet {

// Says that a storage which programs see as [batch, channels, pixels] is really laid out as
// [batch, pixels, channels]. Only kernel/channels_last.h reads or sets it.
struct ChannelsLastTag {
  int64_t batch;
  int64_t channels;
  int64_t pixels;
  int64_t element_size;

  bool operator==(const ChannelsLastTag&) const = default;
};

// What graph mode's recorded calls have yet to do with a storage; see kernel/pending_work.h.
struct PendingUse {
  int number = -1;  // among the storages of the recorded calls, or -1 if none of them touches it
  uint32_t references = 0;  // that they hold
  bool is_written = false;
  bool is_lost = false;  // a flush failed before it was written
};

// A block of device memory, allocated at its first use.
class Storage final : public RefCounted {
 public:
  Storage(DeviceId device, int64_t bytes);
  // Borrows host memory, and keeps `owner` until the storage dies.
  Storage(void* data, int64_t bytes, Ref<RefCounted> owner);
  ~Storage() override;

  DeviceId device() const { return device_; }
  int64_t bytes() const { return bytes_; }
  bool is_allocated() const { return data_ != nullptr; }
  // Whether nothing has been written here, and no recorded call is going to be.
  bool is_new() const { return data_ == nullptr && !pending.is_written; }
  // Leaves out the references of recorded calls, which keep nothing alive.
  uint32_t outside_references() const { return use_count() - pending.references; }
  const Ref<RefCounted>& owner() const { return owner_; }

  // The memory as it physically is, for devices. Host code goes through kernel/host.h.
  std::byte* data() {
    if (data_ == nullptr) allocate();
    return data_;
  }
  // Trades memory with another storage on the same device, so that every view follows.
  void swap_memory(Storage& other);
  // Takes over the memory of a storage of the same size that is about to die.
  void take_memory(Storage& other) { std::swap(data_, other.data_); }

  // Counts the calls that wrote here, including those through `.data`, which autograd's versions
  // miss. It says nothing while the memory is exposed.
  uint64_t write_count() const { return write_count_; }
  void note_write() { ++write_count_; }

  // Exposed memory can be read and written unseen, through NumPy or a raw pointer.
  bool is_exposed() const { return has_escaped_ || is_lent_or_borrowed(); }
  bool is_lent_or_borrowed() const { return exposures_ > 0 || owner_; }
  void note_escape() { has_escaped_ = true; }
  void add_exposure() { ++exposures_; }
  void remove_exposure() {
    --exposures_;
    note_write();
  }

  const std::optional<ChannelsLastTag>& tag() const { return tag_; }
  void set_tag(std::optional<ChannelsLastTag> tag) { tag_ = tag; }

  PendingUse pending;
  // What the device has worked out from the contents and keeps for later calls, such as packed
  // weights. The device guards it, and compares write counts to tell whether it is stale.
  Ref<RefCounted> derived;

 private:
  void allocate();

  DeviceId device_;
  int64_t bytes_;
  std::byte* data_ = nullptr;
  Ref<RefCounted> owner_;
  uint64_t write_count_ = 0;
  std::atomic<int> exposures_ = 0;
  bool has_escaped_ = false;
  std::optional<ChannelsLastTag> tag_;
};

}  // namespace trivet
