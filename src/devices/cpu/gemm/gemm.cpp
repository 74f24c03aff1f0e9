#include "devices/cpu/gemm/gemm.h"

#include "devices/cpu/gemm/worker.h"

namespace trivet::cpu {
namespace {

template <class T>
void multiply_matrices(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, bool adds) {
  if (c.rows == 0 || c.columns == 0) return;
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
