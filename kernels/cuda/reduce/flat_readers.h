// The Readers (see ForEachEdge) of flat messages. Form(loaded) gives this
// lane's kSize elements of the message.

#ifndef EDGEFOLD_KERNELS_CUDA_REDUCE_FLAT_READERS_H_
#define EDGEFOLD_KERNELS_CUDA_REDUCE_FLAT_READERS_H_

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/device/team.h"
#include "kernels/cuda/reduce/message.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cuda {

// One lane's column of a term.
template <class T>
struct Column {
  __device__ __forceinline__ Column(const Term& term, int32_t element)
      : term(term), first(static_cast<const T*>(term.data) + element) {}

  __device__ __forceinline__ int32_t Find(int32_t position) const {
    return IdAt(term.ids, position);
  }
  __device__ __forceinline__ const T* At(int32_t row) const {
    return InRow(first, row, term.row_bytes);
  }

  const Term& term;
  const T* first;
};

template <class V>
struct FlatReader {
  using Message = FlatMessage;
  using Real = typename V::Real;
  static constexpr int kSize = V::kSize;
  static constexpr int kUnroll = 4;
};

// Forms x times 0, 1 or 2 scalars.
template <class V, int kScalars>
struct ScaledReader : FlatReader<V> {
  using Real = typename V::Real;
  struct Loaded {
    typename V::Raw x;
    Real first;
    Real second;
  };

  __device__ __forceinline__ ScaledReader(const FlatMessage& message,
                                          const Team& team)
      : x(message.x, team.slot * V::kSize),
        first(message.scalars[0], HeadOf(message, team, 0)),
        second(message.scalars[1], HeadOf(message, team, 1)) {}

  static __device__ __forceinline__ int32_t HeadOf(const FlatMessage& message,
                                                   const Team& team, int i) {
    return i < kScalars && message.per_head[i] ? team.slot / message.head_packs
                                               : 0;
  }

  __device__ __forceinline__ Ids<1 + kScalars> Find(int32_t position) const {
    Ids<1 + kScalars> ids;
    ids[0] = x.Find(position);
    if constexpr (kScalars > 0) ids[1] = first.Find(position);
    if constexpr (kScalars > 1) ids[2] = second.Find(position);
    return ids;
  }

  __device__ __forceinline__ Loaded Load(const Ids<1 + kScalars>& ids) const {
    Loaded loaded{V::Load(x.At(ids[0])), 1, 1};
    if constexpr (kScalars > 0) loaded.first = __ldg(first.At(ids[1]));
    if constexpr (kScalars > 1) loaded.second = __ldg(second.At(ids[2]));
    return loaded;
  }

  __device__ __forceinline__ typename V::Values Form(
      const Loaded& loaded) const {
    typename V::Values values = V::Widen(loaded.x);
    if constexpr (kScalars > 0) {
      const Real scale = loaded.first * loaded.second;
#pragma unroll
      for (int i = 0; i < V::kSize; ++i) values[i] *= scale;
    }
    return values;
  }

  Column<typename V::Element> x;
  Column<Real> first;
  Column<Real> second;
};

template <class V>
struct PairReader : FlatReader<V> {
  struct Loaded {
    typename V::Raw x;
    typename V::Raw y;
  };

  __device__ __forceinline__ PairReader(const FlatMessage& message,
                                        const Team& team)
      : op(message.op),
        x(message.x, team.slot * V::kSize),
        y(message.y, team.slot * V::kSize) {}

  __device__ __forceinline__ Ids<2> Find(int32_t position) const {
    return {{x.Find(position), y.Find(position)}};
  }

  __device__ __forceinline__ Loaded Load(const Ids<2>& ids) const {
    return {V::Load(x.At(ids[0])), V::Load(y.At(ids[1]))};
  }

  __device__ __forceinline__ typename V::Values Form(
      const Loaded& loaded) const {
    typename V::Values values = V::Widen(loaded.x);
    const typename V::Values other = V::Widen(loaded.y);
    // Branch on the op once for the whole pack, and not for each element.
    const auto apply = [&](Op known) {
#pragma unroll
      for (int i = 0; i < V::kSize; ++i) {
        values[i] = ApplyOp(known, values[i], other[i]);
      }
    };
    if (op == Op::kAdd) {
      apply(Op::kAdd);
    } else if (op == Op::kMul) {
      apply(Op::kMul);
    } else if (op == Op::kSub) {
      apply(Op::kSub);
    } else {
      apply(Op::kDiv);
    }
    return values;
  }

  Op op;
  Column<typename V::Element> x;
  Column<typename V::Element> y;
};

// Forms x . y. A slot is a head, whose lanes take its packs in turn.
template <class V>
struct DotReader : FlatReader<V> {
  using Real = typename V::Real;
  static constexpr int kSize = 1;

  struct Loaded {
    typename V::Raw x;
    typename V::Raw y;
    Real scale;
    Ids<3> ids;
  };

  __device__ __forceinline__ DotReader(const FlatMessage& message,
                                       const Team& team)
      : team(team),
        packs(message.head_packs - team.part),
        x(message.x, FirstOf(message, team)),
        y(message.y, FirstOf(message, team)),
        scale(message.scalars[0], message.per_head[0] ? team.slot : 0) {}

  static __device__ __forceinline__ int32_t FirstOf(const FlatMessage& message,
                                                    const Team& team) {
    const int32_t part = Min(team.part, message.head_packs - 1);
    return (team.slot * message.head_packs + part) * V::kSize;
  }

  __device__ __forceinline__ bool is_scaled() const {
    return scale.term.data != nullptr;
  }

  __device__ __forceinline__ Ids<3> Find(int32_t position) const {
    return {{x.Find(position), y.Find(position),
             is_scaled() ? scale.Find(position) : 0}};
  }

  __device__ __forceinline__ Loaded Load(const Ids<3>& ids) const {
    return {V::Load(x.At(ids[0])), V::Load(y.At(ids[1])),
            is_scaled() ? __ldg(scale.At(ids[2])) : 1, ids};
  }

  __device__ __forceinline__ Pack<Real, 1> Form(const Loaded& loaded) const {
    Real sum = packs > 0 ? V::AddDot(0, loaded.x, loaded.y) : 0;
#pragma unroll 1
    for (int32_t pack = team.slot_lanes; pack < packs;
         pack += team.slot_lanes) {
      sum = V::AddDot(sum, V::Load(x.At(loaded.ids[0]) + pack * V::kSize),
                      V::Load(y.At(loaded.ids[1]) + pack * V::kSize));
    }
    return {{team.SumOverSlot(sum) * loaded.scale}};
  }

  const Team& team;
  int32_t packs;  // From this lane's first to the end of the head.
  Column<typename V::Element> x;
  Column<typename V::Element> y;
  Column<Real> scale;
};

// The gradient of copy_u_max. Each source gathers it from the edges that it
// won, since scattering it from the destinations would need atomics.
template <class V>
struct WinningReader : FlatReader<V> {
  using Winners = Pack<int32_t, V::kSize>;
  struct Loaded {
    Winners winners;
    typename V::Raw x;
    Ids<2> ids;
  };

  __device__ __forceinline__ WinningReader(const FlatMessage& message,
                                           const Team& team)
      : message(message),
        x(message.x, team.slot * V::kSize),
        winners(message.y, team.slot * V::kSize) {}

  __device__ __forceinline__ Ids<2> Find(int32_t position) const {
    return {{x.Find(position), __ldg(message.edge_ids + position)}};
  }

  __device__ __forceinline__ Loaded Load(const Ids<2>& ids) const {
    Loaded loaded{LoadPack<Winners>(winners.At(ids[0])), {}, ids};
    if (!message.mostly_loses) loaded.x = V::Load(x.At(ids[0]));
    return loaded;
  }

  __device__ __forceinline__ typename V::Values Form(Loaded loaded) const {
    const int32_t edge = loaded.ids[1];
    bool wins = false;
#pragma unroll
    for (int i = 0; i < V::kSize; ++i) wins |= loaded.winners[i] == edge;
    if (message.mostly_loses && wins) loaded.x = V::Load(x.At(loaded.ids[0]));
    typename V::Values values = V::Widen(loaded.x);
#pragma unroll
    for (int i = 0; i < V::kSize; ++i) {
      if (loaded.winners[i] != edge) values[i] = 0;
    }
    return values;
  }

  const FlatMessage& message;
  Column<typename V::Element> x;
  Column<int32_t> winners;
};

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_REDUCE_FLAT_READERS_H_
