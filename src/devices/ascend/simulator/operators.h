#pragma once

// aclnn's operators. Each refuses what the chip does, and returns the CPU's work that computes it.

#include "devices/ascend/simulator/executor.h"
#include "devices/cpu/kernels.h"

namespace trivet::ascend::simulator {

struct Pointwise {
  Formula formula;
  OpcodeDomain domain = OpcodeDomain::kAny;
  bool compares = false;
  bool divides = false;
};

struct WindowArguments {
  const aclIntArray* stride;
  const aclIntArray* padding;
  const aclIntArray* dilation;
};

// For a call that neither rounds nor overflows otherwise than on the CPU.
template <class Call>
Work exactly(Call call) {
  return [call = std::move(call)](const Arithmetic&) { cpu::run(call); };
}

// ---- Element by element ----

// A formula is never freed, so each is built once.
const Pointwise& pointwise(Opcode opcode);
Work unary(Arguments& read, const Pointwise& op, const aclTensor* self, aclTensor* out);
Work binary(Arguments& read, const Pointwise& op, const aclTensor* self, const aclTensor* other,
            aclTensor* out, const aclScalar* alpha = nullptr);
Work add(Arguments& read, const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
         aclTensor* out);
Work subtract(Arguments& read, const aclTensor* self, const aclTensor* other,
              const aclScalar* alpha, aclTensor* out);
Work where(Arguments& read, const aclTensor* condition, const aclTensor* self,
           const aclTensor* other, aclTensor* out);

// ---- Moving ----

Work copy(Arguments& read, aclTensor* self, const aclTensor* source);
Work fill(Arguments& read, aclTensor* self, const aclScalar* scalar);
Work arange(Arguments& read, const aclScalar* start, const aclScalar* end, const aclScalar* step,
            aclTensor* out);
Work cat(Arguments& read, const aclTensorList* tensors, int64_t dim, aclTensor* out);

// ---- Along dims ----

Work reduce(Arguments& read, Reducer reducer, const aclTensor* self, const aclIntArray* dims,
            bool keep_dims, std::optional<aclDataType> result_dtype, aclTensor* out);
Work find_extreme(Arguments& read, Reducer reducer, const aclTensor* self, int64_t dim,
                  bool keep_dim, aclTensor* out, aclTensor* indices);
Work cumsum(Arguments& read, const aclTensor* self, int64_t dim, aclDataType dtype, aclTensor* out);
Work sort(Arguments& read, const aclTensor* self, int64_t dim, bool descending, aclTensor* values,
          aclTensor* indices);

// ---- By index. An index that is out of range is a fault of the stream. ----

Work index_select(Arguments& read, const aclTensor* self, int64_t dim, const aclTensor* positions,
                  aclTensor* out);
Work scatter(Arguments& read, aclTensor* self, int64_t dim, const aclTensor* positions,
             const aclTensor* updates, int64_t reduction);

// ---- On the matrix unit ----

Work batch_matmul(Arguments& read, const aclTensor* self, const aclTensor* other, aclTensor* out,
                  int8_t math_type);

// ---- Windows ----

Work convolution(Arguments& read, const aclTensor* input, const aclTensor* weight,
                 const aclTensor* bias, const WindowArguments& window, bool transposed,
                 int64_t groups, aclTensor* output, int8_t math_type);
Work convolution_gradient(Arguments& read, const aclTensor* output_gradient, const aclTensor* input,
                          const aclTensor* weight, const WindowArguments& window, bool transposed,
                          int64_t groups, const aclBoolArray* output_mask, int8_t math_type,
                          aclTensor* input_gradient, aclTensor* weight_gradient);
// With `is_gradient` it reads the output and the indices, and writes the input.
Work max_pool(Arguments& read, bool is_gradient, const aclTensor* input, const aclIntArray* size,
              const WindowArguments& window, bool ceil_mode, const aclTensor* output,
              const aclTensor* indices);

}  // namespace trivet::ascend::simulator
