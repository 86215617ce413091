#include "kernels/eigen.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <stdexcept>
#include <vector>

#include "kernels/cpu/contiguous.h"
#include "kernels/reduce.h"

namespace edgefold {
namespace {

using enum Target;
using Eigen::Dynamic;
using Eigen::MatrixXf;
using internal::cpu::CopiedBytes;
using RowMatrix = Eigen::Matrix<float, Dynamic, Dynamic, Eigen::RowMajor>;

// Small integers, so that sums are exact in any order.
MatrixXf Integers(int rows, int columns) {
  MatrixXf matrix(rows, columns);
  for (int i = 0; i < matrix.size(); ++i) {
    matrix.data()[i] = static_cast<float>(i * 37 % 101 - 50);
  }
  return matrix;
}

testing::AssertionResult Equal(const MatrixXf& a, const MatrixXf& b) {
  if (a.rows() == b.rows() && a.cols() == b.cols() && a == b) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "\n" << a << "\nis not\n" << b;
}

// The graph on which a sum reverses four rows.
Graph Flip() {
  return Graph::FromEdges(std::vector{0, 1, 2, 3}, std::vector{3, 2, 1, 0}, 4,
                          4);
}

enum class Staging : uint8_t { kInPlace, kCopied };

// Uses `dense`, of four rows, as an input and then as an output.
template <class Dense>
void ExpectReadsAndWrites(Dense&& dense, Staging staging) {
  const MatrixXf original = dense;
  const TensorView view = View(dense);
  EXPECT_EQ(view.data<float>(), dense.data());

  const int64_t before = CopiedBytes();
  const Array flipped = CopyReduce(Reducer::kSum, Flip(), {kSrc, view});
  EXPECT_TRUE(Equal(AsMatrix<float>(flipped), original.colwise().reverse()));
  const int64_t between = CopiedBytes();
  dense.setZero();
  CopyReduceInto(view, Reducer::kSum, Flip(), {kSrc, flipped});
  EXPECT_TRUE(Equal(dense, original));
  EXPECT_EQ(between > before, staging == Staging::kCopied);
  EXPECT_EQ(CopiedBytes() > between, staging == Staging::kCopied);
}

TEST(EigenDenseTest, ContiguousRowsAreUsedInPlace) {
  RowMatrix rows = Integers(4, 19);
  ExpectReadsAndWrites(rows, Staging::kInPlace);
  ExpectReadsAndWrites(Eigen::Map<RowMatrix>(rows.data() + 1, 4, 5),
                       Staging::kInPlace);
  MatrixXf columns = Integers(19, 4);
  ExpectReadsAndWrites(columns.transpose(), Staging::kInPlace);
}

TEST(EigenDenseTest, ColumnMajorGoesThroughACopy) {
  MatrixXf columns = Integers(4, 19);
  ExpectReadsAndWrites(columns, Staging::kCopied);
  RowMatrix rows = Integers(19, 4);
  ExpectReadsAndWrites(rows.transpose(), Staging::kCopied);
}

TEST(EigenDenseTest, BlocksLeaveTheirSurroundingsAlone) {
  RowMatrix rows = Integers(7, 19);
  ExpectReadsAndWrites(rows.block(2, 3, 4, 9), Staging::kInPlace);
  EXPECT_TRUE(Equal(rows, Integers(7, 19)));
  MatrixXf columns = Integers(19, 7);
  ExpectReadsAndWrites(columns.block(3, 2, 9, 4).transpose(),
                       Staging::kInPlace);
  ExpectReadsAndWrites(columns.block(3, 2, 4, 5), Staging::kCopied);
  EXPECT_TRUE(Equal(columns, Integers(19, 7)));
}

TEST(EigenDenseTest, ColumnsAreOneDimensional) {
  RowMatrix rows = Integers(4, 19);
  EXPECT_EQ(View(rows.col(2)).shape(), Shape{4});
  ExpectReadsAndWrites(rows.col(2), Staging::kInPlace);
  EXPECT_TRUE(Equal(rows, Integers(4, 19)));
}

TEST(EigenDenseTest, AConstMatrixIsReadOnly) {
  const RowMatrix constant = Integers(4, 3);
  const RowMatrix data = Integers(4, 3);
  EXPECT_THROW(
      CopyReduceInto(View(constant), Reducer::kSum, Flip(), {kSrc, View(data)}),
      std::invalid_argument);
}

TEST(EigenDenseTest, HalfTypes) {
  const auto check = []<class T>(T value, DType dtype) {
    const Eigen::Vector4<T> data = Eigen::Vector4<T>::Constant(value);
    const Array squares = BinaryReduce(Reducer::kSum, Op::kMul, Flip(),
                                       {kSrc, View(data)}, {kEdge, View(data)});
    EXPECT_EQ(squares.dtype(), dtype);
    EXPECT_EQ(static_cast<float>(AsMatrix<T>(squares)(3, 0)), 2.25F);
  };
  check(Eigen::half(1.5F), kFloat16);
  check(Eigen::bfloat16(1.5F), kBFloat16);
}

TEST(EigenDenseTest, AsMatrixFlattensFeaturesAndNeverCopies) {
  const Array array = Array::Empty({2, 3, 4}, kFloat32);
  const MatrixView<float> matrix = AsMatrix<float>(array);
  EXPECT_EQ(matrix.data(), array.data<float>());
  EXPECT_EQ(matrix.rows(), 2);
  EXPECT_EQ(matrix.cols(), 12);
  EXPECT_THROW(AsMatrix<double>(array), std::invalid_argument);
  const MatrixXf columns = Integers(4, 3);
  EXPECT_THROW(AsMatrix<float>(View(columns)), std::invalid_argument);
}

template <class Sparse>
class EigenSparseTest : public testing::Test {
 protected:
  // Left uncompressed, with an empty row, an empty column and stored zeros.
  EigenSparseTest() : matrix_(9, 7) {
    for (int u = 1; u < 9; ++u) {
      for (int v = u % 3; v < 6; v += 2) {
        matrix_.insert(u, v) = static_cast<float>(u - v);
      }
    }
  }

  template <class Matrix>
  static void ExpectProductsMatch(const Matrix& matrix) {
    const Graph graph = GraphFromSparse(matrix);
    EXPECT_EQ(graph.num_edges(), matrix.nonZeros());
    const auto product = [&](const Graph& edges, const MatrixXf& x) {
      return MatrixXf(AsMatrix<float>(
          BinaryReduce(Reducer::kSum, Op::kMul, edges, {kSrc, View(x)},
                       {kEdge, ViewValues(matrix)})));
    };
    const MatrixXf x = Integers(static_cast<int>(matrix.rows()), 19);
    const MatrixXf y = Integers(static_cast<int>(matrix.cols()), 19);
    EXPECT_TRUE(Equal(product(graph, x), matrix.transpose() * x));
    EXPECT_TRUE(Equal(product(graph.Reverse(), y), matrix * y));
  }

  Sparse matrix_;
};
using Orders = testing::Types<Eigen::SparseMatrix<float, Eigen::ColMajor>,
                              Eigen::SparseMatrix<float, Eigen::RowMajor>>;
TYPED_TEST_SUITE(EigenSparseTest, Orders);

TYPED_TEST(EigenSparseTest, ProductsMatchEigens) {
  TypeParam& matrix = this->matrix_;
  matrix.makeCompressed();
  EXPECT_EQ(ViewValues(matrix).template data<float>(), matrix.valuePtr());
  this->ExpectProductsMatch(matrix);
  this->ExpectProductsMatch(matrix.innerVectors(2, 4));
  this->ExpectProductsMatch(TypeParam(3, 2));
}

TYPED_TEST(EigenSparseTest, AnUncompressedMatrixGivesAGraphButNoValues) {
  const TypeParam& matrix = this->matrix_;
  ASSERT_FALSE(matrix.isCompressed());
  EXPECT_EQ(GraphFromSparse(matrix).num_edges(), matrix.nonZeros());
  EXPECT_THROW(ViewValues(matrix), std::invalid_argument);
}

}  // namespace
}  // namespace edgefold
