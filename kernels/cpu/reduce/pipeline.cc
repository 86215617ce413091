#include "kernels/cpu/reduce/pipeline.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace edgefold::internal::cpu {
namespace {

// A direct loop spends a vector on each run of each edge, however narrow.
bool HasDirectLoop(const Message& message, Reducer reducer, int64_t lanes) {
  if (message.kind == MessageKind::kGeneral || message.sums_runs ||
      message.size() == 1 || (message.runs.kept() > 1 && message.width < lanes))
    return false;
  if (reducer == Reducer::kSum) return true;
  if (reducer == Reducer::kNone) return message.width >= lanes / 2;
  return reducer != Reducer::kProd && message.kind == MessageKind::kCopy;
}

}  // namespace

Pipeline::Pipeline(DType dtype, const std::vector<Term>& terms,
                   const Shape& out, Reducer reducer)
    : dtype_(dtype),
      kernels_(KernelsFor(dtype)),
      message_(PlanMessage(terms, out, reducer == Reducer::kSum)) {
  if (!HasDirectLoop(message_, reducer, kernels_.lanes)) {
    packer_.emplace(dtype, terms, out);
  } else if (message_.kind == MessageKind::kScaled ||
             message_.kind == MessageKind::kPerHead) {
    const Term& scalar = message_.terms[1];
    if (message_.terms.size() > 2 || !scalar.rows.is_identity() ||
        !(scalar.wide || Widen(dtype) == dtype))
      scalars_ = Packer::OfScalars(dtype, message_, out);
  }
}

void Pipeline::Reserve(int64_t workers, int64_t most_edges) {
  const std::optional<Packer>& packer = packer_ ? packer_ : scalars_;
  if (!packer) return;
  const int64_t bytes = packer->BufferBytes(
      scalars_ ? most_edges : std::min(most_edges, packer->edges_per_block()));
  const int64_t carry = scalars_ ? 0 : CarryBytes(out_size());
  workspaces_.resize(workers);
  for (auto& [memory, values, spare, carried, message] : workspaces_) {
    memory = AllocateBytes(2 * bytes + carry, 1);
    // Lanes past a block's end are computed too, and must not be slow to
    // compute.
    if (packer_) std::memset(memory.get(), 0, 2 * bytes);
    values = memory.get();
    spare = values + bytes;
    carried = spare + bytes;
    if (!scalars_) continue;
    message = message_;
    message.terms.resize(2);
    message.terms[1] = {
        .data = values,
        .row_bytes = scalars_->out_size() * Widen(dtype_).size(),
        .rows = {},
        .features = nullptr,
        .op = Op::kMul,
        .wide = Widen(dtype_) != dtype_};
    message.runs = message_.runs.FirstAndCounter();
  }
}

const Message& Pipeline::Prepare(Range positions, int worker) {
  if (!scalars_) return message_;
  Workspace& own = workspaces_[worker];
  scalars_->Form(positions, own.values, own.spare);
  own.message.terms[1].rows.origin = positions.begin;
  return own.message;
}

void Pipeline::MapEdges(Range positions, const Sink& out, int worker) {
  if (!packer_)
    return kernels_.map_edges(Prepare(positions, worker), positions, out);
  const Workspace& own = workspaces_[worker];
  const int64_t step = packer_->edges_per_block();
  for (int64_t begin = positions.begin; begin < positions.end; begin += step) {
    const Range block{begin, std::min(positions.end, begin + step)};
    kernels_.store_packed(packer_->Form(block, own.values, own.spare), out);
  }
}

void Pipeline::ReduceRows(const Reduction& reduction, const Sink& out,
                          int worker) {
  const std::span<const int64_t> offsets = reduction.offsets;
  if (!packer_) {
    return kernels_.reduce_rows(
        Prepare({offsets.front(), offsets.back()}, worker), reduction, out);
  }
  const Workspace& own = workspaces_[worker];
  const int64_t step = packer_->edges_per_block();
  int64_t begin = offsets.front();
  for (int64_t row = 0; row + 1 < std::ssize(offsets); begin += step) {
    const Range block{begin, std::min(offsets.back(), begin + step)};
    kernels_.reduce_packed(packer_->Form(block, own.values, own.spare),
                           {reduction.reducer, offsets.subspan(row)},
                           out.FromRow(row, out_size()), own.carry);
    // The first row that goes on past the block.
    row = std::ranges::upper_bound(offsets, block.end) - offsets.begin() - 1;
  }
}

}  // namespace edgefold::internal::cpu
