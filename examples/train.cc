// Trains a two-layer graph attention network to find two communities, with no
// framework. Eigen has the dense layers, and edgefold's autograd the message
// passing.

#include <Eigen/Core>
#include <exception>
#include <iostream>
#include <random>
#include <vector>

#include "autograd/eager_fold.h"
#include "kernels/eigen.h"

namespace {

namespace ef = edgefold;
using ef::eager::Variable;
using Matrix =
    Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int kNodes = 2000;
constexpr int kTrainingNodes = 400;  // The first. The others are for testing.
constexpr int kFeatures = 8;
constexpr int kHidden = 16;

struct Dataset {
  ef::Graph graph;
  Matrix features;  // On their own, they give about 70% accuracy.
  Matrix labels;    // 1 for even nodes, -1 for odd ones.
};

Matrix Noise(std::mt19937& random, int rows, int columns) {
  std::normal_distribution<float> normal;
  return Matrix::NullaryExpr(rows, columns, [&] { return normal(random); });
}

Dataset TwoCommunities(std::mt19937& random) {
  std::uniform_int_distribution<int> member(0, kNodes / 2 - 1);
  std::bernoulli_distribution crosses(0.1);
  std::vector<int> src;
  std::vector<int> dst;
  Matrix labels(kNodes, 1);
  for (int node = 0; node < kNodes; ++node) {
    labels(node) = node % 2 == 0 ? 1 : -1;
    for (int neighbour = 0; neighbour < 10; ++neighbour) {
      const int community = (node + (crosses(random) ? 1 : 0)) % 2;
      src.push_back(2 * member(random) + community);
      dst.push_back(node);
    }
  }
  return {
      ef::Graph::FromEdges(src, dst, kNodes, kNodes),
      Noise(random, kNodes, kFeatures) + 0.2F * labels.replicate(1, kFeatures),
      labels};
}

// A mean over each node's neighbours, which favours those that resemble it.
Variable Attend(const ef::Graph& graph, const Variable& x) {
  const ef::Message neighbour = ef::eager::Src(x);
  const ef::Message score = 0.5 * (ef::eager::Dst(x) * neighbour).Sum().Tanh();
  return ef::eager::Fold(ef::Reducer::kSum, graph,
                         score.EdgeSoftmax() * neighbour);
}

class Aggregation {
 public:
  Aggregation(const ef::Graph& graph, const Matrix& x)
      : input_(Variable::Parameter(ef::CopyTo(ef::View(x), ef::Device()))),
        output_(Attend(graph, input_)) {}

  ef::MatrixView<float> value() const {
    return ef::AsMatrix<float>(output_.value());
  }

  Matrix Backward(const Matrix& gradient) const {
    const auto cotangent = Variable::Constant({ef::View(gradient), nullptr});
    return ef::AsMatrix<float>(
        ef::eager::Grad(output_, cotangent, {input_})[0].value());
  }

 private:
  Variable input_;
  Variable output_;
};

// Returns the accuracy on the test nodes.
double Train(const Dataset& data, std::mt19937& random) {
  constexpr float kRate = 0.3;
  constexpr int kTestNodes = kNodes - kTrainingNodes;
  Matrix first = 0.3F * Noise(random, kFeatures, kHidden);
  Matrix second = 0.3F * Noise(random, kHidden, 1);
  double accuracy = 0;
  for (int epoch = 0; epoch <= 100; ++epoch) {
    const Aggregation lower(data.graph, data.features * first);
    const Matrix hidden = lower.value().array().tanh();
    const Aggregation upper(data.graph, hidden * second);

    Matrix error = upper.value() - data.labels;
    error.bottomRows(kTestNodes).setZero();
    const Matrix margins = upper.value().cwiseProduct(data.labels);
    accuracy =
        (margins.bottomRows(kTestNodes).array() > 0).cast<double>().mean();
    if (epoch % 25 == 0) {
      std::cout << "epoch " << epoch << ": loss "
                << error.squaredNorm() / kTrainingNodes << ", test accuracy "
                << accuracy << '\n';
    }

    const Matrix to_second = upper.Backward(2 * error / kTrainingNodes);
    const Matrix to_first =
        lower.Backward((to_second * second.transpose()).array() *
                       (1 - hidden.array().square()));
    second -= kRate * hidden.transpose() * to_second;
    first -= kRate * data.features.transpose() * to_first;
  }
  return accuracy;
}

}  // namespace

int main() {
  try {
    std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed)
    return Train(TwoCommunities(random), random) > 0.95 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
