#pragma once

// Turns a convolution's pixels and taps into axes of a product.

#include <cstdint>
#include <vector>

#include "base/function_ref.h"
#include "devices/cpu/gemm/axis.h"
#include "kernel/call.h"

namespace trivet::cpu {

// An operand's strides in its spatial dims, and the field of an axis that they go to.
struct Placement {
  gemm::Field field;
  IntList strides;
};

// Each pixel of an image gathers pixels of a source image, one for each tap of the window. The
// pixels fall into regions, such as the interior, an edge or one phase of a stride, in which the
// same taps meet the source. The other taps meet padding, or fall between two strides.
class Windows {
 public:
  // From this many channels on, they make better runs than the taps do.
  static constexpr int64_t kManyChannels = 8;

  // Output pixels gather from the input.
  static Windows forward(const Window& window, IntList input_sizes, IntList output_sizes);
  // Input pixels gather from the output.
  static Windows backward(const Window& window, IntList input_sizes, IntList output_sizes);

  // Leaves out the taps at the window's border that meet nothing in any region.
  void drop_unused_taps();
  bool always_meet() const;
  // Takes labels of the two axes below.
  bool meet(int64_t region, int64_t tap) const;

  // Every pixel of every image, region by region. `images` steps through both operands.
  gemm::Axis pixels(const gemm::Loop& images, Placement own, Placement source) const;
  // Every tap of every channel. `channels` steps through both operands.
  gemm::Axis taps(const gemm::Loop& channels, Placement weight, Placement source) const;

 private:
  // Evenly spaced pixels or taps of one dim. A pixel's `source` plus a tap's is the pixel read.
  struct Series {
    int64_t count;
    int64_t first;
    int64_t step;
    int64_t source_first;
    int64_t source_step;
    int64_t label_first;
    int64_t label_step;
  };
  // The pixels of one phase, from `begin` up to `end`.
  struct Span {
    int64_t phase;
    int64_t begin;
    int64_t end;

    bool contains(const Span& other) const {
      return phase == other.phase && begin <= other.begin && other.end <= end;
    }
  };
  struct Dim {
    std::vector<Span> tap_spans;  // where each tap meets the source
    std::vector<Span> region_spans;
    std::vector<Series> regions;
    std::vector<Series> taps;

    void find_regions(int64_t size, int64_t period);
    // A label holds one index for each dim, the first dim's in its lowest bits.
    int label_bits() const;
  };
  using Loops = SmallVector<gemm::Loop, 6>;
  using NestVisitor = FunctionRef<void(const gemm::Offsets& origin, List<gemm::Loop> loops)>;

  // Visits each way to choose one series of every dim.
  void for_each_nest(std::vector<Series> Dim::* series, Placement own, Placement source,
                     NestVisitor visit) const;

  SmallVector<Dim, 3> dims_;
};

}  // namespace trivet::cpu
