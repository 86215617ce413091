// A weighted sum over an Eigen sparse matrix, and its gradient for the weights.

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <exception>
#include <iostream>

#include "autograd/eager.h"
#include "kernels/eigen.h"
#include "kernels/reduce.h"

namespace {

namespace ef = edgefold;
using ef::Op;
using ef::Reducer;
using ef::Target;
using Features = Eigen::Matrix<float, 3, 2, Eigen::RowMajor>;

bool Run() {
  Eigen::SparseMatrix<float> weights(3, 3);  // (u, v) is the edge u -> v.
  weights.insert(0, 2) = 10;
  weights.insert(1, 2) = 1;
  weights.insert(2, 0) = 0.5;
  weights.makeCompressed();
  const ef::Graph graph = ef::GraphFromSparse(weights);
  const Features x{{1, 2}, {3, 4}, {5, 6}};

  Features out;
  ef::BinaryReduceInto(ef::View(out), Reducer::kSum, Op::kMul, graph,
                       {Target::kSrc, ef::View(x)},
                       {Target::kEdge, ef::ViewValues(weights)});
  std::cout << "out:\n" << out << '\n';

  // A null owner: these matrices outlive the Variables.
  using ef::eager::Variable;
  const Features ones = Features::Ones();
  const auto w = Variable::Parameter({ef::ViewValues(weights), nullptr});
  const Variable y = ef::eager::BinaryReduce(
      Reducer::kSum, Op::kMul, graph,
      {Target::kSrc, Variable::Constant({ef::View(x), nullptr})},
      {Target::kEdge, w});
  const Variable dw =
      ef::eager::Grad(y, Variable::Constant({ef::View(ones), nullptr}), {w})[0];
  std::cout << "dw: " << ef::AsMatrix<float>(dw.value()).transpose() << '\n';

  return out == weights.transpose() * x;
}

}  // namespace

int main() {
  try {
    return Run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
