// Writes a kernel's CUDA source. It is made of this file's own words, those of
// kernels/message/elementwise.h, and integers. So no name or other text from a
// user can reach it.

#ifndef EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_SOURCE_H_
#define EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_SOURCE_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/cuda/fold/generated/layout.h"
#include "kernels/message/array_spec.h"

namespace edgefold::internal::cuda {

// The names of a source's kernels. Only a walk that splits rows has the second.
inline constexpr const char* kWalkName = "Walk";
inline constexpr const char* kMergeName = "Merge";

// What goes in the tables of a FoldCall, in order.
struct Bindings {
  struct BoundArray {
    int array;  // The plan's number for it.
    bool is_written;
    bool is_uniform;  // It has no axis of rows.
    int pack;         // Its rows must be aligned for this many elements.
  };

  std::vector<BoundArray> arrays;
  std::vector<int> lookups;  // -1 finds the item itself.
  std::vector<int> constants;
  std::vector<int> dropouts;  // The numbers of their instructions.
};

struct Source {
  std::string text;
  Bindings bindings;
};

// The text of a constant that is worth compiling in, or else nothing. Any other
// is a parameter, so that a number that changes at every step compiles nothing.
std::optional<std::string> Literal(double constant);

// Nothing if a FoldCall cannot hold all that the kernel needs.
std::optional<Source> WriteSource(const Pass& pass,
                                  std::span<const ArraySpec> specs,
                                  const Dataflow& flow,
                                  const KernelLayout& kernel);

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_FOLD_GENERATED_SOURCE_H_
