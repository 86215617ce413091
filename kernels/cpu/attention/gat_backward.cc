#include "kernels/cpu/attention/gat_backward.h"

#include <algorithm>
#include <cstring>

namespace edgefold::internal::cpu {
namespace {

// What a task's buffers hold: w, f, s and s * (out . g).
enum GatBuffer : uint8_t { kWeights, kFactors, kSloped, kSlopedMeans };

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
  scratch_ = AllocateBytes(2 * pass.num_workers(), buffer_bytes_);
  std::memset(scratch_.get(), 0, 2 * pass.num_workers() * buffer_bytes_);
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
  for (int64_t row = 0; row < rows; row += rows_at_once_)
    WriteScores(task, {row, std::min(rows, row + rows_at_once_)}, scores);
}

void GatBackward::WriteScores(const RowPass::Task& task, Range rows,
                              const Sink& out) const {
  const DType wide = Widen(pass_.dtype());
  const Kernels& kernels = KernelsFor(pass_.dtype());
  const int64_t heads = spec_.heads();
  const int64_t width = heads * spec_.value_width();
  const int64_t count = rows.end - rows.begin;
  std::byte* const first = &scratch_[buffer_bytes_ * 2 * task.worker];
  std::byte* const second = first + buffer_bytes_;
  RowPass::Task part = task;
  part.offsets = task.offsets.subspan(rows.begin, count + 1);

  SumWeighted(pass_, part, gathered_, spec_.value_width(),
              task.buffers[kSloped],
              {first, width * wide.size(), {}, wide != pass_.dtype()});
  kernels.pack(own_, {width, width, {}},
               {task.first_row + rows.begin, task.first_row + rows.end},
               second);
  // A node with no edges, or only masked ones, gets 0 even if its own features
  // are not finite.
  AttentionLoopsFor(pass_.dtype())
      .transform(Elementwise::kWeighedBy, 0, count * width, second, first);
  kernels.sum_packed({count * heads, spec_.value_width(), 1}, second, first);
  task.buffers[kSlopedMeans].Reduce(Reducer::kSum, part.offsets,
                                    {second, heads * wide.size(), {}, false});
  kernels.combine_packed(WithOp(Op::kSub), count * heads, first, second);
  kernels.store_packed({first, heads, rows}, out);
}

}  // namespace edgefold::internal::cpu
