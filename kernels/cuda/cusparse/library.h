#ifndef EDGEFOLD_KERNELS_CUDA_CUSPARSE_LIBRARY_H_
#define EDGEFOLD_KERNELS_CUDA_CUSPARSE_LIBRARY_H_

#include <cusparse.h>

namespace edgefold::internal::cuda {

// NOLINTBEGIN(readability-identifier-naming): they keep cuSPARSE's names.
struct CusparseLibrary {
  decltype(&cusparseGetProperty) GetProperty;
  decltype(&cusparseCreate) Create;
  decltype(&cusparseSetStream) SetStream;
  decltype(&cusparseCreateCsr) CreateCsr;
  decltype(&cusparseCreateDnMat) CreateDnMat;
  decltype(&cusparseDestroySpMat) DestroySpMat;
  decltype(&cusparseDestroyDnMat) DestroyDnMat;
  decltype(&cusparseSpMatSetValues) SpMatSetValues;
  decltype(&cusparseDnMatSetValues) DnMatSetValues;
  decltype(&cusparseSpMM_bufferSize) SpMM_bufferSize;
  decltype(&cusparseSpMM_preprocess) SpMM_preprocess;
  decltype(&cusparseSpMM) SpMM;
  decltype(&cusparseSDDMM_bufferSize) SDDMM_bufferSize;
  decltype(&cusparseSDDMM_preprocess) SDDMM_preprocess;
  decltype(&cusparseSDDMM) SDDMM;
};
// NOLINTEND(readability-identifier-naming)

// Loads cuSPARSE on first use, reusing a framework's copy if one is loaded.
// Returns null if it is absent.
const CusparseLibrary* FindCusparse();

}  // namespace edgefold::internal::cuda

#endif  // EDGEFOLD_KERNELS_CUDA_CUSPARSE_LIBRARY_H_
