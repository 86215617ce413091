// One lane's view of a head, for attention's forward and backward kernels.

#ifndef EDGEFOLD_KERNELS_CUDA_ATTENTION_HEAD_LANE_H_
#define EDGEFOLD_KERNELS_CUDA_ATTENTION_HEAD_LANE_H_

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/cuda/attention/inputs.h"
#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/device/team.h"
#include "kernels/cuda/device/visit_packing.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cuda {

// All passes split a head among the same lanes, so their scores agree exactly.
// A head with more packs than a slot has lanes takes several slots. Each slot
// computes the whole score, and writes its own part of the `packs` outputs.
inline TeamLayout HeadLayout(const AttentionInputs& inputs, int32_t packs) {
  const int32_t parts = Max(inputs.key_packs, inputs.value_packs);
  const int slot_lanes = 1 << TeamLayout(1, parts).slot_lane_bits;
  return TeamLayout(int64_t{inputs.heads} * DivideUp(Max(packs, 1), slot_lanes),
                    parts);
}

// The head of a lane, and the pack of it that the lane writes.
struct HeadPlace {
  __device__ __forceinline__ HeadPlace(const Team& team, int32_t heads,
                                       bool fits_slot = false)
      : head(team.slot), pack(team.part) {
    if (fits_slot || head < heads) return;  // Spares most lanes a division.
    pack += head / heads * team.slot_lanes;
    head %= heads;
  }

  int32_t head;
  int32_t pack;
};

// One head of a term. Packs beyond its last one read as zeros.
template <class V>
struct HeadOf {
  __device__ __forceinline__ HeadOf(const Term& term, int32_t head,
                                    int32_t packs)
      : term(term),
        packs(packs),
        first(static_cast<const typename V::Element*>(term.data) +
              head * packs * V::kSize) {}

  __device__ __forceinline__ typename V::Raw Load(int32_t row,
                                                  int32_t pack) const {
    if (pack >= packs) return {};
    return V::Load(InRow(first, row, term.row_bytes) + pack * V::kSize);
  }

  const Term& term;
  int32_t packs;
  const typename V::Element* first;
};

// What an edge's score needs from one of its two ends.
template <class V>
struct ScoredEnd {
  int32_t node;
  typename V::Raw key;      // This lane's first pack.
  typename V::Real scalar;  // For kGat, in place of a key.
};

// What a kernel knows of its attention when it is compiled. Whatever it knows
// takes no registers. A plain attention has no bias and no dropout, and a slot
// has a lane for each pack of its head.
enum class Form : uint8_t { kGat, kKeyed, kPlainGat, kPlainDot, kPlainGatV2 };

// kDot and kGatV2 are keyed: their ends have a vector (a key) for each head.
__host__ __device__ constexpr bool IsKeyed(Form form) {
  return form != Form::kGat && form != Form::kPlainGat;
}
__host__ __device__ constexpr bool IsPlain(Form form) {
  return form >= Form::kPlainGat;
}

template <Form kForm>
using FormTag = std::integral_constant<Form, kForm>;

// Calls visit(Vector, FormTag) for the inputs.
template <class Visit>
void VisitForm(const AttentionInputs& inputs, const Visit& visit) {
  VisitPacking(inputs.packing, [&](auto vector) {
    // Kernels that load single elements gain too little to be worth compiling.
    if constexpr (decltype(vector)::kSize > 1) {
      if (inputs.bias.data == nullptr && !inputs.dropout.drops &&
          Max(inputs.key_packs, inputs.value_packs) <= kWarp) {
        if (inputs.score == Score::kGat)
          return visit(vector, FormTag<Form::kPlainGat>());
        if (inputs.score == Score::kDot)
          return visit(vector, FormTag<Form::kPlainDot>());
        return visit(vector, FormTag<Form::kPlainGatV2>());
      }
    }
    if (inputs.score == Score::kGat)
      return visit(vector, FormTag<Form::kGat>());
    visit(vector, FormTag<Form::kKeyed>());
  });
}

// One lane's part in scoring edges.
template <class V, Form kForm>
struct HeadLane {
  using Real = typename V::Real;
  using Raw = typename V::Raw;
  using Weights = Vector<Real, V::kSize>;
  using End = ScoredEnd<V>;
  static constexpr bool kKeyed = IsKeyed(kForm);
  static constexpr bool kPlain = IsPlain(kForm);

  __device__ __forceinline__ HeadLane(const AttentionInputs& inputs,
                                      const Team& team)
      : inputs(inputs),
        team(team),
        place(team, inputs.heads, kPlain),
        is_additive(kPlain ? kForm == Form::kPlainGatV2
                           : inputs.score == Score::kGatV2),
        constant(static_cast<Real>(inputs.constant)),
        sources(inputs.source, place.head, inputs.key_packs),
        destinations(inputs.destination, place.head, inputs.key_packs),
        values(inputs.values, place.head, inputs.value_packs),
        weights(inputs.weight, place.head, is_additive ? inputs.key_packs : 0),
        first_weights(weights.Load(0, team.part)),
        dropout(kPlain ? inputs.dropout.dropout : inputs.dropout.Seeded()) {}

  // The other end of the edge at a position and, unless plain, the edge's id.
  using Found = Ids<kPlain ? 1 : 2>;
  __device__ __forceinline__ Found Find(const Term& other,
                                        int32_t position) const {
    Found found{{__ldg(other.ids + position)}};
    if constexpr (!kPlain) found[1] = IdAt(inputs.edge_ids, position);
    return found;
  }
  static __device__ __forceinline__ int32_t EdgeOf(const Found& found) {
    return kPlain ? 0 : found[kPlain ? 0 : 1];
  }

  __device__ __forceinline__ Real ScalarOf(const Term& term,
                                           int32_t row) const {
    return __ldg(InRow(static_cast<const Real*>(term.data) + place.head, row,
                       term.row_bytes));
  }

  __device__ __forceinline__ End LoadEnd(const HeadOf<V>& keys,
                                         int32_t node) const {
    if constexpr (kKeyed) {
      return {node, keys.Load(node, team.part), 0};
    } else {
      return {node, {}, ScalarOf(keys.term, node)};
    }
  }

  __device__ __forceinline__ Real LoadBias(int32_t edge) const {
    return kPlain || inputs.bias.data == nullptr ? 0
                                                 : ScalarOf(inputs.bias, edge);
  }

  __device__ __forceinline__ Real DropoutFactor(int32_t edge) const {
    return !kPlain && inputs.dropout.drops
               ? dropout.Factor<Real>(edge, place.head)
               : 1;
  }

  __device__ __forceinline__ Real
  AddKeys(Real sum, const Raw& source, const Raw& destination,
          const typename V::Values& weight) const {
    if (!is_additive) return V::AddDot(sum, source, destination);
    const typename V::Values x = V::Widen(source);
    const typename V::Values y = V::Widen(destination);
#pragma unroll
    for (int i = 0; i < V::kSize; ++i) {
      const Real both = x[i] + y[i];
      sum = std::fma(weight[i], both * LeakySlope(both, constant), sum);
    }
    return sum;
  }

  // The whole warp must call this, as it shuffles.
  __device__ __forceinline__ Real ScoreOf(const End& source,
                                          const End& destination,
                                          Real bias) const {
    if constexpr (kKeyed) {
      Real sum = AddKeys(0, source.key, destination.key, first_weights);
#pragma unroll 1
      for (int32_t pack = team.part + team.slot_lanes;
           !kPlain && pack < inputs.key_packs; pack += team.slot_lanes) {
        sum = AddKeys(sum, sources.Load(source.node, pack),
                      destinations.Load(destination.node, pack),
                      weights.Load(0, pack));
      }
      sum = team.SumOverSlot(sum);
      return (is_additive ? sum : sum * constant) + bias;
    } else {
      const Real both = source.scalar + destination.scalar;
      return both * LeakySlope(both, constant) + bias;
    }
  }

  const AttentionInputs& inputs;
  const Team& team;
  HeadPlace place;
  bool is_additive;
  Real constant;
  HeadOf<V> sources;
  HeadOf<V> destinations;
  HeadOf<V> values;
  HeadOf<Weights> weights;
  typename V::Values first_weights;
  Dropout dropout;
};

// Writes this lane's pack of a head, unless the sink has no data or the head's
// `packs` packs end before the lane's.
template <class Real, int kSize>
__device__ __forceinline__ void StoreHead(const Sink& sink, int32_t row,
                                          HeadPlace place, int32_t packs,
                                          const Pack<Real, kSize>& values) {
  if (sink.data == nullptr || place.pack >= packs) return;
  Store(sink, row, (place.head * packs + place.pack) * kSize, values);
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_ATTENTION_HEAD_LANE_H_
