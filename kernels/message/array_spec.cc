#include "kernels/message/array_spec.h"

#include <algorithm>
#include <utility>

#include "kernels/errors.h"
#include "kernels/layout/strided.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {
namespace {

Axis AxisOf(Target target, std::string_view name) {
  switch (target) {
    case Target::kSrc:
      return Axis::kSrc;
    case Target::kDst:
      return Axis::kDst;
    case Target::kEdge:
      return Axis::kEdge;
  }
  Fail(name, " has the unknown target ", static_cast<int>(target));
}

// Whether the view has the shape that FullShape gives, which this does not
// allocate. It is false for a table.
bool HasUsualShape(const Graph& graph, const ArraySpec& spec,
                   const TensorView& view) {
  return spec.table < 0 && spec.axis != Axis::kNone && view.ndim() > 0 &&
         view.shape()[0] == graph.topology().Count(spec.axis) &&
         std::ranges::equal(std::span(view.shape()).subspan(1), spec.features);
}

void CheckFit(const Graph& graph, const ArraySpec& spec, const TensorView& view,
              std::span<const ArraySpec> input_specs,
              std::span<const TensorView> inputs, bool is_input) {
  if (spec.kind == ArrayKind::kMap) return;  // ImportMap checks it.
  // A kernel on a GPU takes a seed from the host by value.
  if (spec.kind != ArrayKind::kSeed || !DeviceOf(view, spec.name).is_cpu()) {
    CheckDevice(view, graph.device(), spec.name);
  }
  if (view.dtype() != spec.dtype) {
    if (spec.kind == ArrayKind::kFeatures)
      CheckFeatureType(view.dtype(), spec.name);
    Fail(spec.name, " must be ", spec.dtype.name(), ", but is ",
         view.dtype().name());
  }
  if (HasUsualShape(graph, spec, view)) return;
  if (is_input && view.ndim() > 0 && spec.axis != Axis::kNone && spec.table < 0)
    CheckRows(graph, spec, view.shape()[0]);
  if (const Shape shape = FullShape(graph, spec, input_specs, inputs);
      view.shape() != shape) {
    Fail(spec.name, " must have shape ", ShapeString(shape), ", but has shape ",
         ShapeString(view.shape()));
  }
}

}  // namespace

size_t FirstInTable(std::span<const ArraySpec> inputs, int table) {
  return std::ranges::find(inputs, table, &ArraySpec::table) - inputs.begin();
}

std::string AxisName(Axis axis, int table) {
  constexpr const char* kAxes[] = {"src", "dst", "edge", "label", "all"};
  return table >= 0 ? Concat("table", table) : kAxes[static_cast<size_t>(axis)];
}

std::string Signature(const ArraySpec& spec) {
  constexpr const char* kKinds[] = {"", "winners:", "seed:", "map:"};
  return Concat(kKinds[static_cast<size_t>(spec.kind)], spec.dtype.name(), "[",
                AxisName(spec.axis, spec.table), "]",
                ShapeString(spec.features));
}

ArraySpec DescribeFeatures(std::string name, Target target,
                           std::span<const int64_t> shape, DType dtype) {
  CheckFeatureType(dtype, name);
  const Axis axis = AxisOf(target, name);
  if (shape.empty()) {
    Fail(name, " must have an axis for the ", PluralName(axis),
         ", but has shape ()");
  }
  return {std::move(name), axis, Shape(shape.begin() + 1, shape.end()), dtype};
}

Shape FullShape(const Graph& graph, const ArraySpec& spec,
                std::span<const ArraySpec> input_specs,
                std::span<const TensorView> inputs) {
  Shape shape;
  shape.reserve(spec.features.size() + 1);
  if (spec.table >= 0) {
    // CheckArguments refuses inputs that are too few, or that have no rows.
    const size_t first = FirstInTable(input_specs, spec.table);
    const bool has_rows = first < inputs.size() && inputs[first].ndim() > 0;
    shape.push_back(has_rows ? inputs[first].shape()[0] : 0);
  } else if (spec.axis != Axis::kNone) {
    shape.push_back(graph.topology().Count(spec.axis));
  }
  for (const int64_t size : spec.features) shape.push_back(size);
  return shape;
}

void CheckRows(const Graph& graph, const ArraySpec& spec, int64_t rows) {
  const int64_t count = graph.topology().Count(spec.axis);
  if (rows != count) {
    Fail(spec.name, " must have ", count, " rows, one for each of the graph's ",
         PluralName(spec.axis), ", but has ", rows);
  }
}

void CheckArguments(const Graph& graph, std::span<const ArraySpec> input_specs,
                    std::span<const TensorView> inputs,
                    std::span<const ArraySpec> output_specs,
                    std::span<const TensorView> outputs) {
  if (inputs.size() != input_specs.size() ||
      outputs.size() != output_specs.size()) {
    Fail("expected ", input_specs.size(), " inputs and ", output_specs.size(),
         " outputs, but got ", inputs.size(), " and ", outputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    CheckFit(graph, input_specs[i], inputs[i], input_specs, inputs,
             /*is_input=*/true);
  }
  for (size_t o = 0; o < outputs.size(); ++o) {
    const std::string& name = output_specs[o].name;
    CheckFit(graph, output_specs[o], outputs[o], input_specs, inputs,
             /*is_input=*/false);
    CheckWritable(outputs[o], name);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (Overlap(outputs[o], inputs[i])) {
        Fail(name, " must not overlap an input, but shares memory with ",
             input_specs[i].name);
      }
    }
  }
}

}  // namespace edgefold::internal
