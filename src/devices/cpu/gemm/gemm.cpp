#include "devices/cpu/gemm/gemm.h"

#include <array>
#include <cstdlib>

#include "devices/cpu/gemm/worker.h"

namespace trivet::cpu {
namespace {

constexpr int64_t kLongestDirectSide = 256;

class Table {
 public:
  Table(int64_t count, int64_t step) {
    for (int64_t i = 0; i < count; ++i) offsets_[i] = i * step;
  }
  const int64_t* data() const { return offsets_.data(); }

 private:
  std::array<int64_t, kLongestDirectSide> offsets_;
};

// Planning would take a tenth of the time of a product that is small, and laid out for the kernel.
template <class T>
bool needs_no_plan(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  constexpr int64_t kLargestB = 8 * 1024;
  return b.column_stride == 1 && c.column_stride == 1 &&
         b.columns % gemm::kernels<T>().lanes == 0 && b.rows > 0 &&
         b.rows * std::abs(b.row_stride) <= kLargestB &&
         std::max(a.rows, a.columns) <= kLongestDirectSide;
}

template <class T>
void multiply_directly(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, bool adds) {
  const gemm::Kernels<T>& kernels = gemm::kernels<T>();
  const Table a_rows(a.rows, a.row_stride);
  const Table a_columns(a.columns, a.column_stride);
  const Table c_rows(c.rows, c.row_stride);
  const gemm::Range depth{0, a.columns};
  kernels.multiply_tiles({.rows = c.rows,
                          .columns = c.columns,
                          .runs = {&depth, 1},
                          .a = {a.data, a_rows.data(), a_columns.data()},
                          .b = {b.data, b.row_stride, kernels.panel_width},
                          .addend = {adds ? c.data : nullptr, c_rows.data()},
                          .c = {c.data, c_rows.data()},
                          .a_step = a.column_stride});
}

template <class T>
void multiply_matrices(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, bool adds) {
  if (c.rows == 0 || c.columns == 0) return;
  if (needs_no_plan(a, b, c)) return multiply_directly(a, b, c, adds);
  gemm::Layout layout = layout_of<T>(a, b, c);
  gemm::Operands<T> operands{a.data, b.data, adds ? c.data : nullptr, c.data};

  const gemm::Machine machine = gemm::machine_for<T>();
  const gemm::Method method = orient(layout, operands, machine);
  run_plan(layout, operands, make_plan(layout, machine, method, 1, 1));
}

}  // namespace

template <class T>
void Gemm<T>::multiply(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  multiply_matrices(a, b, c, false);
}

template <class T>
void Gemm<T>::multiply_add(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  multiply_matrices(a, b, c, true);
}

template struct Gemm<float>;
template struct Gemm<double>;

}  // namespace trivet::cpu
