// The derivatives of prod. An edge's result is the product of the messages
// before it times the product of those after it, so nothing is divided.
//
// With k tangents a message is m + t1 e1 + ... + tk ek, where ei * ei = 0. A
// product of such numbers has a coefficient for each subset of the tangents,
// and that of the full set is the mixed derivative.

#include <algorithm>
#include <vector>

#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/reduce/evaluate.h"
#include "kernels/cpu/schedule.h"
#include "kernels/message/arithmetic.h"

namespace edgefold::internal::cpu {
namespace {

// Works on a few columns of one destination's edges at a time.
template <class T>
class RowProducts {
 public:
  static constexpr int64_t kColumns = 16;

  RowProducts(std::span<const Array> inputs, const TensorView& out,
              IndexView edges)
      : inputs_(inputs),
        out_(out),
        edges_(edges),
        subsets_(int64_t{1} << (inputs.size() - 1)),
        running_(subsets_ * kColumns) {}

  void Write(int64_t begin, int64_t end, int64_t column, int64_t columns) {
    const int64_t step = subsets_ * kColumns;
    before_.resize(std::max(std::ssize(before_), (end - begin) * step));
    Reset();
    for (int64_t position = begin; position < end; ++position) {
      std::ranges::copy(running_, before_.begin() + (position - begin) * step);
      Take(position, column, columns);
    }
    Reset();
    for (int64_t position = end; position-- > begin;) {
      const double* before = before_.data() + (position - begin) * step;
      T* out = RowOf(out_, position) + column;
      for (int64_t c = 0; c < columns; ++c) {
        double sum = 0;
        for (int64_t subset = 0; subset < subsets_; ++subset) {
          sum += AbsorbingProduct(
              before[subset * kColumns + c],
              running_[(subsets_ - 1 - subset) * kColumns + c]);
        }
        out[c] = static_cast<T>(sum);
      }
      Take(position, column, columns);
    }
  }

 private:
  T* RowOf(const TensorView& view, int64_t position) const {
    return view.data<T>() + edges_[position] * view.strides()[0];
  }

  void Reset() {
    std::ranges::fill(running_, 0);
    std::fill_n(running_.begin(), kColumns, 1);
  }

  // Multiplies an edge in. Large subsets go first, as they read smaller ones.
  void Take(int64_t position, int64_t column, int64_t columns) {
    for (int64_t subset = subsets_; subset-- > 0;) {
      double* own = running_.data() + subset * kColumns;
      const T* message = RowOf(inputs_[0], position) + column;
      for (int64_t c = 0; c < columns; ++c)
        own[c] = AbsorbingProduct<double>(own[c], message[c]);
      for (size_t i = 1; i < inputs_.size(); ++i) {
        const int64_t bit = int64_t{1} << (i - 1);
        if ((subset & bit) == 0) continue;
        const double* without = own - bit * kColumns;
        const T* tangent = RowOf(inputs_[i], position) + column;
        for (int64_t c = 0; c < columns; ++c) {
          own[c] += AbsorbingProduct<double>(without[c], tangent[c]);
        }
      }
    }
  }

  std::span<const Array> inputs_;
  const TensorView& out_;
  IndexView edges_;
  int64_t subsets_;
  std::vector<double> running_;  // By subset, and then column.
  std::vector<double> before_;   // `running_` as it was before each edge.
};

template <class T>
void WriteAll(const Context& context, const Csr& csr, IndexView edges,
              std::span<const Array> inputs, const TensorView& out) {
  constexpr int64_t kColumns = RowProducts<T>::kColumns;
  const int64_t width = out.size() / out.shape()[0];
  const auto write_rows = [&](std::span<const int64_t> offsets,
                              int64_t /*first*/, int /*worker*/) {
    RowProducts<T> products(inputs, out, edges);
    for (size_t row = 0; row + 1 < offsets.size(); ++row) {
      for (int64_t column = 0; column < width; column += kColumns) {
        products.Write(offsets[row], offsets[row + 1], column,
                       std::min(kColumns, width - column));
      }
    }
  };
  RowSchedule(csr, width, /*split_hubs=*/false).Run(context, write_rows, {});
}

}  // namespace

void MultiplyOtherMessages(const Context& context, const Topology& topology,
                           std::span<const TensorView> inputs,
                           const TensorView& out) {
  if (out.size() == 0) return;
  std::vector<Array> readable;
  readable.reserve(inputs.size());
  for (const TensorView& input : inputs) {
    readable.push_back(ReadableAs(context, input, out.dtype()));
  }
  const Array written = WritableAs(out, out.dtype());
  const Csr& csr = topology.GroupedBy(context, Axis::kDst);
  if (csr.num_edges() < out.shape()[0]) FillWithZeros(context, written);
  const auto write =
      out.dtype() == kFloat64 ? WriteAll<double> : WriteAll<float>;
  write(context, csr, topology.Ids(context, csr, Axis::kEdge), readable,
        written);
  FinishOutput(context, written, out);
}

}  // namespace edgefold::internal::cpu
