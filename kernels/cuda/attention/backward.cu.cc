// Attention's gradients, by the formulas of kernels/cpu/attention/backward.cc.
// One walk by destination and one by source each recompute the weights, so
// nothing is stored for each edge, and no atomics are needed.

#include <optional>

#include "kernels/cuda/attention/attention.h"
#include "kernels/cuda/attention/head_lane.h"
#include "kernels/cuda/attention/running_softmax.h"
#include "kernels/cuda/device/copy.h"
#include "kernels/cuda/device/reduce_rows.h"

namespace edgefold::internal::cuda {
namespace {

// What an edge needs of its destination's head, in one aligned load.
template <class Real>
struct Summary {
  Real maximum;
  Real inverse_sum;
  Real mean;    // out . g, the weighted mean of values . g.
  Real scalar;  // As in ScoredEnd.
};

struct SummaryInputs {
  Term out;
  Term gradient;
  Term maxima;
  Term sums;
  Term scalars;  // For kGat.
  int32_t width;
  int32_t rows;
};

// Writes the Summary of each destination and head. A slot is a head.
template <class Real>
__global__ void __launch_bounds__(kBlock)
    Summarize(const __grid_constant__ TeamLayout layout,
              const __grid_constant__ SummaryInputs from, Summary<Real>* to) {
  const Team team(layout);
  const int32_t own =
      static_cast<int32_t>(blockIdx.x) * (kBlock >> layout.lane_bits) +
      team.number;
  const int32_t row = Min(own, from.rows - 1);
  const auto read = [&](const Term& term, int32_t column) {
    return LoadElement<Real>(term, row, column);
  };
  Real mean = 0;
  for (int32_t i = team.part; i < from.width; i += team.slot_lanes) {
    const int32_t column = team.slot * from.width + i;
    mean = std::fma(read(from.out, column), read(from.gradient, column), mean);
  }
  mean = team.SumOverSlot(mean);
  if (own != row || !team.leads()) return;
  StorePack(
      to + int64_t{row} * layout.slots + team.slot,
      Summary<Real>{
          read(from.maxima, team.slot), 1 / read(from.sums, team.slot), mean,
          from.scalars.data == nullptr ? 0 : read(from.scalars, team.slot)});
}

// Each walk writes two sums. `key` is the gradient of its own end. `second` is
// the values' gradient if by source, and else the row's part of the weight's.
struct BackwardOutputs {
  Sink key;
  Sink second;
  int32_t heads;
  int32_t key_packs;  // None for kGat, whose key is one scalar.
  int32_t second_packs;
  bool is_keyed;
};

template <class Real, int kSize>
struct TwoSums {
  struct State {
    Pack<Real, kSize> key;
    Pack<Real, kSize> second;
  };
  static constexpr bool kSplitsRows = true;

  __device__ __forceinline__ void Merge(State& state,
                                        const State& later) const {
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      state.key[i] += later.key[i];
      state.second[i] += later.second[i];
    }
  }

  __device__ __forceinline__ void Finish(const Team& team, int32_t row,
                                         int32_t /*degree*/,
                                         const State& state) const {
    if (!team.has_slot) return;
    const HeadPlace place(team, to.heads);
    if (to.is_keyed) {
      StoreHead(to.key, row, place, to.key_packs, state.key);
    } else {
      StoreHead(to.key, row, place, 1, Pack<Real, 1>{{state.key[0]}});
    }
    StoreHead(to.second, row, place, to.second_packs, state.second);
  }

  BackwardOutputs to;
};

struct BackwardInputs {
  AttentionInputs attention;
  Term gradient;
  const void* summaries;
  Sink bias;  // Its gradient, which the walk by destination writes.
};

template <class V, Form kForm, bool kBySource>
struct EndReader {
  using Real = typename V::Real;
  using Raw = typename V::Raw;
  using Lane = HeadLane<V, kForm>;
  static constexpr bool kKeyed = IsKeyed(kForm);
  // More loads in flight would take too many registers.
  static constexpr int kUnroll =
      kKeyed && V::kSize > (IsPlain(kForm) ? 4 : 1) ? 1 : 2;

  struct End {
    ScoredEnd<V> scored;
    Raw vector;  // This lane's first pack of a source's values, or else of g.
    Summary<Real> summary;  // Of a destination.
  };
  struct Loaded {
    End other;
    Real bias;
    int32_t edge;
  };

  __device__ __forceinline__ EndReader(const BackwardInputs& inputs,
                                       const Team& team)
      : lane(inputs.attention, team),
        gradients(inputs.gradient, lane.place.head,
                  inputs.attention.value_packs),
        summaries(static_cast<const Summary<Real>*>(inputs.summaries) +
                  lane.place.head) {}

  __device__ __forceinline__ End LoadEnd(bool is_source, int32_t node) const {
    const int32_t part = lane.team.part;
    if (is_source) {
      return {
          lane.LoadEnd(lane.sources, node), lane.values.Load(node, part), {}};
    }
    const auto summary =
        LoadPack<Summary<Real>>(summaries + int64_t{node} * lane.inputs.heads);
    return {{node, kKeyed ? lane.destinations.Load(node, part) : Raw{},
             summary.scalar},
            gradients.Load(node, part),
            summary};
  }

  __device__ __forceinline__ typename Lane::Found Find(int32_t position) const {
    return lane.Find(kBySource ? lane.inputs.destination : lane.inputs.source,
                     position);
  }

  __device__ __forceinline__ Loaded
  Load(const typename Lane::Found& ids) const {
    const int32_t edge = Lane::EdgeOf(ids);
    return {LoadEnd(!kBySource, ids[0]), lane.LoadBias(edge), edge};
  }

  // The whole warp must call this, as it shuffles.
  __device__ __forceinline__ Real
  ValuesDotGradient(const End& source, const End& destination) const {
    const Team& team = lane.team;
    Real sum = V::AddDot(0, source.vector, destination.vector);
#pragma unroll 1
    for (int32_t pack = team.part + team.slot_lanes;
         !IsPlain(kForm) && pack < gradients.packs; pack += team.slot_lanes) {
      sum = V::AddDot(sum, lane.values.Load(source.scored.node, pack),
                      gradients.Load(destination.scored.node, pack));
    }
    return team.SumOverSlot(sum);
  }

  // Returns the pack that this lane writes. That is nearly always `first`.
  __device__ __forceinline__ typename V::Values Own(
      const HeadOf<V>& head, int32_t node, const typename V::Raw& first) const {
    const int32_t pack = lane.place.pack;
    return V::Widen(IsPlain(kForm) || pack == lane.team.part
                        ? first
                        : head.Load(node, pack));
  }

  HeadLane<V, kForm> lane;
  HeadOf<V> gradients;
  const Summary<Real>* summaries;
};

template <class V, Form kForm, bool kBySource>
struct BackwardWalk {
  using Real = typename V::Real;
  using Reader = EndReader<V, kForm, kBySource>;
  using End = typename Reader::End;
  using Reducer = TwoSums<Real, V::kSize>;
  using State = typename Reducer::State;
  static constexpr bool kKeyed = IsKeyed(kForm);

  static __device__ __forceinline__ void AddToKey(
      const Reader& reader, const ScoredEnd<V>& source,
      const ScoredEnd<V>& destination, Real d_score, State& state) {
    const HeadLane<V, kForm>& lane = reader.lane;
    if constexpr (kKeyed) {
      const auto x = reader.Own(lane.sources, source.node, source.key);
      const auto y =
          reader.Own(lane.destinations, destination.node, destination.key);
      if (lane.is_additive) {
#pragma unroll
        for (int i = 0; i < V::kSize; ++i) {
          const Real both = x[i] + y[i];
          const Real d_both = d_score * LeakySlope(both, lane.constant);
          state.key[i] += d_both;  // Take applies the weight, once.
          if (!kBySource)
            state.second[i] = std::fma(d_both, both, state.second[i]);
        }
      } else {
        const Real d_dot = d_score * lane.constant;
#pragma unroll
        for (int i = 0; i < V::kSize; ++i) {
          state.key[i] = std::fma(d_dot, kBySource ? y[i] : x[i], state.key[i]);
        }
      }
    } else {
      state.key[0] += d_score * LeakySlope(source.scalar + destination.scalar,
                                           lane.constant);
    }
  }

  __device__ __forceinline__ State Take(const Team& team, int32_t row,
                                        Range range,
                                        const Reducer& /*reducer*/) const {
    const Reader reader(inputs, team);
    const HeadLane<V, kForm>& lane = reader.lane;
    const End own = reader.LoadEnd(kBySource, row);
    State state{};
    const auto visit = [&](const typename Reader::Loaded& edge,
                           int32_t /*position*/, bool is_real) {
      const End& source = kBySource ? own : edge.other;
      const End& destination = kBySource ? edge.other : own;
      const Real score =
          lane.ScoreOf(source.scored, destination.scored, edge.bias);
      const Real dot = reader.ValuesDotGradient(source, destination);
      if (!is_real) return;
      const Summary<Real>& summary = destination.summary;
      const Real weight = Exp(score - summary.maximum) * summary.inverse_sum;
      const Real factor = lane.DropoutFactor(edge.edge);
      const Real d_score = Weighed(factor * dot - summary.mean, weight);
      if (!IsPlain(kForm) && !kBySource && team.has_slot) {
        StoreHead(inputs.bias, edge.edge, lane.place, 1,
                  Pack<Real, 1>{{d_score}});
      }
      if (weight == 0) return;
      AddToKey(reader, source.scored, destination.scored, d_score, state);
      if (kBySource) {
        const auto g = reader.Own(reader.gradients, destination.scored.node,
                                  destination.vector);
#pragma unroll
        for (int i = 0; i < V::kSize; ++i) {
          state.second[i] = std::fma(weight * factor, g[i], state.second[i]);
        }
      }
    };
    ForEachEdge(team, range, reader, visit);
    if (kKeyed && lane.is_additive && range.count > 0) {
      const auto weight = lane.weights.Load(0, lane.place.pack);
#pragma unroll
      for (int i = 0; i < V::kSize; ++i) state.key[i] *= weight[i];
    }
    return state;
  }

  BackwardInputs inputs;
};

template <class Walk>
void Backward(const Queue& queue, const Rows& rows,
              const BackwardInputs& inputs, const BackwardOutputs& outputs) {
  const TeamLayout layout = HeadLayout(
      inputs.attention, Max(outputs.key_packs, outputs.second_packs));
  ReduceRows(queue, rows, layout, Walk{inputs},
             typename Walk::Reducer{outputs});
}

template <bool kBySource>
void WalkBy(const Queue& queue, const Rows& rows, const BackwardInputs& inputs,
            const Sink& key, const Sink& second) {
  const AttentionInputs& attention = inputs.attention;
  if (key.data == nullptr && second.data == nullptr &&
      (kBySource || inputs.bias.data == nullptr)) {
    return;
  }
  const BackwardOutputs outputs{
      key,
      second,
      attention.heads,
      attention.key_packs,
      kBySource ? attention.value_packs : attention.key_packs,
      attention.score != Score::kGat};
  VisitForm(attention, [&](auto vector, auto form) {
    Backward<BackwardWalk<decltype(vector), decltype(form)::value, kBySource>>(
        queue, rows, inputs, outputs);
  });
}

template <class Real>
void WriteSummaries(const Queue& queue, const SummaryInputs& from,
                    int64_t heads, const Array& to) {
  const TeamLayout layout(heads, from.width, 8);
  LaunchTiles(queue, Summarize<Real>,
              DivideUp(from.rows, layout.teams_per_block()), layout, from,
              to.data<Summary<Real>>());
}

}  // namespace

template <bool kBySource>
inline constexpr int kResidentBlocksOf<
    BackwardWalk<Vector<float, 4>, Form::kPlainGatV2, kBySource>> = 3;

void AttendBackward(const Queue& queue, const Topology& graph,
                    const AttentionSpec& spec,
                    const ByRole<const TensorView*>& inputs,
                    const AttentionResults& results,
                    const ByRole<const TensorView*>& gradients) {
  if (results.out.size() == 0 || graph.Count(Axis::kEdge) == 0) {
    for (const TensorView* gradient : gradients.values) {
      if (gradient != nullptr) WriteZeros(queue, *gradient);
    }
    return;
  }
  Operands operands(queue, graph, Axis::kDst);
  const Rows rows = operands.rows();
  const AttentionInputs attention(operands, spec, inputs);
  const Packing packing = attention.packing;
  const DType wide = Widen(packing.dtype);
  const bool is_gat = spec.score == Score::kGat;
  const auto write = [&](Role role, bool is_vector) {
    if (gradients[role] == nullptr) return Sink();
    return operands.Write(*gradients[role], is_vector ? packing.size : 1);
  };

  const Array summaries = queue.Empty({rows.count, spec.heads(), 4}, wide);
  BackwardInputs read{
      attention,
      operands.Read(results.gradient, Axis::kDst, packing.dtype, packing.size),
      summaries.data(), write(Role::kBias, false)};
  if (read.bias.data != nullptr && graph.gpu_image().facts().has_padding) {
    ZeroPadding(queue, rows, read.bias, attention.heads);
  }
  const SummaryInputs from{operands.Read(results.out, Axis::kDst, wide),
                           read.gradient,
                           operands.Read(results.maxima, Axis::kDst, wide),
                           operands.Read(results.sums, Axis::kDst, wide),
                           is_gat ? attention.destination : Term(),
                           static_cast<int32_t>(spec.value_width()),
                           rows.count};
  const auto summarize =
      wide == kFloat64 ? WriteSummaries<double> : WriteSummaries<float>;
  summarize(queue, from, spec.heads(), summaries);

  std::optional<Array> d_weight_rows;
  const TensorView* weight = gradients[Role::kWeight];
  if (weight != nullptr)
    d_weight_rows = queue.Empty({rows.count, weight->size()}, wide);
  WalkBy<false>(queue, rows, read, write(Role::kDestination, !is_gat),
                d_weight_rows ? operands.Write(*d_weight_rows) : Sink());
  if (d_weight_rows) SumRows(queue, *d_weight_rows, *weight);

  const Operands by_source(queue, graph, Axis::kSrc);
  read.attention.Regroup(by_source);
  WalkBy<true>(queue, by_source.rows(), read, write(Role::kSource, !is_gat),
               write(Role::kValues, true));
  operands.Finish();
}

}  // namespace edgefold::internal::cuda
