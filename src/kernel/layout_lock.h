#pragma once

#include <thread>

#include "base/small_vector.h"
#include "tensor/storage.h"

namespace trivet {

// Removing a tag moves a storage's elements, although to the program it only reads them. So it must
// not happen while another thread has a call that was translated for the old order.
//
// Locks are granted in the order in which they were asked for. A thread never waits for itself, and
// releases the host's lock while it waits.
class LayoutLock {
 public:
  using Storages = SmallVector<const Storage*, 8>;
  enum class Purpose : bool { kUse, kChange };

  LayoutLock(Storages storages, Purpose purpose);
  LayoutLock(const LayoutLock&) = delete;
  LayoutLock& operator=(const LayoutLock&) = delete;
  ~LayoutLock();

 private:
  struct Queue;

  static Queue& queue();
  bool conflicts_with(const LayoutLock& other) const;

  Storages storages_;
  Purpose purpose_;
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace trivet
