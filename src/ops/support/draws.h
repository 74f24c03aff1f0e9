#pragma once

// Fills elements from a generator, taking its words just as PyTorch's CPU kernels do, so that one
// seed gives both the same weights and the same batches. Elements are filled in the order of their
// memory. Draws are made on the host, whatever the device; on `meta` nothing is drawn.

#include <cstdint>

#include "tensor/generator.h"
#include "tensor/operand.h"

namespace trivet {

inline Generator& or_default(const Ref<Generator>& generator) {
  return generator ? *generator : *default_generator();
}

// From [low, high), for a floating dtype.
void draw_uniform(const Operand& destination, double low, double high, Generator& generator);
void draw_normal(const Operand& destination, double mean, double deviation, Generator& generator);

// One draw at a time, in float64.
double next_uniform(Generator& generator);
double next_normal(Generator& generator);

enum class Bits : bool { k32, k64 };
// `low` plus a draw of that many bits modulo `range`, where a range of 0 stands for 2^64.
void draw_integers(const Operand& destination, int64_t low, uint64_t range, Bits bits,
                   Generator& generator);

// Shuffles 0, 1, ... into an int64 vector.
void draw_permutation(const Operand& destination, Generator& generator);

}  // namespace trivet
