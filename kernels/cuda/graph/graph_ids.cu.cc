// Writes out a graph's ids and degrees.

#include "kernels/cuda/device/for_each.h"
#include "kernels/cuda/device/operands.h"
#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/graph/graphs.h"

namespace edgefold::internal::cuda {
namespace {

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
