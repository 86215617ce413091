// cuSPARSE's SpMM and SDDMM, as naive loops that insist on what its
// documentation asks of a caller.

#include <cusparse.h>

#include <cstring>

#include "kernels/cuda/cusparse/library.h"
#include "tests/cuda/emulator/control.h"

// NOLINTBEGIN(readability-identifier-naming): cuSPARSE's names.
struct cusparseContext {
  int device = 0;
  cudaStream_t stream = nullptr;
};

struct cusparseDnMatDescr {
  int64_t rows;
  int64_t columns;
  int64_t stride;
  void* values;
  cudaDataType type;
};

struct cusparseSpMatDescr {
  int64_t rows;
  int64_t columns;
  const int32_t* offsets;
  const int32_t* indices;
  void* values;
  cudaDataType type;
  void* workspace = nullptr;  // Once it has been preprocessed.
};
// NOLINTEND(readability-identifier-naming)

namespace edgefold::emulator {
namespace {

using Sparse = cusparseSpMatDescr;
using Dense = cusparseDnMatDescr;
enum class Stage : uint8_t { kMeasure, kPreprocess, kMultiply };

constexpr size_t kWorkspaceBytes = 1000;
constexpr cusparseStatus_t kSuccess = CUSPARSE_STATUS_SUCCESS;

// `by_row` has the matrix's rows, and `by_column` its columns.
struct Product {
  bool is_dot;
  Sparse matrix;
  Dense by_row;
  Dense by_column;
};

// The result is added to beta times what was there, even if that is NaN.
template <class T>
void Multiply(const Product& product, T alpha, T beta) {
  const auto& [is_dot, matrix, by_row, by_column] = product;
  T* values = static_cast<T*>(matrix.values);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    T* x = static_cast<T*>(by_row.values) + row * by_row.stride;
    for (int64_t k = 0; !is_dot && k < by_row.columns; ++k) x[k] *= beta;
    for (int32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i) {
      if (i > matrix.offsets[row] &&
          matrix.indices[i] <= matrix.indices[i - 1]) {
        Fault("cuSPARSE is given a row whose columns repeat or are unsorted");
      }
      const T* y = static_cast<T*>(by_column.values) +
                   matrix.indices[i] * by_column.stride;
      if (is_dot) values[i] *= beta;
      for (int64_t k = 0; k < by_row.columns; ++k) {
        if (is_dot) {
          values[i] += alpha * x[k] * y[k];
        } else {
          x[k] += alpha * values[i] * y[k];
        }
      }
    }
  }
}

template <class T>
void EnqueueProduct(cudaStream_t stream, const Product& product,
                    const void* alpha, const void* beta) {
  Enqueue(stream, [product, a = *static_cast<const T*>(alpha),
                   b = *static_cast<const T*>(beta)] {
    std::memset(product.matrix.workspace, 0, kWorkspaceBytes);
    Multiply(product, a, b);
  });
}

cusparseStatus_t Call(Stage stage, cusparseHandle_t handle, bool is_dot,
                      Sparse& matrix, const Dense& by_row,
                      const Dense& by_column, const void* alpha,
                      const void* beta, cudaDataType type, void* last) {
  int device = 0;
  cudaGetDevice(&device);
  if (handle->device != device)
    Fault("cuSPARSE is given another device's handle");
  if (matrix.rows != by_row.rows || matrix.columns != by_column.rows ||
      by_row.columns != by_column.columns || matrix.type != type ||
      by_row.type != type || by_column.type != type) {
    Fault("cuSPARSE is given matrices that do not fit");
  }
  if (settings.cusparse == Cusparse::kDeclines)
    return CUSPARSE_STATUS_NOT_SUPPORTED;
  if (stage == Stage::kMeasure) {
    *static_cast<size_t*>(last) = kWorkspaceBytes;
  } else if (stage == Stage::kPreprocess) {
    matrix.workspace = last;
    ++counters.cusparse_plans;
  } else {
    if (matrix.workspace != last) Fault("cuSPARSE's preprocessing is not used");
    (type == CUDA_R_64F
         ? EnqueueProduct<double>
         : EnqueueProduct<float>)(handle->stream,
                                  {is_dot, matrix, by_row, by_column}, alpha,
                                  beta);
  }
  return kSuccess;
}

template <Stage kStage, class Last>
cusparseStatus_t SpMm(cusparseHandle_t handle, cusparseOperation_t op_a,
                      cusparseOperation_t op_b, const void* alpha, Sparse* a,
                      Dense* b, const void* beta, Dense* c, cudaDataType type,
                      cusparseSpMMAlg_t /*algorithm*/, Last last) {
  if (op_a != CUSPARSE_OPERATION_NON_TRANSPOSE || op_b != op_a) {
    Fault("only A x B is emulated");
  }
  return Call(kStage, handle, false, *a, *c, *b, alpha, beta, type, last);
}

template <Stage kStage, class Last>
cusparseStatus_t Sddmm(cusparseHandle_t handle, cusparseOperation_t op_a,
                       cusparseOperation_t op_b, const void* alpha, Dense* a,
                       Dense* b, const void* beta, Sparse* c, cudaDataType type,
                       cusparseSDDMMAlg_t /*algorithm*/, Last last) {
  if (op_a != CUSPARSE_OPERATION_NON_TRANSPOSE || op_b == op_a) {
    Fault("only A x B' is emulated");
  }
  return Call(kStage, handle, true, *c, *a, *b, alpha, beta, type, last);
}

cusparseStatus_t CreateCsr(Sparse** matrix, int64_t rows, int64_t columns,
                           int64_t entries, void* offsets, void* indices,
                           void* values, cusparseIndexType_t /*offset_type*/,
                           cusparseIndexType_t /*index_type*/,
                           cusparseIndexBase_t /*base*/, cudaDataType type) {
  if (entries > rows * columns) Fault("cuSPARSE is given too many entries");
  *matrix = new Sparse{rows,
                       columns,
                       static_cast<int32_t*>(offsets),
                       static_cast<int32_t*>(indices),
                       values,
                       type};
  return kSuccess;
}

constexpr auto kDestroy = [](auto* matrix) {
  delete matrix;
  return kSuccess;
};

constexpr auto kSetValues = [](auto* matrix, void* values) {
  if (reinterpret_cast<uintptr_t>(values) % 16 != 0) {
    Fault("cuSPARSE is given misaligned values");
  }
  matrix->values = values;
  return kSuccess;
};

constexpr internal::cuda::CusparseLibrary kLibrary{
    .GetProperty =
        [](libraryPropertyType property, int* value) {
          const int minor = settings.cusparse == Cusparse::kOld ? 6 : 7;
          *value = property == MAJOR_VERSION ? 12 : minor;
          return kSuccess;
        },
    .Create =
        [](cusparseHandle_t* handle) {
          *handle = new cusparseContext();
          cudaGetDevice(&(*handle)->device);
          return kSuccess;
        },
    .SetStream =
        [](cusparseHandle_t handle, cudaStream_t stream) {
          handle->stream = stream;
          return kSuccess;
        },
    .CreateCsr = CreateCsr,
    .CreateDnMat =
        [](Dense** matrix, int64_t rows, int64_t columns, int64_t stride,
           void* values, cudaDataType type, cusparseOrder_t /*order*/) {
          *matrix = new Dense{rows, columns, stride, values, type};
          return kSuccess;
        },
    .DestroySpMat = kDestroy,
    .DestroyDnMat = kDestroy,
    .SpMatSetValues = kSetValues,
    .DnMatSetValues = kSetValues,
    .SpMM_bufferSize = SpMm<Stage::kMeasure>,
    .SpMM_preprocess = SpMm<Stage::kPreprocess>,
    .SpMM = SpMm<Stage::kMultiply>,
    .SDDMM_bufferSize = Sddmm<Stage::kMeasure>,
    .SDDMM_preprocess = Sddmm<Stage::kPreprocess>,
    .SDDMM = Sddmm<Stage::kMultiply>};

}  // namespace
}  // namespace edgefold::emulator

namespace edgefold::internal::cuda {

const CusparseLibrary* FindCusparse() {
  return emulator::settings.cusparse == emulator::Cusparse::kAbsent
             ? nullptr
             : &emulator::kLibrary;
}

}  // namespace edgefold::internal::cuda
