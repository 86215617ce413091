#include "kernels/cuda/cusparse/library.h"

#include <dlfcn.h>

#include <optional>

#include "kernels/errors.h"

namespace edgefold::internal::cuda {
namespace {

std::optional<CusparseLibrary> Load() {
  void* file = dlopen(Concat("libcusparse.so.", CUSPARSE_VER_MAJOR).c_str(),
                      RTLD_NOW | RTLD_LOCAL);
  if (file == nullptr) return std::nullopt;
  bool is_whole = true;
  const auto find = [&]<class Pointer>(Pointer& function, const char* name) {
    function = reinterpret_cast<Pointer>(
        dlsym(file, Concat("cusparse", name).c_str()));
    is_whole &= function != nullptr;
  };
  CusparseLibrary library{};
  find(library.GetProperty, "GetProperty");
  find(library.Create, "Create");
  find(library.SetStream, "SetStream");
  find(library.CreateCsr, "CreateCsr");
  find(library.CreateDnMat, "CreateDnMat");
  find(library.DestroySpMat, "DestroySpMat");
  find(library.DestroyDnMat, "DestroyDnMat");
  find(library.SpMatSetValues, "SpMatSetValues");
  find(library.DnMatSetValues, "DnMatSetValues");
  find(library.SpMM_bufferSize, "SpMM_bufferSize");
  find(library.SpMM_preprocess, "SpMM_preprocess");
  find(library.SpMM, "SpMM");
  find(library.SDDMM_bufferSize, "SDDMM_bufferSize");
  find(library.SDDMM_preprocess, "SDDMM_preprocess");
  find(library.SDDMM, "SDDMM");
  return is_whole ? std::optional(library) : std::nullopt;
}

}  // namespace

const CusparseLibrary* FindCusparse() {
  static const std::optional<CusparseLibrary> library = Load();
  return library ? &*library : nullptr;
}

}  // namespace edgefold::internal::cuda
