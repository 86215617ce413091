// Edge softmax and its derivative. Each reduces the rows, then maps the edges.

#include <type_traits>

#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/attention/running_softmax.h"
#include "kernels/cuda/device/visit_packing.h"
#include "kernels/cuda/device/walk_edges.h"
#include "kernels/cuda/reduce/flat_readers.h"
#include "kernels/cuda/reduce/reducers.h"

namespace edgefold::internal::cuda {
namespace {

template <class Real>
struct Statistics {
  using State = RunningSoftmax<Real>;
  static constexpr bool kSplitsRows = true;

  __device__ __forceinline__ State Start(int32_t /*position*/) const {
    return State::Empty();
  }
  __device__ __forceinline__ void Take(State& state, const Pack<Real, 1>& score,
                                       int32_t /*position*/) const {
    state.Merge({score[0], 1});
  }
  __device__ __forceinline__ void Merge(State& state,
                                        const State& later) const {
    state.Merge(later);
  }
  __device__ __forceinline__ void Finish(const Team& team, int32_t row,
                                         int32_t /*degree*/,
                                         const State& state) const {
    if (!team.leads()) return;
    StoreOne(maxima, row, team.slot, state.Shift());
    StoreOne(sums, row, team.slot, state.Divisor());
  }

  Sink maxima;
  Sink sums;
};

// Forms x * y, where y is the softmax.
template <class V>
struct WeighedReader : PairReader<V> {
  __device__ __forceinline__ WeighedReader(const FlatMessage& message,
                                           const Team& team)
      : PairReader<V>(message, team) {}

  __device__ __forceinline__ typename V::Values Form(
      const typename PairReader<V>::Loaded& loaded) const {
    typename V::Values values = V::Widen(loaded.x);
    const typename V::Values weights = V::Widen(loaded.y);
#pragma unroll
    for (int i = 0; i < V::kSize; ++i)
      values[i] = Weighed(values[i], weights[i]);
    return values;
  }
};

struct Triple {
  Term terms[3];
};

// Forms exp(x - y) / z for the softmax, or (x - y) * z for its derivative.
template <class Wide, bool kIsDerivative>
struct TripleReader {
  using Message = Triple;
  using Real = Wide;
  using Loaded = Pack<Real, 3>;
  static constexpr int kSize = 1;
  static constexpr int kUnroll = 4;

  __device__ __forceinline__ TripleReader(const Triple& message,
                                          const Team& team)
      : x(message.terms[0], team.slot),
        y(message.terms[1], team.slot),
        z(message.terms[2], team.slot) {}

  // z uses y's ids (destinations) in the softmax, and x's in the derivative.
  __device__ __forceinline__ Ids<2> Find(int32_t position) const {
    return {{x.Find(position), y.Find(position)}};
  }
  __device__ __forceinline__ Loaded Load(const Ids<2>& ids) const {
    return {{__ldg(x.At(ids[0])), __ldg(y.At(ids[1])),
             __ldg(z.At(ids[kIsDerivative ? 0 : 1]))}};
  }
  __device__ __forceinline__ Pack<Real, 1> Form(const Loaded& loaded) const {
    const Real excess = loaded[0] - loaded[1];
    return {
        {kIsDerivative ? Weighed(excess, loaded[2]) : Exp(excess) / loaded[2]}};
  }

  Column<Real> x;
  Column<Real> y;
  Column<Real> z;
};

template <class Real>
void SoftmaxAs(const Queue& queue, const Topology& graph,
               const TensorView& logits, const TensorView& out) {
  Operands operands(queue, graph, Axis::kDst);
  const Rows rows = operands.rows();
  const DType wide = Widen(out.dtype());
  const TeamLayout layout(out.size() / rows.edges);
  const Array maxima = queue.Empty({rows.count, layout.slots}, wide);
  const Array sums = queue.Empty(maxima.shape(), wide);
  FlatMessage scores;
  scores.x = operands.Read(logits, Axis::kEdge, wide);
  ReduceRows(queue, rows, layout,
             MessageWalk<ScaledReader<Vector<Real, 1>, 0>>{scores},
             Statistics<Real>{operands.Write(maxima), operands.Write(sums)});
  MapEdges<TripleReader<Real, false>>(
      queue, rows, layout,
      {{scores.x, operands.Read(maxima, Axis::kDst, wide),
        operands.Read(sums, Axis::kDst, wide)}},
      1, operands.Write(out));
  operands.Finish();
}

}  // namespace

void Softmax(const Queue& queue, const Topology& graph,
             const TensorView& logits, const TensorView& out) {
  if (out.size() == 0) return;
  (out.dtype() == kFloat64 ? SoftmaxAs<double> : SoftmaxAs<float>)(queue, graph,
                                                                   logits, out);
}

void SoftmaxDerivative(const Queue& queue, const Topology& graph,
                       const TensorView& weights, const TensorView& direction,
                       const TensorView& out) {
  if (out.size() == 0) return;
  Operands operands(queue, graph, Axis::kDst);
  const Rows rows = operands.rows();
  const int64_t heads = out.size() / rows.edges;
  const Packing packing(Widen(out.dtype()), heads);
  const Array means = queue.Empty({rows.count, heads}, packing.dtype);
  FlatMessage product;
  product.x =
      operands.Read(direction, Axis::kEdge, packing.dtype, packing.size);
  product.y = operands.Read(weights, Axis::kEdge, packing.dtype, packing.size);
  VisitPacking(packing, [&](auto vector) {
    using V = decltype(vector);
    // The packing is of a wide type, so the half types need no kernel.
    if constexpr (std::is_same_v<typename V::Element, typename V::Real>) {
      ReduceMessages<WeighedReader<V>, Sum<typename V::Real, V::kSize>>(
          queue, rows, TeamLayout(heads / packing.size), product,
          {Reducer::kSum, 1, operands.Write(means), {}});
    }
  });
  const auto map = packing.dtype == kFloat64
                       ? &MapEdges<TripleReader<double, true>>
                       : &MapEdges<TripleReader<float, true>>;
  map(queue, rows, TeamLayout(heads),
      {{product.x, operands.Read(means, Axis::kDst, packing.dtype), product.y}},
      1, operands.Write(out));
  operands.Finish();
}

}  // namespace edgefold::internal::cuda
