// Operations on views of any layout.

#ifndef EDGEFOLD_KERNELS_LAYOUT_STRIDED_H_
#define EDGEFOLD_KERNELS_LAYOUT_STRIDED_H_

#include <string_view>

#include "kernels/array.h"
#include "kernels/context.h"
#include "kernels/tensor.h"

namespace edgefold::internal {

// Copies between views of one shape, type and device.
void CopyElements(const Context& context, const TensorView& from,
                  const TensorView& to);

// Copies features between views of one shape and device, converting their type.
void CopyFeatures(const Context& context, const TensorView& from,
                  const TensorView& to);

// The sum of two arrays of one shape, floating type and device.
Array AddFeatures(const Context& context, const Array& a, const Array& b);

// Whether any byte belongs to both views. Exact: two column slices of one
// matrix do not overlap. `a` must not overlap itself.
bool Overlap(const TensorView& a, const TensorView& b);

// Throws, naming `argument`, if `out` is read-only or overlaps itself.
void CheckWritable(const TensorView& out, std::string_view argument);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAYOUT_STRIDED_H_
