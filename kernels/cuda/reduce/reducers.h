// The Reducers of messages (see walk_rows.h).

#ifndef EDGEFOLD_KERNELS_CUDA_REDUCE_REDUCERS_H_
#define EDGEFOLD_KERNELS_CUDA_REDUCE_REDUCERS_H_

#include <cuda_runtime.h>

#include <cstdint>
#include <limits>

#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/device/reduce_rows.h"
#include "kernels/cuda/device/team.h"
#include "kernels/cuda/reduce/message.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cuda {

// Sums and means.
template <class Real, int kSize>
struct Sum {
  using State = Pack<Real, kSize>;
  static constexpr bool kSplitsRows = true;

  Sum(const Rows& /*rows*/, const Reduction& reduction)
      : out(reduction.out),
        factor(static_cast<Real>(reduction.factor)),
        is_mean(reduction.reducer == Reducer::kMean) {}

  __device__ __forceinline__ State Start(int32_t /*position*/) const {
    return {};
  }

  __device__ __forceinline__ void Take(State& state, const State& message,
                                       int32_t /*position*/) const {
    Merge(state, message);
  }

  __device__ __forceinline__ void Merge(State& state,
                                        const State& later) const {
#pragma unroll
    for (int i = 0; i < kSize; ++i) state[i] += later[i];
  }

  __device__ __forceinline__ void Finish(const Team& team, int32_t row,
                                         int32_t degree, State state) const {
    if (!team.leads()) return;
    if (degree > 0) {
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        state[i] *= factor;
        if (is_mean) state[i] /= static_cast<Real>(degree);
      }
    }
    Store(out, row, team.slot * kSize, state);
  }

  Sink out;
  Real factor;
  bool is_mean;
};

// Max and min. The minimum is the negated maximum of the negated messages.
template <class Real, int kSize>
struct Extreme {
  struct State {
    Pack<Real, kSize> best;
    Pack<int32_t, kSize> position;
  };
  static constexpr bool kSplitsRows = true;

  Extreme(const Rows& rows, const Reduction& reduction)
      : out(reduction.out),
        winners(reduction.winners),
        edge_ids(rows.edge_ids),
        sign(reduction.reducer == Reducer::kMax ? 1 : -1) {}

  __device__ __forceinline__ State Start(int32_t position) const {
    State state;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      state.best[i] = -std::numeric_limits<Real>::infinity();
      state.position[i] = position;
    }
    return state;
  }

  static __device__ __forceinline__ void Offer(State& state, int i, Real value,
                                               int32_t position) {
    const bool wins = Displaces(/*is_max=*/true, value, state.best[i]);
    state.best[i] = wins ? value : state.best[i];
    state.position[i] = wins ? position : state.position[i];
  }

  __device__ __forceinline__ void Take(State& state,
                                       const Pack<Real, kSize>& message,
                                       int32_t position) const {
#pragma unroll
    for (int i = 0; i < kSize; ++i)
      Offer(state, i, sign * message[i], position);
  }

  __device__ __forceinline__ void Merge(State& state,
                                        const State& later) const {
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      Offer(state, i, later.best[i], later.position[i]);
    }
  }

  __device__ __forceinline__ void Finish(const Team& team, int32_t row,
                                         int32_t degree, State state) const {
    if (!team.leads()) return;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      state.best[i] = degree > 0 ? sign * state.best[i] : 0;
    }
    Store(out, row, team.slot * kSize, state.best);
    if (winners.data == nullptr) return;
    Pack<int32_t, kSize> edges;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      edges[i] = degree > 0 ? __ldg(edge_ids + state.position[i]) : -1;
    }
    StorePack(
        InRow(static_cast<int32_t*>(winners.data), row, winners.row_bytes) +
            int64_t{team.slot} * kSize,
        edges);
  }

  Sink out;
  Sink winners;
  const int32_t* edge_ids;
  Real sign;
};

// A zero after finite messages gives 0, even if their product has overflowed.
template <class Real>
struct Product {
  struct State {
    Real value;
    Real times_zero;  // 0 times the messages: 0 or NaN.
  };
  // Rows stay whole, as one part could overflow and another underflow.
  static constexpr bool kSplitsRows = false;

  Product(const Rows& /*rows*/, const Reduction& reduction)
      : out(reduction.out) {}

  __device__ __forceinline__ State Start(int32_t /*position*/) const {
    return {1, 0};
  }

  __device__ __forceinline__ void Take(State& state,
                                       const Pack<Real, 1>& message,
                                       int32_t /*position*/) const {
    state.times_zero *= message[0];
    state.value = message[0] == 0 ? state.times_zero : state.value * message[0];
  }

  __device__ __forceinline__ void Finish(const Team& team, int32_t row,
                                         int32_t /*degree*/,
                                         const State& state) const {
    if (team.leads()) StoreOne(out, row, team.slot, state.value);
  }

  Sink out;
};

template <class Reader>
struct MessageWalk {
  template <class Reducer>
  __device__ __forceinline__ typename Reducer::State Take(
      const Team& team, int32_t /*row*/, Range range,
      const Reducer& reducer) const {
    const Reader reader(message, team);
    typename Reducer::State state = reducer.Start(range.begin);
    ForEachEdge(team, range, reader,
                [&](const auto& loaded, int32_t position, bool is_real) {
                  const auto values = reader.Form(loaded);
                  if (is_real) reducer.Take(state, values, position);
                });
    return state;
  }

  typename Reader::Message message;
};

template <class Reader, class Reducer>
void ReduceMessages(const Queue& queue, const Rows& rows,
                    const TeamLayout& layout,
                    const typename Reader::Message& message,
                    const Reduction& reduction) {
  ReduceRows(queue, rows, layout, MessageWalk<Reader>{message},
             Reducer(rows, reduction));
}

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_REDUCE_REDUCERS_H_
