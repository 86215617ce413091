#include <algorithm>
#include <vector>

#include "kernels/cpu/reduce/evaluate.h"
#include "kernels/cpu/reduce/packer.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/runtime/memory.h"

namespace edgefold::internal::cpu {
namespace {

// Writes the message's scalars in the order of the part's columns, so that
// every slice reads them in one stream.
template <class Real>
void OrderWeights(const Packer& scalars, const int32_t* columns, int shift,
                  const Panels::Part& part, std::byte* weights) {
  constexpr int64_t kBatch = 1024;
  Real* const out = reinterpret_cast<Real*>(weights);
  std::vector<int64_t> next = part.first_column;
  Real batch[kBatch + kPackedPadding / sizeof(Real)] = {};
  Real spare[kBatch + kPackedPadding / sizeof(Real)] = {};
  for (int64_t begin = part.begin; begin < part.end; begin += kBatch) {
    const int64_t count = std::min(kBatch, part.end - begin);
    scalars.Form({begin, begin + count}, reinterpret_cast<std::byte*>(batch),
                 reinterpret_cast<std::byte*>(spare));
    for (int64_t i = 0; i < count; ++i)
      out[next[columns[begin + i] >> shift]++] = batch[i];
  }
}

}  // namespace

bool ReduceByPanels(const Context& context, const Csr& csr, DType dtype,
                    const Message& message, Reducer reducer, const Sink& rows,
                    const Sink& segments) {
  const bool sums = reducer == Reducer::kSum || reducer == Reducer::kMean;
  const bool weighted = sums && message.kind == MessageKind::kScaled;
  const int64_t real_bytes = Widen(dtype).size();
  if ((message.kind != MessageKind::kCopy && !weighted) ||
      message.runs.kept() != 1) {
    return false;
  }
  // Ordering the weights costs about one slice, so it needs three to pay off.
  if (weighted && message.width * real_bytes < 3 * Panels::kSliceBytes)
    return false;
  const Term& x = message.terms[0];
  const Panels* panels =
      csr.PanelsFor(context, x.rows, message.width * dtype.size());
  if (panels == nullptr) return false;

  const Kernels& kernels = KernelsFor(dtype);
  const std::span<const Panels::Part> parts = panels->parts();
  const Buffer<std::byte> weights =
      AllocateBytes(weighted ? csr.num_edges() : 0, real_bytes);
  const auto weights_of = [&](const Panels::Part& part) {
    return weighted ? weights.get() + part.begin * real_bytes : nullptr;
  };
  const auto order =
      real_bytes == 8 ? OrderWeights<double> : OrderWeights<float>;
  if (weighted) {
    const Packer scalars = Packer::OfScalars(dtype, message, {message.width});
    context.ParallelFor(std::ssize(parts), [&](int64_t i, int /*worker*/) {
      order(scalars, x.rows.narrow, panels->shift(), parts[i],
            weights_of(parts[i]));
    });
  }

  const int64_t step = Panels::kSliceBytes / real_bytes;
  const int64_t slices = (message.width + step - 1) / step;
  const int64_t tasks = slices * std::ssize(parts);
  int64_t states = 0;
  for (const Panels::Part& part : parts)
    states = std::max(states, std::ssize(part.units));
  if (rows.winners != nullptr) states *= 2;
  const int64_t panel_bytes = Panels::kSliceBytes << panels->shift();
  const int64_t worker_bytes = panel_bytes + states * Panels::kSliceBytes;
  const Buffer<std::byte> scratch = AllocateBytes(
      std::min<int64_t>(context.num_threads(), tasks), worker_bytes);
  context.ParallelFor(tasks, [&](int64_t task, int worker) {
    const Panels::Part& part = parts[task / slices];
    const int64_t column = task % slices * step;
    std::byte* own = scratch.get() + worker * worker_bytes;
    const Range slice{column, std::min(column + step, message.width)};
    kernels.reduce_panels({*panels, part, x, weights_of(part), message.width,
                           slice, reducer, rows, segments, own,
                           own + panel_bytes});
  });
  return true;
}

}  // namespace edgefold::internal::cpu
