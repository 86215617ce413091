#include "kernels/cuda/reduce/evaluate.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "kernels/cuda/cusparse/route.h"
#include "kernels/cuda/graph/graphs.h"
#include "kernels/cuda/reduce/message.h"
#include "kernels/layout/broadcast.h"

namespace edgefold::internal::cuda {
namespace {

struct Input {
  const TensorView* view;
  Axis axis;
  const Shape* features;
  Op op;
  bool absorbs;
};

// The inputs of a flat message (see FlatMessage), as vectors and scalars.
struct FlatShape {
  int64_t heads = 1;
  int64_t head_width = 1;
  bool is_summed = false;  // Whether each head is summed, as by dot.
  std::vector<Input> vectors;
  std::vector<Input> scalars;
  std::vector<bool> per_head;  // For each scalar.
};

std::vector<const Shape*> ShapesOf(const std::vector<Input>& inputs) {
  std::vector<const Shape*> shapes;
  shapes.reserve(inputs.size() + 1);
  for (const Input& input : inputs) shapes.push_back(input.features);
  return shapes;
}

std::optional<FlatShape> Flatten(const std::vector<Input>& inputs,
                                 const Shape& out) {
  const std::vector<FeatureAxis> axes = MergeAxes(ShapesOf(inputs), out);
  if (axes.size() > 2 || (axes.size() == 2 && axes[0].summed))
    return std::nullopt;
  FlatShape flat;
  if (axes.size() == 2) flat.heads = axes[0].size;
  if (!axes.empty()) {
    flat.head_width = axes.back().size;
    flat.is_summed = axes.back().summed;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool has_heads = axes.size() == 2 && axes[0].strides[i] != 0;
    // At a width of 1, a pair is two vectors, and any other message has one.
    if (axes.empty() ? i == 0 || inputs.size() == 2
                     : axes.back().strides[i] != 0) {
      if (axes.size() == 2 && !has_heads) return std::nullopt;
      flat.vectors.push_back(inputs[i]);
    } else {
      flat.scalars.push_back(inputs[i]);
      flat.per_head.push_back(has_heads);
    }
  }
  return flat;
}

// One chain's launch.
class Evaluation {
 public:
  Evaluation(const Queue& queue, const Topology& graph, const Chain& chain,
             std::span<const TensorView> inputs,
             std::span<const TensorView> outputs)
      : queue_(queue),
        chain_(chain),
        outputs_(outputs),
        operands_(queue, graph, chain.out().axis),
        wide_(Widen(chain.out().dtype)) {
    for (size_t i = 0; i < chain.ops.size(); ++i) {
      const ArraySpec& spec = chain.inputs[i];
      const Op op = chain.ops[i];
      inputs_.push_back({&inputs[i], spec.axis, &spec.features, op,
                         chain.zero_absorbs && op == Op::kMul});
      wide_ = Promote(wide_, spec.dtype);
    }
    DivideBeforeScaling(inputs_);
    if (chain.winners == Winners::kFollow) winners_ = &inputs.back();
    if (chain.average && chain.out().axis != Axis::kDst) {
      inverse_degrees_ = InverseDegrees(queue, graph, wide_);
      inputs_.push_back(
          {&*inverse_degrees_, Axis::kDst, &no_features_, Op::kMul, false});
    }
    many_edges_ = graph.Count(Axis::kEdge) > 16 * graph.Count(Axis::kDst);
  }

  void Run() {
    const std::optional<FlatShape> flat =
        Flatten(inputs_, chain_.out().features);
    const FlatKind kind = flat ? Classify(*flat) : FlatKind::kGeneral;
    if (flat && kind != FlatKind::kGeneral) {
      RunFlat(*flat, kind);
    } else {
      RunGeneral();
    }
    operands_.Finish();
  }

 private:
  bool per_edge() const { return chain_.out().axis == Axis::kEdge; }

  FlatKind Classify(const FlatShape& flat) const {
    const size_t vectors = flat.vectors.size();
    const size_t scalars = flat.scalars.size();
    const bool is_copy = vectors == 1 && scalars == 0 && !flat.is_summed;
    const bool is_product = std::ranges::all_of(
        inputs_, [](const Input& input) { return input.op == Op::kMul; });
    if (chain_.zero_absorbs || chain_.reducer == Reducer::kProd)
      return FlatKind::kGeneral;
    if (winners_ != nullptr) {
      const bool suits = is_copy && !per_edge() &&
                         inputs_[0].axis == Axis::kDst &&
                         chain_.inputs.back().features == *inputs_[0].features;
      return suits ? FlatKind::kWinning : FlatKind::kGeneral;
    }
    if (is_copy) return FlatKind::kCopy;
    if (flat.is_summed) {
      const bool suits =
          per_edge() && is_product && vectors == 2 && scalars <= 1;
      return suits ? FlatKind::kDot : FlatKind::kGeneral;
    }
    if (vectors == 2 && scalars == 0) return FlatKind::kPair;
    if (vectors != 1 || !is_product) return FlatKind::kGeneral;
    if (scalars == 1) return FlatKind::kScaled;
    if (scalars == 2 && !per_edge() && chain_.reducer == Reducer::kSum)
      return FlatKind::kTwiceScaled;
    return FlatKind::kGeneral;
  }

  Reduction Reduce(int pack) {
    const bool is_mean = chain_.average && chain_.out().axis == Axis::kDst;
    return {.reducer = per_edge() ? Reducer::kNone
                       : is_mean  ? Reducer::kMean
                                  : chain_.reducer,
            .factor = chain_.factor,
            .out = operands_.Write(outputs_[0], pack),
            .winners = chain_.winners == Winners::kRecord
                           ? operands_.Write(outputs_[1], pack)
                           : Sink()};
  }

  void RunFlat(const FlatShape& flat, FlatKind kind) {
    const Input& x = flat.vectors.front();
    const Input& y = flat.vectors.back();
    const Packing packing(
        wide_ == kFloat64 ? wide_ : Promote(x.view->dtype(), y.view->dtype()),
        flat.head_width);
    const auto read = [&](const Input& input) {
      return operands_.Read(*input.view, input.axis, packing.dtype,
                            packing.size);
    };
    FlatMessage message;
    message.kind = kind;
    message.op = y.op;
    message.heads = static_cast<int32_t>(flat.heads);
    message.head_packs = static_cast<int32_t>(flat.head_width / packing.size);
    message.x = read(x);
    if (flat.vectors.size() == 2) message.y = read(y);
    for (size_t i = 0; i < flat.scalars.size(); ++i) {
      const Input& scalar = flat.scalars[i];
      message.scalars[i] = operands_.Read(*scalar.view, scalar.axis, wide_);
      message.per_head[i] = flat.per_head[i];
    }
    if (kind == FlatKind::kWinning) {
      message.y = operands_.Read(*winners_, Axis::kDst, kInt32, packing.size);
      message.edge_ids = operands_.Ids(Axis::kEdge);
      message.mostly_loses = many_edges_;
    }
    (per_edge() ? MapFlat : ReduceFlat)(
        queue_, operands_.rows(), packing, message,
        Reduce(kind == FlatKind::kDot ? 1 : packing.size));
  }

  void RunGeneral() {
    static_assert(GeneralMessage::kMostTerms > Chain::kMostTerms,
                  "a mean adds a term");
    GeneralMessage message;
    std::vector<const Shape*> shapes = ShapesOf(inputs_);
    for (const Input& input : inputs_) {
      const int i = message.count++;
      message.terms[i] =
          operands_.Read(*input.view, input.axis, input.view->dtype());
      message.ops[i] = input.op;
      message.absorbs[i] = input.absorbs;
    }
    if (winners_ != nullptr) {
      message.terms[message.count] =
          operands_.Read(*winners_, Axis::kDst, kInt32);
      message.edge_ids = operands_.Ids(Axis::kEdge);
      shapes.push_back(&chain_.inputs.back().features);
    }
    EvaluateGeneral(queue_, operands_.rows(), wide_, message, shapes,
                    chain_.out().features, Reduce(1));
  }

  const Queue& queue_;
  const Chain& chain_;
  std::span<const TensorView> outputs_;
  Operands operands_;
  DType wide_;
  std::vector<Input> inputs_;
  const TensorView* winners_ = nullptr;   // Set for Winners::kFollow.
  std::optional<Array> inverse_degrees_;  // For the gradient of a mean.
  Shape no_features_;
  bool many_edges_;
};

}  // namespace

void Evaluate(const Queue& queue, const Topology& graph, const Chain& chain,
              std::span<const TensorView> inputs,
              std::span<const TensorView> outputs) {
  const TensorView& out = outputs.front();
  if (out.size() == 0) return;
  if (TryCusparse(queue, graph, chain, inputs, out)) return;
  Evaluation(queue, graph, chain, inputs, outputs).Run();
}

}  // namespace edgefold::internal::cuda
