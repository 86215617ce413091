#include "kernels/attention/attention_spec.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

constexpr ByRole<Axis> kAxes{{Axis::kSrc, Axis::kDst, Axis::kSrc, Axis::kNone,
                              Axis::kEdge, Axis::kNone}};

std::string FeaturesOf(const ArraySpec& spec) {
  return Concat(spec.axis == Axis::kNone ? "shape " : "after axis 0 the shape ",
                ShapeString(spec.features));
}

void CheckNdim(const ArraySpec& spec, size_t ndim, std::string_view wanted) {
  if (spec.features.size() != ndim) {
    Fail(spec.name, " must have shape ", wanted, ", but has ",
         FeaturesOf(spec));
  }
}

void CheckFeatures(const ArraySpec& spec, const Shape& features,
                   const ArraySpec& model) {
  if (spec.features != features) {
    ArraySpec wanted = spec;
    wanted.features = features;
    Fail(spec.name, " must have ", FeaturesOf(wanted), ", to fit ", model.name,
         ", but has ", ShapeString(spec.features));
  }
}

void CheckShapes(const AttentionSpec& attention) {
  const bool gat = attention.score == Score::kGat;
  const ArraySpec& source = attention.inputs[0];
  CheckNdim(source, gat ? 1 : 2,
            gat ? "(nodes, heads)" : "(nodes, heads, width)");
  const int64_t heads = source.features[0];
  for (size_t i = 1; i < attention.inputs.size(); ++i) {
    const ArraySpec& spec = attention.inputs[i];
    const Role role = attention.roles[i];
    if (role == Role::kValues) {
      CheckNdim(spec, 2, "(nodes, heads, width)");
      CheckFeatures(spec, {heads, spec.features[1]}, source);
    } else if (role == Role::kBias) {
      CheckFeatures(spec, {heads}, source);
    } else if (role != Role::kSeed) {
      CheckFeatures(spec, source.features, source);
    }
  }
}

}  // namespace

void CheckDropout(double rate) {
  if (std::isnan(rate) || rate < 0 || rate >= 1)
    Fail("dropout must be at least 0 and below 1, but is ", RealString(rate));
}

void CheckSeed(const ArraySpec& seed) {
  const bool words = seed.dtype == kInt32 && seed.features == Shape{2};
  if (!seed.dtype.is_integer() || !(words || seed.features.empty())) {
    Fail<TypeError>("seed must be one integer, but is ", seed.dtype.name(),
                    " of shape ", ShapeString(seed.features));
  }
}

AttentionSpec DescribeAttention(Score score,
                                ByRole<std::optional<ArraySpec>> inputs,
                                std::optional<double> constant,
                                double dropout) {
  CheckDropout(dropout);
  if (constant && !std::isfinite(*constant)) {
    Fail(score == Score::kDot ? "scale" : "negative_slope",
         " must be finite, but is ", RealString(*constant));
  }
  const ByRole<bool> needed{
      {true, true, true, score == Score::kGatV2, false, dropout > 0}};
  AttentionSpec attention{score, 0, dropout, {}, {}, {}};
  std::optional<DType> dtype;
  for (const Role role : {Role::kSource, Role::kDestination, Role::kValues,
                          Role::kWeight, Role::kBias, Role::kSeed}) {
    std::optional<ArraySpec>& spec = inputs[role];
    if (!spec && needed[role]) Fail("an attention lacks one of its inputs");
    if (!spec || (!needed[role] && role != Role::kBias)) continue;
    if (role == Role::kSeed) {
      CheckSeed(*spec);
      spec->kind = ArrayKind::kSeed;
    } else {
      CheckFeatureType(spec->dtype, spec->name);
      dtype = Promote(dtype.value_or(spec->dtype), spec->dtype);
    }
    spec->axis = kAxes[role];
    attention.roles.push_back(role);
    attention.inputs.push_back(std::move(*spec));
  }
  CheckShapes(attention);

  const Shape& features = attention.inputs[2].features;
  const DType result = dtype.value_or(kFloat32);
  attention.outputs = {{"out", Axis::kDst, features, result},
                       {"maxima", Axis::kDst, {features[0]}, Widen(result)},
                       {"sums", Axis::kDst, {features[0]}, Widen(result)}};
  if (Widen(result) != result) {
    attention.outputs.push_back(
        {"unrounded", Axis::kDst, features, Widen(result)});
  }
  const int64_t width = std::max<int64_t>(attention.key_width(), 1);
  attention.constant =
      constant.value_or(1 / std::sqrt(static_cast<double>(width)));
  return attention;
}

}  // namespace edgefold::internal
