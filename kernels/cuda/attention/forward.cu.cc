// Attention in one pass over the edges: scores, a running softmax and the
// weighted sum all stay in registers.

#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/attention/head_lane.h"
#include "kernels/cuda/attention/running_softmax.h"
#include "kernels/cuda/device/copy.h"
#include "kernels/cuda/device/reduce_rows.h"

namespace edgefold::internal::cuda {
namespace {

struct ForwardOutputs {
  Sink out;
  Sink maxima;
  Sink sums;
  Sink unrounded;
  int32_t heads;
  int32_t packs;
};

template <class Real, int kSize>
struct WeightedMean {
  struct State {
    RunningSoftmax<Real> softmax;
    Pack<Real, kSize> sum;  // Of the values, by their weights so far.
  };
  static constexpr bool kSplitsRows = true;

  __device__ __forceinline__ void Merge(State& state, const State& later,
                                        Real factor = 1) const {
    const auto scales = state.softmax.Merge(later.softmax);
    const Real weight = scales.other * factor;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      state.sum[i] = std::fma(state.sum[i], scales.own, later.sum[i] * weight);
    }
  }

  __device__ __forceinline__ void Finish(const Team& team, int32_t row,
                                         int32_t /*degree*/,
                                         State state) const {
    if (!team.has_slot) return;
    const HeadPlace place(team, to.heads);
    const Real divisor = state.softmax.Divisor();
#pragma unroll
    for (int i = 0; i < kSize; ++i) state.sum[i] /= divisor;
    StoreHead(to.out, row, place, to.packs, state.sum);
    StoreHead(to.unrounded, row, place, to.packs, state.sum);
    StoreHead(to.maxima, row, place, 1, Pack<Real, 1>{{state.softmax.Shift()}});
    StoreHead(to.sums, row, place, 1, Pack<Real, 1>{{divisor}});
  }

  ForwardOutputs to;
};

template <class V, Form kForm>
struct SourceReader {
  using Lane = HeadLane<V, kForm>;
  static constexpr int kUnroll = kForm == Form::kKeyed && V::kSize > 1 ? 1
                                 : IsKeyed(kForm) && V::kSize > 1      ? 2
                                                                       : 4;
  struct Loaded {
    ScoredEnd<V> source;
    typename V::Raw values;
    typename V::Real bias;
    int32_t edge;
  };

  __device__ __forceinline__ typename Lane::Found Find(int32_t position) const {
    return lane.Find(lane.inputs.source, position);
  }

  __device__ __forceinline__ Loaded
  Load(const typename Lane::Found& ids) const {
    const int32_t edge = Lane::EdgeOf(ids);
    return {lane.LoadEnd(lane.sources, ids[0]),
            lane.values.Load(ids[0], lane.place.pack), lane.LoadBias(edge),
            edge};
  }

  const Lane& lane;
};

template <class V, Form kForm>
struct ForwardWalk {
  using Reducer = WeightedMean<typename V::Real, V::kSize>;
  using State = typename Reducer::State;

  __device__ __forceinline__ State Take(const Team& team, int32_t row,
                                        Range range,
                                        const Reducer& reducer) const {
    const HeadLane<V, kForm> lane(inputs, team);
    const ScoredEnd<V> destination = lane.LoadEnd(lane.destinations, row);
    State state{RunningSoftmax<typename V::Real>::Empty(), {}};
    ForEachEdge(team, range, SourceReader<V, kForm>{lane},
                [&](const auto& edge, int32_t /*position*/, bool is_real) {
                  const auto score =
                      lane.ScoreOf(edge.source, destination, edge.bias);
                  if (!is_real || IsMasked(score)) return;
                  reducer.Merge(state, {{score, 1}, V::Widen(edge.values)},
                                lane.DropoutFactor(edge.edge));
                });
    return state;
  }

  AttentionInputs inputs;
};

template <class Walk>
void Forward(const Queue& queue, const Rows& rows,
             const AttentionInputs& inputs, const ForwardOutputs& outputs) {
  ReduceRows(queue, rows, HeadLayout(inputs, inputs.value_packs), Walk{inputs},
             typename Walk::Reducer{outputs});
}

}  // namespace

void Attend(const Queue& queue, const Topology& graph,
            const AttentionSpec& spec, const ByRole<const TensorView*>& inputs,
            const AttentionOutputs& outputs) {
  if (outputs.out->size() == 0) {
    for (const TensorView* statistic : {outputs.maxima, outputs.sums}) {
      if (statistic != nullptr) WriteZeros(queue, *statistic);
    }
    return;
  }
  Operands operands(queue, graph, Axis::kDst);
  const AttentionInputs read(operands, spec, inputs);
  const auto write = [&](const TensorView* output, int pack) {
    return output != nullptr ? operands.Write(*output, pack) : Sink();
  };
  const int pack = read.packing.size;
  const ForwardOutputs to{write(outputs.out, pack),
                          write(outputs.maxima, 1),
                          write(outputs.sums, 1),
                          write(outputs.unrounded, pack),
                          read.heads,
                          read.value_packs};
  VisitForm(read, [&](auto vector, auto form) {
    Forward<ForwardWalk<decltype(vector), decltype(form)::value>>(
        queue, operands.rows(), read, to);
  });
  operands.Finish();
}

}  // namespace edgefold::internal::cuda
