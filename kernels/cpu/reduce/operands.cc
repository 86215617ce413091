#include "kernels/cpu/reduce/operands.h"

#include <Eigen/Core>
#include <algorithm>
#include <utility>

#include "kernels/cpu/contiguous.h"
#include "kernels/cpu/reduce/pipeline.h"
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

// Scaling this many elements costs as much as finding one edge's scalar.
constexpr int64_t kElementsPerGather = 5;

// Returns `factor` over each destination's degree, as float32 or float64.
Array InverseDegrees(const Csr& by_dst, double factor, DType wide) {
  Array scales = Array::Empty({by_dst.num_rows()}, wide);
  const auto fill = [&]<class T>(T* data) {
    for (int64_t row = 0; row < by_dst.num_rows(); ++row)
      data[row] = static_cast<T>(std::max<int64_t>(by_dst.Degree(row), 1));
    auto all = Eigen::Array<T, Eigen::Dynamic, 1>::Map(data, by_dst.num_rows());
    all = static_cast<T>(factor) / all;
  };
  wide == kFloat64 ? fill(scales.data<double>()) : fill(scales.data<float>());
  return scales;
}

// Multiplies each row by its scale. Both arrays are float32, or both float64.
Array ScaleRows(const Context& context, const Array& rows,
                const Shape& features, const Array& scales) {
  const DType dtype = rows.dtype();
  Array scaled = Array::Empty(rows.shape(), dtype);
  std::vector<Term> terms = {TermOf(rows, dtype, {}),
                             TermOf(scales, dtype, {})};
  terms[0].features = &features;
  terms[1].features = NoFeatures();
  Pipeline pipeline(dtype, terms, features, Reducer::kNone);
  const int64_t count = scales.size();
  const int64_t grain = EdgesPerTask(pipeline.message_size());
  const int64_t tasks = (count + grain - 1) / grain;
  pipeline.Reserve(std::min<int64_t>(context.num_threads(), tasks), grain);
  context.ParallelFor(tasks, [&](int64_t task, int worker) {
    pipeline.MapEdges({task * grain, std::min(count, (task + 1) * grain)},
                      SinkOf(scaled, dtype), worker);
  });
  return scaled;
}

Array Constant(double value, DType wide) {
  Array one = Array::Empty({1}, wide);
  if (wide == kFloat64) {
    *one.data<double>() = value;
  } else {
    *one.data<float>() = static_cast<float>(value);
  }
  return one;
}

}  // namespace

Operands::Operands(const Context& context, const EdgeOrder& order,
                   const Chain& chain, std::span<const TensorView> inputs)
    : dtype_(KernelType(chain)) {
  const auto specs = TermSpecs(chain);
  terms_.reserve(specs.size() + 2);
  arrays_.reserve(specs.size() + 2);
  for (size_t i = 0; i < specs.size(); ++i) {
    const DType stored = specs[i].dtype == dtype_ ? dtype_ : Widen(dtype_);
    const Axis axis = specs[i].axis;
    Append(ReadableAs(context, inputs[i], stored), order.Ids(context, axis),
           &specs[i].features, chain.ops[i]);
    if (axis == order.rows()) terms_.back().far = false;
    terms_.back().zero_absorbs = chain.zero_absorbs && chain.ops[i] == Op::kMul;
  }
  DivideBeforeScaling(terms_);
  if (chain.average && chain.out().axis != Axis::kDst) {
    Average(context, order, chain, inputs);
  } else if (chain.factor != 1) {
    Append(Constant(chain.factor, Widen(dtype_)), {}, NoFeatures(), Op::kMul);
    terms_.back().row_bytes = 0;
  }
}

// Scales the rows of a factor on the destinations if that is cheap, and else
// adds a factor.
void Operands::Average(const Context& context, const EdgeOrder& order,
                       const Chain& chain, std::span<const TensorView> inputs) {
  const Csr& by_dst = order.topology.GroupedBy(context, Axis::kDst);
  const Array scales = InverseDegrees(by_dst, chain.factor, Widen(dtype_));
  if (terms_.size() <= 2 && chain.inputs[0].axis == Axis::kDst &&
      !chain.zero_absorbs && dtype_ == Widen(dtype_) &&
      inputs[0].size() < kElementsPerGather * by_dst.num_edges()) {
    arrays_[0] =
        ScaleRows(context, arrays_[0], chain.inputs[0].features, scales);
    const Term scaled = TermOf(arrays_[0], dtype_, {});
    terms_[0].data = scaled.data;
    terms_[0].row_bytes = scaled.row_bytes;
    return;
  }
  Append(scales, order.Ids(context, Axis::kDst), NoFeatures(), Op::kMul);
  if (order.rows() == Axis::kDst) terms_.back().far = false;
}

void Operands::Append(Array array, IndexView rows, const Shape* features,
                      Op op) {
  Term& term = terms_.emplace_back(TermOf(array, dtype_, rows));
  term.features = features;
  term.op = op;
  arrays_.push_back(std::move(array));
}

}  // namespace edgefold::internal::cpu
