#pragma once

// The simulated hardware: a card's memory, and the streams that run its work.

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/ref.h"

namespace trivet::ascend::simulator {

struct Card {
  int references = 0;  // one for each aclrtSetDevice that has not been reset
  size_t allocated_bytes = 0;
  std::atomic<bool> has_overflowed = false;
};

// One allocation. Its address is in pages that nothing may read or write, so that host code which
// touches device memory crashes, as it does on a card. The contents are kept elsewhere.
class Block final : public RefCounted {
 public:
  Block(Card& owner, size_t size);  // throws std::bad_alloc
  ~Block() override;

  std::byte* address() const { return pages_; }
  std::byte* contents() const { return pages_ + span_; }
  // How much of a range of a reservation has physical memory.
  size_t mapped_bytes(size_t offset, size_t size) const;
  // Gives whole pages of the contents back to the host.
  void discard(size_t offset, size_t size) const;

  struct Mapping {
    size_t bytes;
    void* memory;
  };

  Card& card;
  const size_t bytes;
  std::atomic<int> queued_uses = 0;
  bool is_freed = false;
  bool is_reservation = false;  // addresses alone, which may be used only where they are mapped
  std::map<size_t, Mapping> mappings;  // by offset

 private:
  size_t span_;
  std::byte* pages_;
};

// Runs work in order on a thread of its own, and as late as a card may: not until the host waits
// or polls, or the queue is long. So a missing synchronization goes wrong every time.
//
// The host's threads must take turns with it.
class Stream {
 public:
  struct Task {
    const char* name;
    std::function<void()> work;
    std::vector<Ref<Block>> blocks;  // that the work reads or writes
  };
  using Ticket = uint64_t;  // stands for all the work up to a task

  Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();  // drops the work that has not started

  Ticket enqueue(Task task);
  Ticket last_ticket() const { return queued_; }
  bool is_idle();
  void start(Ticket ticket);
  void wait(Ticket ticket);
  // Of the first task that failed. A stream never recovers from it.
  std::optional<std::string> fault();

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_finished_;
  std::deque<Task> tasks_;
  Ticket queued_ = 0;
  Ticket started_ = 0;
  Ticket awaited_ = 0;
  Ticket finished_ = 0;
  bool is_stopping_ = false;
  std::optional<std::string> fault_;
  std::thread thread_;
};

}  // namespace trivet::ascend::simulator
