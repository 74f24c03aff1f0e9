#pragma once

#include <optional>

#include "devices/cpu/gemm/block.h"
#include "devices/cpu/gemm/lookahead.h"

namespace trivet::cpu::gemm {

// Lists the memory that a worker needs next: `a` and `c` one part of the rows ahead, and the next
// block's `b` over the whole of this block.
template <class T>
class Scout {
 public:
  // `whole_b` is optional.
  void start(const Layout& layout, const Operands<T>& operands, const Plan& plan, const T* whole_b,
             int64_t part_rows);
  // `c` is null if this block does not write it. `companions` are operands of the epilogue, by
  // their distance from `c` in bytes.
  void enter(const Block& block, const std::optional<Block>& next, const T* c,
             List<int64_t> companions);
  // For the kernel that multiplies these of the block's rows.
  Lookahead::Chunks during(Range part);

 private:
  // Measures the rows from `listed` up to `horizon` into `first_`, and says whether there are any.
  bool measure_rows(Field field, int64_t& listed, int64_t horizon);
  void list_for_later(const T* data, Field field, const Axis& rows, Range row_range,
                      const Axis& columns, Range column_range);
  void list_rows(int64_t horizon);
  void list_b(const Block& block);

  const Layout* layout_;
  const Operands<T>* operands_;
  const T* whole_b_;
  int64_t part_rows_;
  int64_t a_row_unit_;
  bool lists_rows_;
  bool lists_b_;

  Block block_;
  const T* a_;
  const T* c_;
  List<int64_t> companions_;
  int64_t a_rows_listed_;
  int64_t c_rows_listed_;

  Footprint a_depth_, c_columns_, first_, second_;
  Lookahead soon_, later_;
};

}  // namespace trivet::cpu::gemm
