// Attention in tiles that stay in cache, so that the matrix of scores never exists. Operands are
// staged in dense buffers, which converts their dtype and undoes the strides of interleaved heads.

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <vector>

#include "base/element.h"
#include "base/thread_pool.h"
#include "devices/cpu/attention_rows.h"
#include "devices/cpu/convert.h"
#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/scratch.h"

namespace trivet::cpu {
namespace {

constexpr int64_t kTileQueries = 64;
// With no more queries than this, a key is used too seldom for staging it to pay.
constexpr int64_t kFewQueries = 4;
// The forward pass stages each block of keys once for this many queries.
constexpr int64_t kTaskQueries = 8 * kTileQueries;

struct Span {
  int64_t first;
  int64_t count;

  int64_t end() const { return first + count; }
  // The piece of at most `length` that begins at `start`.
  Span piece(int64_t start, int64_t length) const {
    return {start, std::min(length, end() - start)};
  }
};

struct Sizes {
  explicit Sizes(const Attention& attention)
      : heads(attention.query.sizes[0] * attention.query.sizes[1]),
        queries(attention.query.sizes[2]),
        keys(attention.key.sizes[2]),
        key_width(attention.key.sizes[3]),
        value_width(attention.value.sizes[3]) {}

  // As many as keep a block of keys or values in L1.
  int64_t tile_keys() const {
    const int64_t fitting = 8192 / std::max<int64_t>({key_width, value_width, 32});
    return std::min(keys, std::max<int64_t>(fitting / kScorePadding * kScorePadding, 64));
  }
  int64_t tile_stride() const { return round_up(tile_keys(), kScorePadding); }

  int64_t heads;  // over the whole batch
  int64_t queries;
  int64_t keys;
  int64_t key_width;
  int64_t value_width;
};

// Some rows of one head's matrix. An operand of three dims has one column.
Block rows_of(const Operand& operand, int64_t head, Span rows) {
  const int64_t offset = head / operand.sizes[1] * operand.strides[0] +
                         head % operand.sizes[1] * operand.strides[1] +
                         rows.first * operand.strides[2];
  std::byte* data = operand.data() + offset * size_of(operand.dtype);
  if (operand.rank() == 3) return Block::row(data, operand.dtype, rows.count, operand.strides[2]);
  return {
      data, operand.dtype, rows.count, operand.sizes[3], operand.strides[2], operand.strides[3]};
}

Block transposed(Block block) {
  std::swap(block.rows, block.columns);
  std::swap(block.row_stride, block.column_stride);
  return block;
}

template <class T>
Matrix<T> dense(const Scratch<T>& buffer, int64_t rows, int64_t columns) {
  return {buffer.data(), rows, columns, columns};
}

template <class T>
Matrix<T> staged(const Block& block, const Scratch<T>& buffer) {
  load_block(block, buffer.data());
  return dense(buffer, block.rows, block.columns);
}

template <class T>
Matrix<T> staged_keys(const Block& block, const Scratch<T>& buffer, const Sizes& sizes) {
  if (sizes.queries > kFewQueries || block.dtype != kComputeDTypeOf<T>)
    return staged(block, buffer);
  return {reinterpret_cast<T*>(block.data), block.rows, block.columns, block.row_stride,
          block.column_stride};
}

template <class T>
Matrix<T> zeroed(const Scratch<T>& buffer, int64_t rows, int64_t columns) {
  std::fill_n(buffer.data(), rows * columns, T{0});
  return dense(buffer, rows, columns);
}

template <class T>
void scale_values(T* values, int64_t count, T factor) {
  for (int64_t i = 0; i < count; ++i) values[i] *= factor;
}

// Makes the tiles of scores of one head, for one block of keys at a time.
template <class T>
class Scorer {
 public:
  static constexpr T kHidden = -std::numeric_limits<T>::infinity();

  explicit Scorer(const Attention& attention)
      : attention_(attention),
        sizes_(attention),
        key_buffer_(sizes_.tile_keys() * sizes_.key_width),
        scores_(kTileQueries * sizes_.tile_stride()) {}

  Matrix<T> scaled_queries(int64_t head, Span queries, const Scratch<T>& buffer) const {
    const Matrix<T> query = staged(rows_of(attention_.query, head, queries), buffer);
    scale_values(query.data, query.rows * query.columns, static_cast<T>(attention_.scale));
    return query;
  }

  void set_keys(int64_t head, Span keys) {
    head_ = head;
    keys_ = keys;
    key_ = staged_keys(transposed(rows_of(attention_.key, head, keys)), key_buffer_, sizes_);
  }

  // The tile ends at the last key that one of the queries sees, so it may have no columns.
  ScoreTile<T> score(Span queries, Matrix<const T> query) {
    const int64_t first_visible = attention_.causal ? queries.first + 1 - keys_.first : keys_.count;
    const int64_t reach = std::clamp<int64_t>(first_visible + queries.count - 1, 0, keys_.count);
    Matrix<T> scores{scores_.data(), queries.count, reach, sizes_.tile_stride()};
    if (attention_.mask.defined()) {
      scores.columns = load_mask(queries, scores);
      Gemm<T>::multiply_add(query, key_.column_range(0, scores.columns), scores);
    } else {
      Gemm<T>::multiply(query, key_.column_range(0, scores.columns), scores);
    }
    return {scores, first_visible};
  }

 private:
  // Starts the scores at what the mask adds, and returns how many columns are worth computing.
  int64_t load_mask(Span queries, Matrix<T> scores) const {
    const Block mask = rows_of(attention_.mask, head_, queries);
    int64_t reach = 0;
    for (int64_t i = 0; i < scores.rows; ++i) {
      T* row = scores.at(i, 0);
      const int64_t offset = i * mask.row_stride + keys_.first * mask.column_stride;
      load_block(Block::row(mask.data + offset * size_of(mask.dtype), mask.dtype, scores.columns,
                            mask.column_stride),
                 row);
      if (mask.dtype == DType::kBool) {
        for (int64_t j = 0; j < scores.columns; ++j) row[j] = row[j] == 0 ? kHidden : 0;
      }
      int64_t end = scores.columns;
      while (end > reach && row[end - 1] == kHidden) --end;
      reach = end;
    }
    return std::min(round_up(reach, kScorePadding), scores.columns);
  }

  const Attention& attention_;
  Sizes sizes_;
  Scratch<T> key_buffer_;
  Scratch<T> scores_;
  int64_t head_ = 0;
  Span keys_{};
  Matrix<T> key_{};  // transposed
};

// A task is some of the queries of one head.
template <class T>
class ForwardWorker {
 public:
  static int64_t task_count(const Sizes& sizes) { return sizes.heads * tasks_per_head(sizes); }

  explicit ForwardWorker(const AttentionCall& call)
      : call_(call), sizes_(call.attention), scorer_(call.attention) {}

  void run(int64_t task) {
    const int64_t head = task / tasks_per_head(sizes_);
    const Span queries =
        Span{0, sizes_.queries}.piece(task % tasks_per_head(sizes_) * kTaskQueries, kTaskQueries);
    const Matrix<T> query = scorer_.scaled_queries(head, queries, queries_);
    const Matrix<T> output = zeroed(outputs_, queries.count, sizes_.value_width);
    std::fill_n(maxima_.data(), queries.count, Scorer<T>::kHidden);
    std::fill_n(sums_.data(), queries.count, T{0});

    const Span seen{0, call_.attention.causal ? std::min(sizes_.keys, queries.end()) : sizes_.keys};
    for (int64_t first = 0; first < seen.count; first += sizes_.tile_keys()) {
      add_keys(head, queries, seen.piece(first, sizes_.tile_keys()), query, output);
    }
    finish(head, queries, output);
  }

 private:
  static int64_t tasks_per_head(const Sizes& sizes) {
    return ceil_div(sizes.queries, kTaskQueries);
  }

  void add_keys(int64_t head, Span queries, Span keys, Matrix<T> query, Matrix<T> output) {
    scorer_.set_keys(head, keys);
    const Matrix<T> value =
        staged_keys(rows_of(call_.attention.value, head, keys), values_, sizes_);
    for (int64_t row = 0; row < queries.count; row += kTileQueries) {
      const Span part = queries.piece(queries.first + row, kTileQueries);
      const ScoreTile<T> tile = scorer_.score(part, query.row_range(row, part.count));
      if (tile.scores.columns == 0) continue;
      rows_.exponentiate(tile, {&maxima_[row], &sums_[row], corrections_.data()});
      for (int64_t i = 0; i < part.count; ++i) {
        if (corrections_[i] != 1)
          scale_values(output.at(row + i, 0), output.columns, corrections_[i]);
      }
      Gemm<T>::multiply_add(tile.scores, value.row_range(0, tile.scores.columns),
                            output.row_range(row, part.count));
    }
  }

  void finish(int64_t head, Span queries, Matrix<T> output) {
    T* log_sum_exp = maxima_.data();
    for (int64_t i = 0; i < queries.count; ++i) {
      const bool blind = sums_[i] == 0;
      scale_values(output.at(i, 0), output.columns, blind ? 0 : 1 / sums_[i]);
      log_sum_exp[i] = blind ? 0 : maxima_[i] + std::log(sums_[i]);
    }
    store_block(output.data, rows_of(call_.output, head, queries));
    store_block(log_sum_exp, rows_of(call_.log_sum_exp, head, queries));
  }

  const AttentionCall& call_;
  Sizes sizes_;
  const AttentionRows<T>& rows_ = AttentionRows<T>::get();
  Scorer<T> scorer_;
  int64_t most_queries_ = std::min(sizes_.queries, kTaskQueries);
  Scratch<T> queries_{most_queries_ * sizes_.key_width};
  Scratch<T> values_{sizes_.tile_keys() * sizes_.value_width};
  Scratch<T> outputs_{most_queries_ * sizes_.value_width};
  Scratch<T> maxima_{most_queries_};
  Scratch<T> sums_{most_queries_};
  Scratch<T> corrections_{kTileQueries};
};

// A task is a whole head, so that no two threads add to one gradient.
template <class T>
class GradientWorker {
 public:
  static int64_t task_count(const Sizes& sizes) { return sizes.heads; }

  explicit GradientWorker(const AttentionGradientCall& call)
      : call_(call), sizes_(call.attention), scorer_(call.attention) {
    // Vectors read past a tile's columns, where a stray denormal would slow them down.
    zeroed(score_gradients_, kTileQueries, sizes_.tile_stride());
  }

  void run(int64_t head) {
    const Span queries{0, sizes_.queries};
    query_ = scorer_.scaled_queries(head, queries, queries_);
    output_gradient_ = staged(rows_of(call_.output_gradient, head, queries), output_gradients_);
    rows_.dot_rows(staged(rows_of(call_.output, head, queries), outputs_), output_gradient_,
                   means_.data());
    load_block(rows_of(call_.log_sum_exp, head, queries), log_sum_exp_.data());
    query_gradient_ = zeroed(query_gradients_, sizes_.queries, sizes_.key_width);
    for (int64_t first = 0; first < sizes_.keys; first += sizes_.tile_keys()) {
      add_keys(head, Span{0, sizes_.keys}.piece(first, sizes_.tile_keys()));
    }
    scale_values(query_gradient_.data, sizes_.queries * sizes_.key_width,
                 static_cast<T>(call_.attention.scale));
    store_block(query_gradient_.data, rows_of(call_.query_gradient, head, queries));
  }

 private:
  void add_keys(int64_t head, Span keys) {
    scorer_.set_keys(head, keys);
    const Matrix<T> key = staged_keys(rows_of(call_.attention.key, head, keys), keys_, sizes_);
    const Matrix<T> value =
        staged_keys(transposed(rows_of(call_.attention.value, head, keys)), values_, sizes_);
    const Matrix<T> key_gradient = zeroed(key_gradients_, keys.count, sizes_.key_width);
    const Matrix<T> value_gradient = zeroed(value_gradients_, keys.count, sizes_.value_width);

    for (int64_t row = 0; row < sizes_.queries; row += kTileQueries) {
      const Span part = Span{0, sizes_.queries}.piece(row, kTileQueries);
      const Matrix<T> query = query_.row_range(row, part.count);
      const ScoreTile<T> tile = scorer_.score(part, query);
      const int64_t seen = tile.scores.columns;
      if (seen == 0) continue;
      const Matrix<T> incoming = output_gradient_.row_range(row, part.count);
      const Matrix<T> gradient{score_gradients_.data(), part.count, seen, tile.scores.row_stride};
      Gemm<T>::multiply(incoming, value.column_range(0, seen), gradient);
      rows_.differentiate(tile, gradient.data, &log_sum_exp_[row], &means_[row]);
      Gemm<T>::multiply_add(tile.scores.transposed(), incoming, value_gradient.row_range(0, seen));
      Gemm<T>::multiply_add(gradient.transposed(), query, key_gradient.row_range(0, seen));
      Gemm<T>::multiply_add(gradient, key.row_range(0, seen),
                            query_gradient_.row_range(row, part.count));
    }
    store_block(key_gradient.data, rows_of(call_.key_gradient, head, keys));
    store_block(value_gradient.data, rows_of(call_.value_gradient, head, keys));
  }

  const AttentionGradientCall& call_;
  Sizes sizes_;
  const AttentionRows<T>& rows_ = AttentionRows<T>::get();
  Scorer<T> scorer_;

  // For a head.
  Scratch<T> queries_{sizes_.queries * sizes_.key_width};
  Scratch<T> query_gradients_{sizes_.queries * sizes_.key_width};
  Scratch<T> outputs_{sizes_.queries * sizes_.value_width};
  Scratch<T> output_gradients_{sizes_.queries * sizes_.value_width};
  Scratch<T> log_sum_exp_{sizes_.queries};
  Scratch<T> means_{sizes_.queries};
  Matrix<T> query_{};  // scaled
  Matrix<T> query_gradient_{};
  Matrix<T> output_gradient_{};

  // For a block of keys.
  Scratch<T> keys_{sizes_.tile_keys() * sizes_.key_width};
  Scratch<T> key_gradients_{sizes_.tile_keys() * sizes_.key_width};
  Scratch<T> values_{sizes_.tile_keys() * sizes_.value_width};
  Scratch<T> value_gradients_{sizes_.tile_keys() * sizes_.value_width};
  Scratch<T> score_gradients_{kTileQueries * sizes_.tile_stride()};
};

template <class Worker, class AnyCall>
void run_workers(const AnyCall& call) {
  constexpr double kWorkPerThread = 200e3;  // in multiply-adds
  const Sizes sizes(call.attention);
  const int64_t tasks = Worker::task_count(sizes);
  const double work = static_cast<double>(call.attention.query.numel() + call.output.numel()) *
                      static_cast<double>(sizes.keys);
  const auto threads =
      static_cast<int>(std::clamp<double>(work / kWorkPerThread, 1, thread_count()));
  std::vector<std::unique_ptr<Worker>> workers(threads);
  parallel_tasks(tasks, threads, [&](int64_t task, int worker) {
    if (!workers[worker]) workers[worker] = std::make_unique<Worker>(call);
    workers[worker]->run(task);
  });
}

template <template <class> class Worker, class AnyCall>
void run_in_compute_type(const AnyCall& call) {
  if (call.output.dtype == DType::kFloat64) return run_workers<Worker<double>>(call);
  run_workers<Worker<float>>(call);
}

}  // namespace

void run(const AttentionCall& call) { run_in_compute_type<ForwardWorker>(call); }
void run(const AttentionGradientCall& call) { run_in_compute_type<GradientWorker>(call); }

}  // namespace trivet::cpu
