#include "kernels/cpu/attention/edge_buffer.h"

#include <cstring>

namespace edgefold::internal::cpu {

EdgeBuffer::EdgeBuffer(DType dtype, int64_t heads, int64_t most_edges)
    : dtype_(dtype),
      heads_(heads),
      loops_(&AttentionLoopsFor(dtype)),
      wide_kernels_(&KernelsFor(Widen(dtype))),
      data_(AllocateBytes(most_edges, heads * Widen(dtype).size())) {
  copy_.kind = MessageKind::kCopy;
  copy_.terms = {AsTerm()};
  copy_.terms[0].wide = false;
  copy_.width = heads;
  copy_.runs = OffsetTable({}, 1);
}

void EdgeBuffer::Cover(std::span<const int64_t> offsets) {
  positions_ = {offsets.front(), offsets.back()};
  copy_.terms[0].rows.origin = positions_.begin;
}

void EdgeBuffer::SumHeads(const HeadSums& sums) {
  KernelsFor(dtype_).sum_heads(sums, positions_, data());
}

void EdgeBuffer::Combine(std::optional<Op> op, const Term& rows) {
  loops_->combine_rows(op, rows, heads_, positions_, data());
}

void EdgeBuffer::Transform(Elementwise op, double constant,
                           const EdgeBuffer* other) {
  loops_->transform(op, constant, (positions_.end - positions_.begin) * heads_,
                    data(), other == nullptr ? nullptr : other->data());
}

void EdgeBuffer::Reduce(Reducer reducer, std::span<const int64_t> offsets,
                        Sink out) {
  out.wide = false;
  wide_kernels_->reduce_rows(copy_, {reducer, offsets}, out);
}

void EdgeBuffer::Store(Sink out) {
  const Term& values = copy_.terms[0];
  if (out.rows.is_identity() && out.row_bytes == values.row_bytes) {
    std::memcpy(out.data + positions_.begin * out.row_bytes, data(),
                (positions_.end - positions_.begin) * out.row_bytes);
    return;
  }
  out.wide = false;
  wide_kernels_->map_edges(copy_, positions_.begin, positions_.end, out);
}

Term EdgeBuffer::AsTerm() const {
  return {.data = data(),
          .row_bytes = heads_ * Widen(dtype_).size(),
          .rows = {.origin = positions_.begin},
          .features = nullptr,
          .op = Op::kMul,
          .wide = Widen(dtype_) != dtype_};
}

}  // namespace edgefold::internal::cpu
