#include "kernels/message/script.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "kernels/attention/attention_spec.h"
#include "kernels/errors.h"
#include "kernels/message/builder.h"

namespace edgefold::internal {
namespace {

using namespace symbolic;  // NOLINT(google-build-using-namespace)
using Step = Script::Step;

constexpr size_t kMostOperations = 1000;

struct Value {
  Symbol symbol;
  StepType type;
  std::optional<DType> dtype = std::nullopt;  // A number has none.
  // Whether it comes from edge_softmax's weights, and may be 0 where they are.
  bool is_weighted = false;
};

bool IsRead(std::string_view op) {
  return op == "src" || op == "dst" || op == "edge";
}

bool Compares(std::string_view op) {
  static const std::set<std::string_view> kComparing = {
      "eq", "ne", "lt", "le", "at_least", "at_most", "maximum", "minimum"};
  return kComparing.contains(op);
}

Axis AxisOfRead(std::string_view op) {
  if (op == "edge") return Axis::kEdge;
  return op == "src" ? Axis::kSrc : Axis::kDst;
}

// Gives each input the axis and the kind that its use implies.
std::vector<ArraySpec> DescribeInputs(const Script& script) {
  std::vector<ArraySpec> specs = script.inputs;
  int tables = 0;
  for (const Step& step : script.steps) {
    if (!IsRead(step.op) && step.op != "shared" && step.op != "dropout")
      continue;
    ArraySpec& spec = specs.at(step.integers.at(0));
    spec.axis = IsRead(step.op) ? AxisOfRead(step.op) : Axis::kNone;
    if (step.op == "dropout") {
      CheckDropout(step.number);
      CheckSeed(spec);
      spec.kind = ArrayKind::kSeed;
      continue;
    }
    CheckFeatureType(spec.dtype, spec.name);
    if (step.integers.size() == 1) continue;
    ArraySpec& map = specs.at(step.integers[1]);
    map.axis = spec.axis;
    map.kind = ArrayKind::kMap;
    CountIds(TensorView(nullptr, map.dtype, {0}), map.name);
    spec.axis = Axis::kLabel;
    if (spec.table < 0) spec.table = tables++;
  }
  return specs;
}

Symbol Power(Symbol x, double exponent) {
  constexpr double kLargestProduct = 1 << 30;
  if (exponent == 0) return Broadcast(x.builder().Constant(1), x->shape);
  if (exponent == 0.5) return Sqrt(x);
  if (exponent != std::trunc(exponent)) return Pow(x, exponent);
  if (std::abs(exponent) > kLargestProduct) {
    const Symbol size = Pow(Abs(x), exponent);
    return std::abs(std::fmod(exponent, 2)) == 1
               ? Where(Less(x, 0), -size, size)
               : size;
  }
  Symbol square = exponent < 0 ? 1 / x : x;
  Symbol product;
  for (auto bits = static_cast<int64_t>(std::abs(exponent));; bits /= 2) {
    if (bits % 2 == 1) product = product ? product * square : square;
    if (bits == 1) return product;
    square = square * square;
  }
}

// The sign of a negative factor is kept apart, so that the rewrites see
// u + -1 * v as the difference that it is.
Symbol Multiply(Symbol x, Symbol y, bool absorbing) {
  if (x->kind == Kind::kConstant) std::swap(x, y);
  if (y->kind == Kind::kConstant && y->number < 0)
    return -Multiply(x, -y, absorbing);
  return absorbing ? AbsorbingMul(x, y) : Mul(x, y);
}

Shape WithoutAxes(Shape shape, std::span<const int64_t> axes) {
  for (const int64_t axis : axes)
    shape[axis < 0 ? axis + std::ssize(shape) : axis] = 1;
  return shape;
}

Symbol SoftmaxOverFeatures(Symbol x, std::span<const int64_t> axis) {
  const Shape reduced = WithoutAxes(x->shape, axis);
  const Symbol powers =
      Exp(x - Surrogate(ReduceFeatures(Reducer::kMax, x, reduced)));
  return powers / ReduceFeatures(Reducer::kSum, powers, reduced);
}

Symbol Product(Symbol rows, Symbol matrix, const Shape& shape, bool absorbing) {
  const int64_t count = SplitAt(shape, std::ssize(shape) - 1).outer;
  return Reshape(Matmul(Reshape(rows, {1, count, matrix->shape[0]}),
                        Reshape(matrix, WithRank(matrix->shape, 3)), absorbing),
                 shape);
}

// The corrected two-pass algorithm (Chan, Golub and LeVeque 1983). It holds for
// any centre, which so needs no derivative. A rounded mean may lie outside a
// constant row; moved inside, it makes that row's deviations exactly 0.
Symbol Variance(Symbol x) {
  const Symbol centre =
      Minimum(Maximum(Reduce(Reducer::kMean, x), Reduce(Reducer::kMin, x)),
              Reduce(Reducer::kMax, x));
  const Symbol deviation = x - Gather(Surrogate(centre));
  const Symbol excess = Reduce(Reducer::kMean, deviation);
  return Reduce(Reducer::kMean, deviation * deviation) - excess * excess;
}

Symbol Reduced(std::string_view reducer, Symbol x) {
  if (reducer == "none") return x;
  if (reducer == "var") return Variance(x);
  if (reducer == "std") {
    const Symbol variance = Variance(x);
    return Where(LessEqual(variance, 0), 0, Sqrt(variance));
  }
  for (const char* name : {"sum", "mean", "max", "min", "prod"}) {
    if (reducer == name) return Reduce(ParseReducer(reducer), x);
  }
  Fail(
      "reducer must be 'sum', 'mean', 'max', 'min', 'prod', 'var', 'std' or "
      "'none', but is '",
      reducer, "'");
}

class Lowering {
 public:
  explicit Lowering(const Script& script)
      : steps_(script.steps), specs_(DescribeInputs(script)) {
    for (const ArraySpec& spec : specs_)
      inputs_.push_back(builder_.Input(spec));
    for (const Step& step : script.steps) {
      values_.push_back(step.operands.empty() ? Leaf(step) : Operation(step));
    }
    for (const auto& [reducer, step] : script.results) {
      const Value& value = values_.at(step);
      builder_.Output({"out", reducer == "none" ? Axis::kEdge : Axis::kDst,
                       value.type.shape, value.dtype.value_or(kFloat32)},
                      Reduced(reducer, value.symbol));
    }
  }

  Expression Finish() { return builder_.Finish(); }

 private:
  Value Leaf(const Step& step) {
    if (step.op == "number")
      return {builder_.Constant(step.number), {Form::kNumber, {}}};
    Symbol x = inputs_.at(step.integers.at(0));
    const DType dtype = specs_[step.integers[0]].dtype;
    if (step.op == "shared") return {x, {Form::kShared, x->shape}, dtype};
    if (step.integers.size() > 1) x = Gather(x, inputs_[step.integers[1]]);
    return {OnEdges(x), {Form::kMessage, x->shape}, dtype};
  }

  Value Operation(const Step& step) {
    Value result;
    std::vector<StepType> types;
    std::vector<Symbol> operands;
    for (const int number : step.operands) {
      const Value& operand = values_.at(number);
      types.push_back(operand.type);
      operands.push_back(operand.symbol);
      result.is_weighted |= operand.is_weighted;
      if (operand.dtype) {
        result.dtype =
            Promote(result.dtype.value_or(*operand.dtype), *operand.dtype);
      }
    }
    result.type = TypeOfStep(step.op, types, step.integers);
    if (Compares(step.op) && result.dtype != kFloat64) RoundNumbers(operands);
    result.symbol = Meaning(step, operands, result);
    result.is_weighted = IsWeighted(step, result.is_weighted);
    Count(step, result.symbol);
    return result;
  }

  // A float32 must equal the same numbers when another message of the fold
  // makes it compute in float64.
  void RoundNumbers(std::vector<Symbol>& operands) {
    for (Symbol& operand : operands) {
      if (operand->kind == Kind::kConstant)
        operand = builder_.Constant(static_cast<float>(operand->number));
    }
  }

  // An index or a clip is several steps, of which only the last counts.
  void Count(const Step& step, Symbol result) {
    const int first = step.operands.front();
    const std::string& before = steps_[first].op;
    if ((before == "slice" && (step.op == "slice" || step.op == "reshape")) ||
        (before == "at_least" && step.op == "at_most")) {
      distinct_.erase(values_[first].symbol.id());
    }
    distinct_.insert(result.id());
    if (distinct_.size() > kMostOperations) {
      Fail(
          "a fold may have at most 1,000 distinct operations, but this one "
          "has more; split it into several");
    }
  }

  bool IsWeighted(const Step& step, bool any_operand_is) const {
    static const std::set<std::string_view> kKeepZeros = {
        "mul",   "matmul",     "neg",     "dropout",       "sum",   "reshape",
        "slice", "mean",       "concat",  "stop_gradient", "where", "pow",
        "sqrt",  "at_least",   "at_most", "abs",           "sin",   "tanh",
        "relu",  "leaky_relu", "elu",     "silu",          "gelu"};
    const bool first_is = values_[step.operands.front()].is_weighted;
    if (step.op == "div") return first_is;
    if (step.op == "add" || step.op == "sub")
      return first_is && values_[step.operands.back()].is_weighted;
    return step.op == "edge_softmax" ||
           (any_operand_is && kKeepZeros.contains(step.op));
  }

  Symbol Meaning(const Step& step, const std::vector<Symbol>& operands,
                 const Value& result) {
    using enum Elementwise;
    static const std::map<std::string_view, Elementwise> kPlain = {
        {"add", kAdd},         {"sub", kSub},
        {"neg", kNeg},         {"abs", kAbs},
        {"exp", kExp},         {"log", kLog},
        {"sqrt", kSqrt},       {"sin", kSin},
        {"cos", kCos},         {"tanh", kTanh},
        {"relu", kRelu},       {"leaky_relu", kLeakyRelu},
        {"sigmoid", kSigmoid}, {"softplus", kSoftplus},
        {"maximum", kMaximum}, {"minimum", kMinimum},
        {"lt", kLess},         {"le", kLessEqual},
        {"eq", kEqual},        {"and", kMul},
        {"or", kMaximum},      {"where", kWhere}};
    const std::string& op = step.op;
    if (const auto plain = kPlain.find(op); plain != kPlain.end())
      return Apply(plain->second, operands);
    const Symbol x = operands.front();
    const Symbol y = operands.back();
    if (op == "mul") return Multiply(x, y, result.is_weighted);
    if (op == "div")
      return IsWeighted(step, false) ? AbsorbingDiv(x, y) : Div(x, y);
    if (op == "pow") return Power(x, y->number);
    if (op == "ne") return Equal(Equal(x, y), 0);
    if (op == "not") return Equal(x, 0);
    // Absorbing, so that these are 0 at -inf, with the derivative 1 at +inf.
    if (op == "silu") return AbsorbingMul(x, Sigmoid(x));
    if (op == "gelu") return AbsorbingMul(x, NormalCdf(x));
    if (op == "elu") return Where(Less(0, x), x, y * Expm1(x));
    if (op == "at_least") return Where(Less(x, y), y, x);
    if (op == "at_most") return Where(Less(y, x), y, x);
    if (op == "stop_gradient") return Surrogate(x);
    if (op == "edge_softmax") return EdgeSoftmax(x);
    if (op == "dropout") {
      const Symbol seed = inputs_[step.integers[0]];
      return Multiply(x, DropoutFactors(seed, step.number, x->shape),
                      result.is_weighted);
    }
    if (op == "matmul")
      return Product(x, y, result.type.shape, result.is_weighted);
    return OnFeatureAxes(step, operands, result.type.shape);
  }

  static Symbol OnFeatureAxes(const Step& step,
                              const std::vector<Symbol>& operands,
                              const Shape& shape) {
    const Symbol x = operands.front();
    const std::span integers(step.integers);
    if (step.op == "reshape") return Reshape(x, shape);
    if (step.op == "softmax") return SoftmaxOverFeatures(x, integers.first(1));
    if (step.op == "sum" || step.op == "mean") {
      const Shape kept = WithoutAxes(x->shape, integers.subspan(1));
      const Symbol sum = Reshape(ReduceFeatures(Reducer::kSum, x, kept), shape);
      if (step.op == "sum" || sum->size() == 0) return sum;
      const int64_t count = x->size() / sum->size();
      return sum / static_cast<double>(count);
    }
    const int64_t axis =
        integers[0] + (integers[0] < 0 ? std::ssize(shape) : 0);
    if (step.op == "concat") return Join(operands, axis);
    return Slice(x, axis, integers[1], integers[2], integers[3]);
  }

  const std::vector<Step>& steps_;
  Builder builder_;
  std::vector<ArraySpec> specs_;
  std::vector<Symbol> inputs_;
  std::vector<Value> values_;
  std::set<int> distinct_;
};

}  // namespace

Expression Lower(const Script& script) { return Lowering(script).Finish(); }

}  // namespace edgefold::internal
