#pragma once

// Pointwise ops on complex tensors, composed over their real and imaginary parts. PyTorch's
// gradient convention is that of a pair of reals, so the gradients follow from the composition.

#include "tensor/tensor.h"

namespace trivet::complex_form {

// Each takes the arguments of its op: see Pointwise::ComplexForm.
Tensor add(TensorList arguments);
Tensor sub(TensorList arguments);
Tensor mul(TensorList arguments);
Tensor div(TensorList arguments);
Tensor pow(TensorList arguments);
Tensor neg(TensorList arguments);
Tensor reciprocal(TensorList arguments);
Tensor abs(TensorList arguments);
Tensor exp(TensorList arguments);
Tensor log(TensorList arguments);
Tensor sqrt(TensorList arguments);
Tensor sin(TensorList arguments);
Tensor cos(TensorList arguments);
Tensor sinh(TensorList arguments);
Tensor cosh(TensorList arguments);
Tensor tanh(TensorList arguments);
Tensor tan(TensorList arguments);
Tensor asinh(TensorList arguments);
Tensor asin(TensorList arguments);
Tensor acos(TensorList arguments);
Tensor acosh(TensorList arguments);
Tensor atanh(TensorList arguments);
Tensor atan(TensorList arguments);
Tensor log1p(TensorList arguments);
Tensor log2(TensorList arguments);
Tensor log10(TensorList arguments);
Tensor expm1(TensorList arguments);
Tensor exp2(TensorList arguments);
Tensor rsqrt(TensorList arguments);
Tensor sigmoid(TensorList arguments);
Tensor sinc(TensorList arguments);
Tensor logaddexp(TensorList arguments);
Tensor eq(TensorList arguments);
Tensor ne(TensorList arguments);
Tensor isnan(TensorList arguments);
Tensor isinf(TensorList arguments);
Tensor isfinite(TensorList arguments);
Tensor where(TensorList arguments);

}  // namespace trivet::complex_form
