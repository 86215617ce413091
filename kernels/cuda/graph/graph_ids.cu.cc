// Imports callers' ids, and writes out a graph's ids and degrees.

#include <type_traits>

#include "kernels/cuda/device/launch.h"
#include "kernels/cuda/device/operands.h"
#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/graph/graphs.h"

namespace edgefold::internal::cuda {
namespace {

template <class Id>
void Narrow(const Queue& queue, const Array& ids, const uint8_t* mask,
            int64_t bound, int32_t* out, int32_t* is_bad) {
  const Id* from = ids.data<Id>();
  ForEach(queue, ids.size(), [=] __device__(int64_t i) {
    if (mask != nullptr && mask[i] == 0) {
      out[i] = -1;
      return;
    }
    // A negative id becomes a very large one.
    // NOLINTNEXTLINE(bugprone-signed-char-misuse)
    const auto id = static_cast<uint64_t>(from[i]);
    if (id >= static_cast<uint64_t>(bound)) *is_bad = 1;
    out[i] = static_cast<int32_t>(id);
  });
}

template <class Signed>
auto NarrowerFor(DType dtype) {
  return dtype.code == kDLInt ? &Narrow<Signed>
                              : &Narrow<std::make_unsigned_t<Signed>>;
}

Sink IdSink(const TensorView& out) {
  return {out.data(), 0, ElementOf(out.dtype())};
}

__device__ void StoreId(const Sink& out, int64_t index, int32_t id) {
  if (out.element == Element::kInt64) {
    static_cast<int64_t*>(out.data)[index] = id;
  } else {
    static_cast<int32_t*>(out.data)[index] = id;
  }
}

template <class Real>
void Invert(const Queue& queue, const int32_t* offsets, const Array& out) {
  Real* to = out.data<Real>();
  ForEach(queue, out.size(), [=] __device__(int64_t row) {
    to[row] = 1 / static_cast<Real>(Max(offsets[row + 1] - offsets[row], 1));
  });
}

}  // namespace

std::optional<Array> ImportIds(const Queue& queue, const TensorView& ids,
                               const uint8_t* mask, int64_t bound) {
  queue.RefuseCapture();
  const DType dtype = ids.dtype();
  const Array narrow = queue.Empty(ids.shape(), kInt32);
  const Array flag = queue.Empty({1}, kInt32);
  queue.Zero(flag);
  const auto run = dtype.bits == 64   ? NarrowerFor<int64_t>(dtype)
                   : dtype.bits == 32 ? NarrowerFor<int32_t>(dtype)
                   : dtype.bits == 16 ? NarrowerFor<int16_t>(dtype)
                                      : NarrowerFor<int8_t>(dtype);
  run(queue, Contiguous(queue, ids, dtype), mask, bound, narrow.data<int32_t>(),
      flag.data<int32_t>());
  int32_t is_bad = 0;
  queue.Transfer(flag, TensorView(&is_bad, {1}));
  return is_bad != 0 ? std::nullopt : std::optional(narrow);
}

Array Gather(const Queue& queue, const TensorView& values,
             const TensorView& indices) {
  Array gathered = queue.Empty(indices.shape(), kInt32);
  const int32_t* from = values.data<int32_t>();
  const int32_t* at = indices.data<int32_t>();
  auto* to = gathered.data<int32_t>();
  ForEach(queue, indices.size(),
          [=] __device__(int64_t i) { to[i] = at[i] < 0 ? -1 : from[at[i]]; });
  return gathered;
}

void WriteIdsByEdge(const Queue& queue, const Topology& graph, Axis axis,
                    const TensorView& out) {
  const Operands csr(queue, graph, Axis::kEdge);
  const int32_t* edges = csr.Ids(Axis::kEdge);
  const int32_t* ids = csr.Ids(axis);
  const int32_t* first_padding = csr.rows().offsets + csr.rows().count;
  const Sink sink = IdSink(out);
  ForEach(queue, out.size(), [=] __device__(int64_t position) {
    StoreId(sink, edges[position],
            position < *first_padding ? ids[position] : -1);
  });
}

void WriteDegrees(const Queue& queue, const Topology& graph, Axis axis,
                  const TensorView& out) {
  const int32_t* offsets = Operands(queue, graph, axis).rows().offsets;
  const Sink sink = IdSink(out);
  ForEach(queue, out.size(), [=] __device__(int64_t row) {
    StoreId(sink, row, offsets[row + 1] - offsets[row]);
  });
}

Array InverseDegrees(const Queue& queue, const Topology& graph, DType wide) {
  const Rows rows = Operands(queue, graph, Axis::kDst).rows();
  Array inverses = queue.Empty({rows.count}, wide);
  (wide == kFloat64 ? Invert<double> : Invert<float>)(queue, rows.offsets,
                                                      inverses);
  return inverses;
}

}  // namespace edgefold::internal::cuda
