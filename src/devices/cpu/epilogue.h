#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "devices/cpu/tile/interpreter.h"

namespace trivet::cpu {

// Runs a product's epilogue on each part of the result while that part is still in cache.
// An algorithm reports every element of the result once, or else none: then `finish` does it all.
class EpilogueRun {
 public:
  // Below this many adjacent elements, a report costs more than a second pass does.
  static constexpr int64_t kShortestSpan = 32;

  EpilogueRun(const Epilogue& map, const Operand& result);

  // Itself if it takes reports about memory that starts here, and otherwise null. So a result that
  // is staged elsewhere needs no care.
  EpilogueRun* if_following(const void* result) {
    return tiling_ && result == result_ ? this : nullptr;
  }
  void finish() const;
  // How many bytes from the result the map's other operands of the same layout lie. A product has
  // time to fetch them while it multiplies.
  List<int64_t> companions() const { return companions_; }

  // One task's reports. Adjacent ones are joined, and so are the same columns of adjacent rows.
  // They run at `flush` at the latest.
  class Reporter {
   public:
    explicit Reporter(EpilogueRun& run);

    template <class T>
    void report(const T* first, int64_t count) {
      const int64_t position = first - static_cast<const T*>(run_.result_);
      if (runs_ == 1 && position == begin_ + length_) {
        length_ += count;
      } else if (count == length_ && position == begin_ + runs_ * run_.tiling_->columns()) {
        ++runs_;
      } else {
        flush();
        begin_ = position;
        length_ = count;
      }
    }
    void flush();

   private:
    EpilogueRun& run_;
    Interpreter interpreter_;
    int64_t begin_ = 0;
    int64_t length_ = 0;
    int64_t runs_ = 1;  // of that length, each a row after the last
  };

 private:
  void note_companion(const Operand& operand, const Operand& result);

  const MapCall* map_;
  SmallVector<int64_t, 4> companions_;
  const void* result_ = nullptr;
  std::optional<Tiling> tiling_;  // if it walks the result in the order of its addresses
  std::atomic<bool> has_reports_ = false;
};

}  // namespace trivet::cpu
