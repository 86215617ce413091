#include "kernels/cpu/attention/gat_backward.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace edgefold::internal::cpu {
namespace {

// What a task's buffers hold: w, f, s and s * (out . g).
enum GatBuffer : uint8_t { kWeights, kFactors, kSloped, kSlopedMeans };

constexpr int kScratchBuffers = 3;
constexpr int64_t kPieceEdges = 128;

Term WithOp(Op op) { return {nullptr, 0, {}, nullptr, op, false}; }

}  // namespace

GatBackward::GatBackward(const AttentionSpec& spec, const RowPass& pass,
                         const AttentionSteps& steps, Role end,
                         const Term& statistics, const Term& gradient)
    : spec_(spec),
      pass_(pass),
      steps_(steps),
      statistics_(statistics),
      gathered_(end == Role::kSource ? gradient : steps[Role::kValues]),
      own_(end == Role::kSource ? steps[Role::kValues] : gradient) {
  constexpr int64_t kBufferBytes = 32 << 10;
  own_.rows = {};
  const int64_t row_bytes =
      NumElements(spec.out().features) * Widen(pass.dtype()).size();
  rows_at_once_ = std::min(kBufferBytes / row_bytes + 1, pass.num_rows());
  buffer_bytes_ = (rows_at_once_ * row_bytes / kCacheLine + 1) * kCacheLine +
                  kPackedPadding;
  scratch_ = AllocateBytes(kScratchBuffers * pass.num_workers(), buffer_bytes_);
  std::memset(scratch_.get(), 0,
              kScratchBuffers * pass.num_workers() * buffer_bytes_);
}

void GatBackward::Run(const RowPass::Task& task, const Sink& scores,
                      const Sink& values) const {
  EdgeBuffer& weights = task.buffers[kWeights];
  EdgeBuffer& factors = task.buffers[kFactors];
  EdgeBuffer& sloped = task.buffers[kSloped];
  weights.Load(steps_[Role::kSource]);
  AttentionLoopsFor(pass_.dtype())
      .reweigh_gat({statistics_, spec_.heads(), weights.data(), sloped.data()},
                   spec_.constant, task.buffers[kSlopedMeans].data(),
                   weights.positions());
  if (steps_.DrawDropout(factors)) {
    weights.Transform(Elementwise::kTimes, 0, &factors);
    sloped.Transform(Elementwise::kTimes, 0, &factors);
  }
  if (values.data != nullptr)
    SumWeighted(pass_, task, gathered_, spec_.value_width(), weights, values);
  const int64_t rows =
      scores.data == nullptr ? 0 : std::ssize(task.offsets) - 1;
  for (int64_t row = 0; row < rows;) {
    int64_t end = row;
    while (end < std::min(rows, row + rows_at_once_) &&
           task.offsets[end + 1] - task.offsets[end] <= kPieceEdges)
      ++end;
    const std::byte* found =
        end == row
            ? DifferencesByPieces(task, end++)
            : Differences(task, row, task.offsets.subspan(row, end - row + 1));
    KernelsFor(pass_.dtype())
        .store_packed({found, spec_.heads(), {row, end}}, scores);
    row = end;
  }
}

std::byte* GatBackward::Scratch(const RowPass::Task& task, int buffer) const {
  return &scratch_[buffer_bytes_ * (kScratchBuffers * task.worker + buffer)];
}

const std::byte* GatBackward::DifferencesByPieces(const RowPass::Task& task,
                                                  int64_t row) const {
  std::byte* const total = Scratch(task, 2);
  std::memset(total, 0, spec_.heads() * Widen(pass_.dtype()).size());
  const int64_t end = task.offsets[row + 1];
  for (int64_t begin = task.offsets[row]; begin < end; begin += kPieceEdges) {
    const std::array piece = {begin, std::min(end, begin + kPieceEdges)};
    KernelsFor(pass_.dtype())
        .combine_packed(WithOp(Op::kAdd), spec_.heads(), total,
                        Differences(task, row, piece));
  }
  return total;
}

const std::byte* GatBackward::Differences(
    const RowPass::Task& task, int64_t first_row,
    std::span<const int64_t> offsets) const {
  const DType wide = Widen(pass_.dtype());
  const Kernels& kernels = KernelsFor(pass_.dtype());
  const int64_t heads = spec_.heads();
  const int64_t width = heads * spec_.value_width();
  const int64_t count = std::ssize(offsets) - 1;
  const int64_t begin = task.first_row + first_row;
  std::byte* const first = Scratch(task, 0);
  std::byte* const second = Scratch(task, 1);
  RowPass::Task part = task;
  part.offsets = offsets;

  SumWeighted(pass_, part, gathered_, spec_.value_width(),
              task.buffers[kSloped],
              {first, width * wide.size(), {}, wide != pass_.dtype()});
  kernels.pack(own_, {width, width, {}}, {begin, begin + count}, second);
  // A node with no edges, or only masked ones, gets 0 even if its own features
  // are not finite.
  AttentionLoopsFor(pass_.dtype())
      .transform(Elementwise::kWeighedBy, 0, count * width, second, first);
  kernels.sum_packed({count * heads, spec_.value_width(), 1}, second, first);
  task.buffers[kSlopedMeans].Reduce(Reducer::kSum, part.offsets,
                                    {second, heads * wide.size(), {}, false});
  kernels.combine_packed(WithOp(Op::kSub), count * heads, first, second);
  return first;
}

}  // namespace edgefold::internal::cpu
