// The eager backend against central differences of the reference.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "autograd/eager.h"
#include "tests/cpp/check.h"

namespace edgefold::test {
namespace {

using eager::Variable;
using Point = std::vector<Dense>;
using Function = std::function<Dense(const Point&)>;

// Differences of order n lose step^2 to truncation and 1e-16 / step^n to
// rounding. A wrong rule is off by about 1.
struct Precision {
  double step;
  double tolerance;
};
constexpr Precision kFirstOrder{1e-6, 1e-7};
constexpr Precision kSecondOrder{1e-4, 1e-5};
constexpr Precision kThirdOrder{5e-4, 1e-3};

// The derivative of `f` as its argument `input` moves along `direction`.
Function Along(const Function& f, size_t input, const Dense& direction,
               double step) {
  return [=](const Point& point) {
    const auto moved = [&](double by) {
      Point there = point;
      for (size_t i = 0; i < direction.values.size(); ++i) {
        there[input].values[i] += by * direction.values[i];
      }
      return f(there);
    };
    Dense slope = moved(step);
    const Dense behind = moved(-step);
    for (size_t i = 0; i < slope.values.size(); ++i) {
      slope.values[i] = (slope.values[i] - behind.values[i]) / (2 * step);
    }
    return slope;
  };
}

// `f` returns one number.
Dense Gradient(const Function& f, const Point& point, size_t input,
               double step) {
  Dense gradient = point[input];
  for (size_t i = 0; i < gradient.values.size(); ++i) {
    Dense unit = Full(gradient.shape, 0);
    unit.values[i] = 1;
    gradient.values[i] = Along(f, input, unit, step)(point).values[0];
  }
  return gradient;
}

void ExpectClose(const std::optional<Variable>& variable, const Dense& expected,
                 double tolerance) {
  // No tangent stands for zeros.
  const Dense actual =
      variable ? ToDense(variable->value()) : Full(expected.shape, 0);
  ASSERT_EQ(actual.shape, expected.shape);
  double scale = 1;
  for (const double value : expected.values) {
    scale = std::max(scale, std::abs(value));
  }
  for (size_t i = 0; i < actual.values.size(); ++i) {
    ASSERT_NEAR(actual.values[i], expected.values[i], tolerance * scale) << i;
  }
}

// Whether a step could change which message wins. Equal messages come from the
// same inputs, so they move together.
bool HasNearTie(const Problem& problem) {
  const Reducer reducer = problem.kernel.reducer;
  if (reducer != Reducer::kMax && reducer != Reducer::kMin) return false;
  const Values winners = Reference(problem).result.values;
  Problem per_edge = problem;
  per_edge.kernel.reducer = Reducer::kNone;
  per_edge.out_map.clear();
  const Values messages = Reference(per_edge).result.values;
  const Ids& dst = problem.edges.dst;
  const size_t width = messages.size() / dst.size();
  for (size_t i = 0; i < messages.size(); ++i) {
    int64_t row = dst[i / width];
    if (!problem.out_map.empty()) row = problem.out_map[row];
    if (row < 0) continue;
    const double gap = std::abs(messages[i] - winners[row * width + i % width]);
    if (gap > 0 && gap < 1e-2) return true;
  }
  return false;
}

// The loss is sum(output * cotangent). Its arguments are the kernel's inputs
// and then the cotangent, since gradients are differentiable in that too.
class Checker {
 public:
  Checker(const Kernel& kernel, const Features& features, int mapped)
      // Parallel edges, an empty row and a source with no edges.
      : problem_(
            RandomProblem(random_, kernel,
                          {{2, 0, 1, 2, 1, 0, 2}, {0, 2, 0, 0, 3, 0, 2}, 4, 5},
                          features, mapped)) {
    do {
      for (Dense& input : problem_.inputs) {
        input = RandomFine(random_, input.shape);
      }
    } while (HasNearTie(problem_));
    point_ = problem_.inputs;
    point_.push_back(RandomFine(random_, Reference(problem_).result.shape));
    for (const Dense& value : point_) {
      variables_.push_back(Variable::Parameter(ToArray(value)));
    }
  }

  // Every derivative of this order, in reverse mode.
  void Reverse(int order, Precision precision) {
    Descend(Loss(), Gradients(variables_), order, precision);
  }

  void Forward() {
    const auto [step, tolerance] = kFirstOrder;
    std::vector<Variable> all_dual = variables_;
    Dense total = Full(point_.back().shape, 0);
    for (size_t i = 0; i < problem_.inputs.size(); ++i) {
      const Dense direction = RandomFine(random_, point_[i].shape);
      const std::vector<Variable> duals = WithTangent(i, direction);
      const Dense slope = Along(Output(), i, direction, step)(point_);
      ExpectClose(Run(duals).tangent(), slope, tolerance);
      all_dual[i] = duals[i];
      std::ranges::transform(total.values, slope.values, total.values.begin(),
                             std::plus());
    }
    ExpectClose(Run(all_dual).tangent(), total, tolerance);
  }

  void ForwardOverReverse() {
    const auto [step, tolerance] = kSecondOrder;
    for (size_t i = 0; i < point_.size(); ++i) {
      const Dense direction = RandomFine(random_, point_[i].shape);
      const Function slope = Along(Loss(), i, direction, step);
      const auto gradients = Gradients(WithTangent(i, direction));
      for (size_t j = 0; j < gradients.size(); ++j) {
        SCOPED_TRACE(testing::Message() << "arguments " << i << ", " << j);
        ExpectClose(gradients[j].tangent(), Gradient(slope, point_, j, step),
                    tolerance);
      }
    }
  }

  const Problem& problem() const { return problem_; }

 private:
  Function Output() const {
    return [problem = problem_](const Point& point) mutable {
      problem.inputs.assign(point.begin(), point.end() - 1);
      return Reference(problem).result;
    };
  }

  Function Loss() const {
    return [output = Output()](const Point& point) {
      const Values& weights = point.back().values;
      return Full({}, std::inner_product(weights.begin(), weights.end(),
                                         output(point).values.begin(), 0.0));
    };
  }

  Variable Run(const std::vector<Variable>& arguments) const {
    const auto& [reducer, op, targets] = problem_.kernel;
    const Graph graph = problem_.edges.Build();
    const eager::Operand lhs{targets[0], arguments[0], problem_.Map(0)};
    if (!op) return eager::CopyReduce(reducer, graph, lhs, problem_.Rows());
    return eager::BinaryReduce(reducer, *op, graph, lhs,
                               {targets[1], arguments[1], problem_.Map(1)},
                               problem_.Rows());
  }

  // Of the loss, with respect to the kernel's inputs.
  std::vector<Variable> Gradients(
      const std::vector<Variable>& arguments) const {
    return eager::Grad(Run(arguments), arguments.back(),
                       {arguments.begin(), arguments.end() - 1});
  }

  std::vector<Variable> WithTangent(size_t i, const Dense& direction) const {
    std::vector<Variable> duals = variables_;
    duals[i] = duals[i].WithTangent(Variable::Constant(ToArray(direction)));
    return duals;
  }

  // `gradients` claim to be those of `f`. Checks them, or their derivatives.
  void Descend(const Function& f, const std::vector<Variable>& gradients,
               int order, Precision precision) {
    for (size_t i = 0; i < gradients.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "argument " << i);
      if (order == 1) {
        ExpectClose(gradients[i], Gradient(f, point_, i, precision.step),
                    precision.tolerance);
        continue;
      }
      const Dense direction = RandomFine(random_, point_[i].shape);
      Descend(Along(f, i, direction, precision.step),
              eager::Grad(gradients[i], Variable::Constant(ToArray(direction)),
                          variables_),
              order - 1, precision);
    }
  }

  Random random_;
  Problem problem_;
  Point point_;
  std::vector<Variable> variables_;
};

class DerivativesTest : public testing::TestWithParam<Kernel> {
 protected:
  static void ForEachVariant(const std::function<void(Checker&)>& check) {
    const auto run = [&](const Features& features, int mapped) {
      if (!features.Suit(GetParam())) return;
      Checker checker(GetParam(), features, mapped);
      SCOPED_TRACE(checker.problem().Name());
      check(checker);
    };
    run({{3}, {3}}, 0);
    run({{2}, {}}, 0);
    run({{2, 1}, {1, 2}}, 0);
    run({{1, 2}, {2, 2}}, 0);
    run({{2}, {2}}, kMapAll);
    run({{1}, {2}}, kMapRhs);
  }
};

TEST_P(DerivativesTest, First) {
  ForEachVariant([](Checker& checker) { checker.Reverse(1, kFirstOrder); });
}

TEST_P(DerivativesTest, Second) {
  ForEachVariant([](Checker& checker) { checker.Reverse(2, kSecondOrder); });
}

TEST_P(DerivativesTest, Forward) { ForEachVariant(&Checker::Forward); }

TEST_P(DerivativesTest, ForwardOverReverse) {
  ForEachVariant(&Checker::ForwardOverReverse);
}

INSTANTIATE_TEST_SUITE_P(All, DerivativesTest, testing::ValuesIn(AllKernels()),
                         KernelName);

TEST(ProdDerivativesTest, Third) {
  for (const Kernel& kernel : AllKernels()) {
    if (kernel.reducer != Reducer::kProd) continue;
    SCOPED_TRACE(kernel.Name());
    Checker(kernel, {{2}, {2}}, 0).Reverse(3, kThirdOrder);
  }
}

}  // namespace
}  // namespace edgefold::test
