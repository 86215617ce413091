#include "kernels/cpu/attention/edge_buffer.h"

namespace edgefold::internal::cpu {

EdgeBuffer::EdgeBuffer(DType dtype, int64_t heads, int64_t most_edges)
    : dtype_(dtype),
      heads_(heads),
      loops_(&AttentionLoopsFor(dtype)),
      wide_kernels_(&KernelsFor(Widen(dtype))),
      data_(AllocateBytes(most_edges * heads + kPackedPadding,
                          Widen(dtype).size())) {}

void EdgeBuffer::Cover(std::span<const int64_t> offsets) {
  positions_ = {offsets.front(), offsets.back()};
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

bool EdgeBuffer::HasZero() const {
  return loops_->has_zero((positions_.end - positions_.begin) * heads_, data());
}

void EdgeBuffer::Reduce(Reducer reducer, std::span<const int64_t> offsets,
                        Sink out) {
  out.wide = false;
  loops_->reduce({data(), heads_, positions_}, {reducer, offsets}, out);
}

void EdgeBuffer::Store(Sink out) {
  if (positions_.begin == positions_.end) return;
  out.wide = false;
  wide_kernels_->store_packed({data(), heads_, positions_}, out);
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
