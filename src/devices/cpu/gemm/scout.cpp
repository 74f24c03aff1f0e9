#include "devices/cpu/gemm/scout.h"

#include <algorithm>

namespace trivet::cpu::gemm {

template <class T>
void Scout<T>::start(const Layout& layout, const Operands<T>& operands, const Plan& plan,
                     const T* whole_b, int64_t part_rows) {
  layout_ = &layout;
  operands_ = &operands;
  whole_b_ = whole_b;
  part_rows_ = part_rows;
  // Where the rows of `a` lie side by side, a chunk spans many of them.
  a_row_unit_ = layout.rows.inner_loop().step.a == 1 ? Lookahead::kChunkBytes / sizeof(T) : 1;
  // Windows mostly read what their neighbors did, and listing them costs more than it saves.
  lists_rows_ = !layout.is_present;
  // A `b` that few rows read in place is a stream that the processor follows by itself.
  lists_b_ = plan.packs_b || layout.rows.size() > kFewRows;
}

template <class T>
void Scout<T>::enter(const Block& block, const std::optional<Block>& next, const T* c,
                     List<int64_t> companions) {
  a_rows_listed_ = round_up(part_rows_, a_row_unit_);
  c_rows_listed_ = 0;
  later_.clear();
  block_ = block;
  if (next && lists_b_ && !next->shares_b(block)) list_b(*next);
  if (!lists_rows_) return;
  if (next) {
    const Range rows{next->rows.first, std::min(a_rows_listed_, next->rows.count)};
    list_for_later(operands_->a + layout_->batches.at(next->batch).a, &Offsets::a, layout_->rows,
                   rows, layout_->depth, next->depth);
  }
  a_ = operands_->a + layout_->batches.at(block.batch).a;
  c_ = c;
  companions_ = companions;
  a_depth_.measure(layout_->depth, &Offsets::a, block.depth, sizeof(T));
  c_columns_.measure(layout_->columns, &Offsets::c, block.columns, sizeof(T));
}

template <class T>
Lookahead::Chunks Scout<T>::during(Range part) {
  soon_.clear();
  if (lists_rows_) list_rows(part.end() + part_rows_);
  soon_.take_part(later_, ceil_div(block_.rows.count - part.first, part.count));
  return soon_.chunks();
}

template <class T>
void Scout<T>::list_rows(int64_t horizon) {
  if (c_ != nullptr && measure_rows(&Offsets::c, c_rows_listed_, horizon)) {
    soon_.add(c_, first_, c_columns_);
    for (const int64_t distance : companions_) {
      soon_.add(reinterpret_cast<const std::byte*>(c_) + distance, first_, c_columns_);
    }
  }
  if (measure_rows(&Offsets::a, a_rows_listed_, round_up(horizon, a_row_unit_))) {
    soon_.add(a_, first_, a_depth_);
  }
}

template <class T>
bool Scout<T>::measure_rows(Field field, int64_t& listed, int64_t horizon) {
  horizon = std::min(horizon, block_.rows.count);
  if (listed >= horizon) return false;
  first_.measure(layout_->rows, field, {block_.rows.first + listed, horizon - listed}, sizeof(T));
  listed = horizon;
  return true;
}

template <class T>
void Scout<T>::list_for_later(const T* data, Field field, const Axis& rows, Range row_range,
                              const Axis& columns, Range column_range) {
  first_.measure(rows, field, row_range, sizeof(T));
  second_.measure(columns, field, column_range, sizeof(T));
  later_.add(data, first_, second_);
}

template <class T>
void Scout<T>::list_b(const Block& block) {
  if (whole_b_ == nullptr) {
    return list_for_later(operands_->b + layout_->batches.at(block.batch).b, &Offsets::b,
                          layout_->depth, block.depth, layout_->columns, block.columns);
  }
  const int64_t width = kernels<T>().panel_width;
  const Panels<const T> panels = block_in_whole_b(*layout_, whole_b_, width, block);
  const Axis starts(Loop{ceil_div(block.columns.count, width), {.b = panels.panel_stride}});
  const Axis elements(Loop{block.depth.count * width, {.b = 1}});
  list_for_later(panels.data, &Offsets::b, starts, {0, starts.size()}, elements,
                 {0, elements.size()});
}

template class Scout<float>;
template class Scout<double>;

}  // namespace trivet::cpu::gemm
