#include "kernels/cpu/reduce/operands.h"

#include <Eigen/Core>
#include <algorithm>
#include <utility>

#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/schedule.h"

namespace edgefold::internal::cpu {
namespace {

const Shape* NoFeatures() {
  static const auto* const kScalar = new Shape();
  return kScalar;
}

std::span<const ArraySpec> TermSpecs(const Chain& chain) {
  return std::span(chain.inputs).first(chain.ops.size());
}

// The operand with most features keeps its type, as converting it costs most. A
// half type wins a tie, because the half kernels can also read float.
DType KernelType(const Chain& chain) {
  const auto specs = TermSpecs(chain);
  if (chain.out().dtype == kFloat64 ||
      std::ranges::count(specs, kFloat64, &ArraySpec::dtype) > 0) {
    return kFloat64;
  }
  const auto rank = [](const ArraySpec& spec) {
    return std::pair(NumElements(spec.features), -spec.dtype.size());
  };
  return std::ranges::max_element(specs, {}, rank)->dtype;
}

// Returns value(0) to value(rows - 1) as an array of float32 or float64.
template <class Value>
Array Scalars(int64_t rows, DType dtype, const Value& value) {
  Array array = Array::Empty({rows}, dtype);
  const auto fill = [&]<class T>(T* data) {
    for (int64_t i = 0; i < rows; ++i) data[i] = static_cast<T>(value(i));
  };
  if (dtype == kFloat64) {
    fill(array.data<double>());
  } else {
    fill(array.data<float>());
  }
  return array;
}

// Scaling this many elements costs as much as finding one edge's scalar.
constexpr int64_t kElementsPerGather = 5;

// Multiplies each row by its scale. Both arrays are float32, or both float64.
Array ScaleRows(const Context& context, const Array& rows,
                const Array& scales) {
  Array scaled = Array::Empty(rows.shape(), rows.dtype());
  const int64_t width = rows.size() / scales.size();
  const auto scale = [&]<class T>(const T* factors) {
    using Row = Eigen::Array<T, Eigen::Dynamic, 1>;
    context.ParallelRanges(
        scales.size(), EdgesPerTask(width), [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            Row::Map(scaled.data<T>() + i * width, width) =
                Row::Map(rows.data<T>() + i * rows.strides()[0], width) *
                factors[i];
          }
        });
  };
  if (rows.dtype() == kFloat64) {
    scale(scales.data<double>());
  } else {
    scale(scales.data<float>());
  }
  return scaled;
}

}  // namespace

Operands::Operands(const Context& context, const Topology& topology,
                   const Csr& csr, const Chain& chain,
                   std::span<const TensorView> inputs)
    : dtype_(KernelType(chain)) {
  const auto specs = TermSpecs(chain);
  terms_.reserve(specs.size() + 2);
  arrays_.reserve(specs.size() + 2);
  const Axis rows_axis = topology.RowsOf(csr);
  for (size_t i = 0; i < specs.size(); ++i) {
    const DType stored = specs[i].dtype == dtype_ ? dtype_ : Widen(dtype_);
    const Axis axis = specs[i].axis;
    Append(ReadableAs(context, inputs[i], stored),
           topology.Ids(context, csr, axis), &specs[i].features, chain.ops[i]);
    if (axis == rows_axis) terms_.back().far = false;
    terms_.back().zero_absorbs = chain.zero_absorbs && chain.ops[i] == Op::kMul;
  }
  DivideBeforeScaling(terms_);
  if (chain.average && chain.out().axis != Axis::kDst) {
    const Csr& by_dst = topology.GroupedBy(context, Axis::kDst);
    const auto scale_of = [&](int64_t row) {
      return chain.factor /
             static_cast<double>(std::max<int64_t>(by_dst.Degree(row), 1));
    };
    const Array scales = Scalars(by_dst.num_rows(), Widen(dtype_), scale_of);
    if (terms_.size() == 1 && specs[0].axis == Axis::kDst &&
        dtype_ == Widen(dtype_) &&
        inputs[0].size() < kElementsPerGather * csr.num_edges()) {
      const Term term = terms_.back();
      terms_.clear();
      Append(ScaleRows(context, arrays_.back(), scales), term.rows,
             term.features, term.op);
      terms_.back().far = term.far;
    } else {
      Append(scales, topology.Ids(context, csr, Axis::kDst), NoFeatures(),
             Op::kMul);
      terms_.back().far = false;
    }
  } else if (chain.factor != 1) {
    AppendConstant(chain.factor);
  }
}

void Operands::Append(Array array, IndexView rows, const Shape* features,
                      Op op) {
  Term& term = terms_.emplace_back(TermOf(array, dtype_, rows));
  term.features = features;
  term.op = op;
  arrays_.push_back(std::move(array));
}

void Operands::AppendConstant(double value) {
  Append(Scalars(1, Widen(dtype_), [=](int64_t /*row*/) { return value; }), {},
         NoFeatures(), Op::kMul);
  terms_.back().row_bytes = 0;
}

}  // namespace edgefold::internal::cpu
