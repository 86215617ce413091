#include "autograd/rules/attention.h"

#include <pybind11/stl.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "bindings/module.h"
#include "kernels/errors.h"

namespace edgefold::bindings {
namespace {

using internal::ArraySpec;
using internal::Function;
using internal::Role;
using internal::Score;

// An array's name, features and type.
using Description = std::tuple<std::string, Shape, std::string>;

std::shared_ptr<Function> Softmax(const Description& logits) {
  const auto& [name, features, dtype] = logits;
  return Bindable(
      internal::MakeSoftmax({name, internal::Axis::kEdge, features,
                             internal::ParseFeatureType(dtype, name)}));
}

Score ParseScore(std::string_view name) {
  if (name == "dot") return Score::kDot;
  if (name == "gat") return Score::kGat;
  if (name == "gatv2") return Score::kGatV2;
  internal::Fail("there is no attention named '", name, "'");
}

// `inputs` is in the order of Role.
std::shared_ptr<Function> Attention(
    std::string_view score,
    const std::array<std::optional<Description>, 6>& inputs,
    std::optional<double> constant, double dropout) {
  internal::ByRole<std::optional<ArraySpec>> specs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Description>& input = inputs[i];
    if (!input) continue;
    const auto& [name, features, dtype] = *input;
    const auto parse = static_cast<Role>(i) == Role::kSeed
                           ? internal::ParseDType
                           : internal::ParseFeatureType;
    specs.values[i] = {name, internal::Axis::kNone, features,
                       parse(dtype, name)};
  }
  return Bindable(internal::MakeAttention(internal::DescribeAttention(
      ParseScore(score), std::move(specs), constant, dropout)));
}

}  // namespace

void BindAttention(pybind11::module_& module) {
  module.def("softmax", &Softmax);
  module.def("attention", &Attention);
}

}  // namespace edgefold::bindings
