#include "autograd/rules/fold.h"

#include <pybind11/stl.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "bindings/module.h"
#include "kernels/errors.h"
#include "kernels/message/script.h"

namespace edgefold::bindings {
namespace {

using internal::Rewrites;
using internal::Script;

// An array's name, features and type.
using Description = std::tuple<std::string, Shape, std::string>;
using Step =
    std::tuple<std::string, std::vector<int>, std::vector<int64_t>, double>;
using Results = std::vector<std::pair<std::string, int>>;

std::pair<int, Shape> TypeOfStep(
    std::string_view op, const std::vector<std::pair<int, Shape>>& operands,
    const std::vector<int64_t>& integers) {
  std::vector<internal::StepType> types;
  types.reserve(operands.size());
  for (const auto& [form, shape] : operands)
    types.push_back({static_cast<internal::Form>(form), shape});
  const internal::StepType type = internal::TypeOfStep(op, types, integers);
  return {static_cast<int>(type.form), type.shape};
}

Rewrites Without(const std::vector<std::string>& names) {
  static const std::map<std::string_view, bool Rewrites::*> kFlags = {
      {"on_nodes", &Rewrites::on_nodes},
      {"split_products", &Rewrites::split_products},
      {"product_after_sum", &Rewrites::product_after_sum},
      {"product_across_dot", &Rewrites::product_across_dot},
      {"out_of_reductions", &Rewrites::out_of_reductions},
      {"attention", &Rewrites::attention}};
  Rewrites rewrites;
  for (const std::string& name : names) {
    const auto flag = kFlags.find(name);
    if (flag == kFlags.end())
      internal::Fail("there is no rewrite named '", name, "'");
    rewrites.*flag->second = false;
  }
  return rewrites;
}

std::pair<std::shared_ptr<internal::Function>, std::vector<int>> Fold(
    const std::vector<Description>& inputs, const std::vector<Step>& steps,
    const Results& results, const std::vector<std::string>& skipped_rewrites) {
  Script script{.inputs = {}, .steps = {}, .results = results};
  for (const auto& [name, features, dtype] : inputs)
    script.inputs.push_back({name, internal::Axis::kNone, features,
                             internal::ParseDType(dtype, name)});
  for (const auto& [op, operands, integers, number] : steps)
    script.steps.push_back({op, operands, integers, number});
  auto [function, arguments] =
      MakeFold(Lower(script), Without(skipped_rewrites));
  return {Bindable(function), std::move(arguments)};
}

std::string Explain(const internal::Function& function) {
  if (const auto* fold = dynamic_cast<const internal::FoldFunction*>(&function))
    return internal::Explain(fold->plan());
  return internal::Concat(
      "1. A pass over the edges, by destination nodes, on the kernel of ",
      function.Signature(), "\nKept for each edge: nothing");
}

}  // namespace

void BindFold(pybind11::module_& module) {
  module.def("type_of_step", &TypeOfStep);
  module.def("fold", &Fold);
  module.def("explain", &Explain);
}

}  // namespace edgefold::bindings
