#include "tests/cpp/reference.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace edgefold::test {
namespace {

// A 1-D array has feature axes of size 1.
Shape FeatureAxes(const Dense& input, size_t ndim) {
  Shape axes(input.shape.begin() + 1, input.shape.end());
  axes.resize(ndim - 1, 1);
  return axes;
}

// The place in a row of shape `from` of each element of a row of shape `to`.
Ids Stretch(const Shape& from, const Shape& to) {
  Ids places = {0};
  for (size_t axis = 0; axis < to.size(); ++axis) {
    Ids next;
    for (const int64_t place : places) {
      for (int64_t i = 0; i < to[axis]; ++i) {
        next.push_back(place * from[axis] + i % from[axis]);
      }
    }
    places = next;
  }
  return places;
}

double Apply(const Kernel& kernel, double lhs, double rhs) {
  if (!kernel.op) return lhs;
  if (kernel.op == Op::kAdd) return lhs + rhs;
  if (kernel.op == Op::kSub) return lhs - rhs;
  return kernel.op == Op::kDiv ? lhs / rhs : lhs * rhs;
}

double Combine(Reducer reducer, double a, double b) {
  if (std::isnan(b)) return b;
  if (reducer == Reducer::kMax) return std::max(a, b);
  if (reducer == Reducer::kMin) return std::min(a, b);
  return reducer == Reducer::kProd ? a * b : a + b;
}

// An epsilon covers two roundings: the library's and the reference's own.
double Slack(const Kernel& kernel, double result, double degree,
             double magnitude) {
  const bool divides = kernel.op == Op::kDiv;
  switch (kernel.reducer) {
    case Reducer::kSum:
      return divides ? degree * magnitude : 0;
    case Reducer::kMean:
      return std::abs(result) + (divides ? magnitude : 0);
    case Reducer::kProd:
      return (divides ? 2 : 1) * degree * std::abs(result);
    default:
      return divides ? std::abs(result) : 0;
  }
}

}  // namespace

Expected Reference(const Problem& problem) {
  const Kernel& kernel = problem.kernel;
  const EdgeList& edges = problem.edges;
  const Dense& lhs = problem.inputs.front();
  const Dense& rhs = problem.inputs.back();
  const size_t ndim = std::max(lhs.shape.size(), rhs.shape.size());
  const Shape lhs_axes = FeatureAxes(lhs, ndim);
  const Shape rhs_axes = FeatureAxes(rhs, ndim);
  Shape shape = lhs_axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) shape[axis] = rhs_axes[axis];
  }
  const Ids lhs_places = Stretch(lhs_axes, shape);
  const Ids rhs_places = Stretch(rhs_axes, shape);
  int64_t terms = 1;
  if (kernel.op == Op::kDot) std::swap(terms, shape.back());
  const int64_t width = Product(shape);
  const bool mapped = !problem.out_map.empty();
  const int64_t rows =
      mapped ? problem.out_size : edges.Count(problem.OutTarget());
  shape.insert(shape.begin(), rows);

  const auto input_row = [&](size_t i, int64_t edge) {
    const int64_t id = edges.Id(kernel.targets[i], edge);
    const Dense& input = problem.inputs[i];
    return input.values.data() +
           (problem.maps[i].empty() ? id : problem.maps[i][id]) *
               (std::ssize(input.values) / input.shape[0]);
  };
  Dense result = Full(shape, kernel.reducer == Reducer::kProd ? 1 : 0);
  Values magnitudes(result.values.size());
  Values degrees(rows);
  for (int64_t edge = 0; edge < edges.Count(Target::kEdge); ++edge) {
    const int64_t id = edges.Id(problem.OutTarget(), edge);
    const int64_t row = mapped ? problem.out_map[id] : id;
    if (row < 0) continue;
    const double* a = input_row(0, edge);
    const double* b = input_row(problem.inputs.size() - 1, edge);
    for (int64_t i = 0; i < width; ++i) {
      double message = 0;
      for (int64_t k = i * terms; k < (i + 1) * terms; ++k) {
        message += Apply(kernel, a[lhs_places[k]], b[rhs_places[k]]);
      }
      double& out = result.values[row * width + i];
      out = degrees[row] == 0 ? message : Combine(kernel.reducer, out, message);
      magnitudes[row * width + i] += std::abs(message);
    }
    ++degrees[row];
  }

  Values slack(result.values.size());
  for (size_t i = 0; i < slack.size(); ++i) {
    const double degree = degrees[i / width];
    double& out = result.values[i];
    if (kernel.reducer == Reducer::kMean && degree > 0) out /= degree;
    if (std::isfinite(out)) {
      slack[i] = Slack(kernel, out, degree, magnitudes[i]);
    }
  }
  return {result, slack};
}

}  // namespace edgefold::test
