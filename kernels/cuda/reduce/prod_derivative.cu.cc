// The derivatives of prod. cpu/reduce/prod_derivative.cc explains the method.

#include "kernels/cuda/device/copy.h"
#include "kernels/cuda/device/for_each.h"
#include "kernels/cuda/device/operands.h"
#include "kernels/cuda/device/pack.h"
#include "kernels/cuda/reduce/evaluate.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cuda {
namespace {

// A thread takes one column of one destination's edges.
struct RowProducts {
  static constexpr int kMostInputs = 16;

  __device__ void operator()(int64_t i) const {
    const int64_t row = i / width;
    const auto column = static_cast<int32_t>(i % width);
    const int64_t begin = rows.offsets[row];
    const int64_t end = rows.offsets[row + 1];
    const int64_t subsets = int64_t{1} << (count - 1);
    double* own = running + row * subsets * width + column;
    const auto saved = [&](int64_t position, int64_t subset) -> double& {
      return before[(position * subsets + subset) * width + column];
    };
    Reset(own, subsets);
    for (int64_t position = begin; position < end; ++position) {
      for (int64_t subset = 0; subset < subsets; ++subset) {
        saved(position, subset) = own[subset * width];
      }
      Take(own, subsets, rows.edge_ids[position], column);
    }
    Reset(own, subsets);
    for (int64_t position = end; position-- > begin;) {
      double sum = 0;
      for (int64_t subset = 0; subset < subsets; ++subset) {
        sum += AbsorbingProduct(saved(position, subset),
                                own[(subsets - 1 - subset) * width]);
      }
      StoreOne(out, rows.edge_ids[position], column, sum);
      Take(own, subsets, rows.edge_ids[position], column);
    }
  }

  __device__ void Reset(double* own, int64_t subsets) const {
    for (int64_t subset = 0; subset < subsets; ++subset) {
      own[subset * width] = subset == 0 ? 1 : 0;
    }
  }

  // Multiplies an edge in. Large subsets go first, as they read smaller ones.
  __device__ void Take(double* own, int64_t subsets, int32_t edge,
                       int32_t column) const {
    const auto read = [&](int i) {
      return LoadElement<double>(inputs[i], edge, column);
    };
    for (int64_t subset = subsets; subset-- > 0;) {
      double value = AbsorbingProduct(own[subset * width], read(0));
      for (int i = 1; i < count; ++i) {
        const int64_t bit = int64_t{1} << (i - 1);
        if ((subset & bit) == 0) continue;
        value += AbsorbingProduct(own[(subset - bit) * width], read(i));
      }
      own[subset * width] = value;
    }
  }

  Rows rows;
  int64_t width;
  double* running;  // By row, subset and column.
  double* before;   // `running` as it was before each position.
  Sink out;
  int count;
  Term inputs[kMostInputs];
};

}  // namespace

void MultiplyOtherMessages(const Queue& queue, const Topology& graph,
                           std::span<const TensorView> inputs,
                           const TensorView& out) {
  if (out.size() == 0) return;
  Operands operands(queue, graph, Axis::kDst);
  const Rows rows = operands.rows();
  const int64_t width = out.size() / rows.edges;
  const int64_t subsets = int64_t{1} << (inputs.size() - 1);
  const Array running = queue.Empty({rows.count, subsets, width}, kFloat64);
  const Array before = queue.Empty({rows.edges, subsets, width}, kFloat64);
  const Array written = queue.Empty(out.shape(), out.dtype());
  queue.Zero(written);  // For the edges that are in no row.
  RowProducts products{rows,
                       width,
                       running.data<double>(),
                       before.data<double>(),
                       operands.Write(written),
                       0,
                       {}};
  for (const TensorView& input : inputs) {
    products.inputs[products.count++] =
        operands.Read(input, Axis::kEdge, input.dtype());
  }
  ForEach(queue, rows.count * width, products);
  Copy(queue, written, out);
}

}  // namespace edgefold::internal::cuda
