// Eigen matrices as features, and Eigen sparse matrices as graphs.

#ifndef EDGEFOLD_KERNELS_EIGEN_H_
#define EDGEFOLD_KERNELS_EIGEN_H_

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernels/context.h"
#include "kernels/dtype.h"
#include "kernels/errors.h"
#include "kernels/graph.h"
#include "kernels/tensor.h"

namespace edgefold {

template <>
struct DTypeOf<Eigen::half> {
  static constexpr DType kValue = kFloat16;
};

template <>
struct DTypeOf<Eigen::bfloat16> {
  static constexpr DType kValue = kBFloat16;
};

// A view of a matrix, map, block or transpose, with a row for each node or
// edge; a column vector gives a 1-D view. Kernels read it in place if each row
// is contiguous: use a row-major matrix, or the transpose() of a column-major
// one that has a column for each node.
template <class Dense>
  requires requires(Dense& dense) { dense.rowStride(); }
TensorView View(Dense&& dense) {
  using Matrix = std::remove_cvref_t<Dense>;
  static_assert(std::is_lvalue_reference_v<Dense> ||
                    !std::is_base_of_v<Eigen::PlainObjectBase<Matrix>, Matrix>,
                "the view would outlive a temporary matrix");
  if constexpr (Matrix::ColsAtCompileTime == 1) {
    return {dense.data(), {dense.rows()}, {dense.rowStride()}};
  } else {
    return {dense.data(),
            {dense.rows(), dense.cols()},
            {dense.rowStride(), dense.colStride()}};
  }
}

template <class Scalar>
using MatrixView =
    Eigen::Map<const Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic,
                                   Eigen::RowMajor>,
               Eigen::Unaligned, Eigen::OuterStride<>>;

// A matrix over the view's memory, with its feature axes flattened.
template <class Scalar>
MatrixView<Scalar> AsMatrix(const TensorView& view) {
  internal::CheckOnCpu(view, "view");
  if (view.dtype() != DTypeOf<Scalar>::kValue) {
    internal::Fail<TypeError>("view must be ", DTypeOf<Scalar>::kValue.name(),
                              ", but is ", view.dtype().name());
  }
  if (view.ndim() == 0 || !view.IsContiguous(1) || view.strides()[0] < 0) {
    internal::Fail("view must have contiguous, ascending rows, but has shape ",
                   internal::ShapeString(view.shape()), " and strides ",
                   internal::ShapeString(view.strides()));
  }
  return {view.data<const Scalar>(), view.shape()[0],
          internal::NumElements(std::span(view.shape()).subspan(1)),
          Eigen::OuterStride<>(view.strides()[0])};
}

// The entry (u, v) is the edge u -> v. Edges are numbered in storage order,
// stored zeros too.
template <class Sparse>
Graph GraphFromSparse(const Eigen::SparseCompressedBase<Sparse>& matrix,
                      const Context& context = {}) {
  std::vector<typename Sparse::StorageIndex> src;
  std::vector<typename Sparse::StorageIndex> dst;
  src.reserve(matrix.nonZeros());
  dst.reserve(matrix.nonZeros());
  for (Eigen::Index outer = 0; outer < matrix.outerSize(); ++outer) {
    using Entry = typename Eigen::SparseCompressedBase<Sparse>::InnerIterator;
    for (Entry entry(matrix, outer); entry; ++entry) {
      src.push_back(entry.row());
      dst.push_back(entry.col());
    }
  }
  return Graph::FromEdges(src, dst, matrix.rows(), matrix.cols(), context);
}

// The stored values, in place, as edge data for GraphFromSparse(matrix).
template <class Sparse>
TensorView ViewValues(const Eigen::SparseCompressedBase<Sparse>& matrix) {
  if (!matrix.isCompressed()) {
    internal::Fail("matrix must be compressed; call makeCompressed() first");
  }
  // A block of rows or columns starts part-way into its matrix's values.
  const auto* outer = matrix.outerIndexPtr();
  return {matrix.valuePtr() + (outer == nullptr ? 0 : outer[0]),
          {matrix.nonZeros()}};
}

}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_EIGEN_H_
