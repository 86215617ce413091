// The kernels for any message: every op, reducer, broadcast and mix of types.

#include <vector>

#include "kernels/cuda/device/for_each.h"
#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/device/walk_edges.h"
#include "kernels/cuda/reduce/message.h"
#include "kernels/cuda/reduce/reducers.h"
#include "kernels/errors.h"
#include "kernels/layout/broadcast.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cuda {
namespace {

// Interprets a GeneralMessage. A slot is one element of the output.
template <class Wide>
struct GeneralReader {
  using Message = GeneralMessage;
  using Real = Wide;
  using Loaded = int32_t;  // The position.
  static constexpr int kSize = 1;
  static constexpr int kUnroll = 1;

  __device__ __forceinline__ GeneralReader(const GeneralMessage& message,
                                           const Team& team)
      : message(message), team(team) {}

  __device__ __forceinline__ Ids<1> Find(int32_t position) const {
    return {{position}};
  }
  __device__ __forceinline__ Loaded Load(const Ids<1>& ids) const {
    return ids[0];
  }

  __device__ __forceinline__ int32_t RowOf(int term, int32_t position) const {
    return IdAt(message.terms[term].ids, position);
  }

  __device__ __forceinline__ int32_t ColumnOf(int term, int64_t summed) const {
    const int32_t* offsets =
        message.offsets + term * (message.kept + message.summed);
    return __ldg(offsets + team.slot) + __ldg(offsets + message.kept + summed);
  }

  __device__ __forceinline__ Real FormOne(int32_t position,
                                          int64_t summed) const {
    if (message.edge_ids != nullptr) {
      const Term& term = message.terms[message.count];
      const int32_t* winners =
          InRow(static_cast<const int32_t*>(term.data),
                RowOf(message.count, position), term.row_bytes);
      if (__ldg(winners + ColumnOf(message.count, summed)) !=
          __ldg(message.edge_ids + position)) {
        return 0;
      }
    }
    Real value = 0;
#pragma unroll 1
    for (int i = 0; i < message.count; ++i) {
      const Real next = LoadElement<Real>(message.terms[i], RowOf(i, position),
                                          ColumnOf(i, summed));
      if (i == 0) {
        value = next;
      } else {
        value = message.absorbs[i] ? AbsorbingProduct(value, next)
                                   : ApplyOp(message.ops[i], value, next);
      }
    }
    return value;
  }

  __device__ __forceinline__ Pack<Real, 1> Form(int32_t position) const {
    Real sum = -0.0;  // Adding it changes nothing, not even the sign of a zero.
#pragma unroll 1
    for (int64_t i = team.part; i < message.summed; i += team.slot_lanes) {
      sum += FormOne(position, i);
    }
    return {{team.SumOverSlot(sum)}};
  }

  const GeneralMessage& message;
  const Team& team;
};

// Fills in GeneralMessage::offsets.
struct OffsetWriter {
  static constexpr int kMostAxes = 12;

  __device__ void operator()(int64_t i) const {
    const int64_t term = i / (kept + summed);
    int64_t index = i % (kept + summed);
    const bool of_summed = index >= kept;
    if (of_summed) index -= kept;
    int64_t offset = 0;
    for (int axis = axes - 1; axis >= 0; --axis) {
      if (is_summed[axis] != of_summed) continue;
      offset += index % sizes[axis] * strides[term][axis];
      index /= sizes[axis];
    }
    offsets[i] = static_cast<int32_t>(offset);
  }

  int32_t* offsets = nullptr;
  int64_t kept = 1;
  int64_t summed = 1;
  int axes = 0;
  bool is_summed[kMostAxes] = {};
  int64_t sizes[kMostAxes] = {};
  int64_t strides[GeneralMessage::kMostTerms + 1][kMostAxes] = {};
};

OffsetWriter PlanOffsets(const std::vector<FeatureAxis>& axes) {
  if (axes.size() > OffsetWriter::kMostAxes) {
    Fail("on a GPU, operands must broadcast in at most ",
         OffsetWriter::kMostAxes, " runs of axes, but these have ",
         axes.size());
  }
  OffsetWriter writer;
  for (const FeatureAxis& axis : axes) {
    const int a = writer.axes++;
    writer.is_summed[a] = axis.summed;
    writer.sizes[a] = axis.size;
    (axis.summed ? writer.summed : writer.kept) *= axis.size;
    for (size_t term = 0; term < axis.strides.size(); ++term) {
      writer.strides[term][a] = axis.strides[term];
    }
  }
  return writer;
}

template <class Real>
void Interpret(const Queue& queue, const Rows& rows, const TeamLayout& layout,
               const GeneralMessage& message, const Reduction& reduction) {
  using Reader = GeneralReader<Real>;
  switch (reduction.reducer) {
    case Reducer::kNone:
      return MapEdges<Reader>(queue, rows, layout, message, reduction.factor,
                              reduction.out);
    case Reducer::kMax:
    case Reducer::kMin:
      return ReduceMessages<Reader, Extreme<Real, 1>>(queue, rows, layout,
                                                      message, reduction);
    case Reducer::kProd:
      return ReduceMessages<Reader, Product<Real>>(queue, rows, layout, message,
                                                   reduction);
    default:
      return ReduceMessages<Reader, Sum<Real, 1>>(queue, rows, layout, message,
                                                  reduction);
  }
}

}  // namespace

void EvaluateGeneral(const Queue& queue, const Rows& rows, DType wide,
                     GeneralMessage message,
                     std::span<const Shape* const> shapes, const Shape& out,
                     const Reduction& reduction) {
  const std::vector<FeatureAxis> axes = MergeAxes(shapes, out);
  OffsetWriter writer = PlanOffsets(axes);
  const Array offsets =
      queue.Empty({std::ssize(shapes), writer.kept + writer.summed}, kInt32);
  message.offsets = writer.offsets = offsets.data<int32_t>();
  message.kept = writer.kept;
  message.summed = writer.summed;
  ForEach(queue, offsets.size(), writer);
  // Neighbouring lanes take neighbouring elements, whether kept or summed.
  const bool sums_last = !axes.empty() && axes.back().summed;
  const TeamLayout layout(message.kept, sums_last ? message.summed : 1);
  (wide == kFloat64 ? Interpret<double> : Interpret<float>)(queue, rows, layout,
                                                            message, reduction);
}

}  // namespace edgefold::internal::cuda
