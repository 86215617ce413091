#ifndef EDGEFOLD_KERNELS_MESSAGE_ARRAY_SPEC_H_
#define EDGEFOLD_KERNELS_MESSAGE_ARRAY_SPEC_H_

#include <cstdint>
#include <span>
#include <string>

#include "kernels/dtype.h"
#include "kernels/graph.h"
#include "kernels/ops.h"
#include "kernels/tensor.h"
#include "kernels/topology/csr.h"

namespace edgefold::internal {

// What an array holds. Only features have derivatives.
enum class ArrayKind : uint8_t {
  kFeatures,
  kWinners,  // Which edge gave each element of a max or min; see chain.h.
  kSeed,     // For dropout. It may stay on the host when the graph is on a GPU.
  kMap,      // For each node or edge, the row of a table that it reads.
};

// An array's shape and type. Axis 0 is named and not sized, so one spec serves
// every graph, and a compiler's symbolic sizes.
struct ArraySpec {
  std::string name;  // For error messages.
  Axis axis;
  Shape features;
  DType dtype;
  ArrayKind kind = ArrayKind::kFeatures;
  // An array that is read through a map is a table, and may have any number of
  // rows. It is on Axis::kLabel, and has a number here. Its derivatives have
  // the same number, and so the same rows.
  int table = -1;
};

// The first of `inputs` that has the rows of `table`.
size_t FirstInTable(std::span<const ArraySpec> inputs, int table);

// Such as "src" or "table0", and "all" for Axis::kNone.
std::string AxisName(Axis axis, int table);

// Returns text that differs for any two specs that differ beyond their names.
std::string Signature(const ArraySpec& spec);

// Describes a caller's array. Throws unless it has a feature type and axis 0.
ArraySpec DescribeFeatures(std::string name, Target target,
                           std::span<const int64_t> shape, DType dtype);

// The inputs are needed only for a table's rows.
Shape FullShape(const Graph& graph, const ArraySpec& spec,
                std::span<const ArraySpec> input_specs = {},
                std::span<const TensorView> inputs = {});

void CheckRows(const Graph& graph, const ArraySpec& spec, int64_t rows);

// Throws unless each view fits its spec and the outputs can be overwritten.
void CheckArguments(const Graph& graph, std::span<const ArraySpec> input_specs,
                    std::span<const TensorView> inputs,
                    std::span<const ArraySpec> output_specs,
                    std::span<const TensorView> outputs);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_ARRAY_SPEC_H_
