#include "kernels/mpi/library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <ranges>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

constexpr const char* kOpenMpiName = "libmpi.so.40";
// What MPICH and its relatives, and the standard ABI, call theirs.
constexpr const char* kOtherNames[] = {"libmpi.so.12", "libmpich.so.12",
                                       "libmpi_abi.so.0", "libmpi.so"};
constexpr const char* kAdvice =
    "; install Open MPI 4 or later and start the program with its mpirun, or "
    "set EDGEFOLD_MPI_LIBRARY to the path of its libmpi.so";

std::vector<std::string>& Prefixes() {
  static std::vector<std::string> prefixes;
  return prefixes;
}

std::string Setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Returns the folders to search. The last is "", for the loader's own search.
std::vector<std::string> Folders() {
  std::vector<std::string> folders;
  const auto add = [&](const std::string& root, std::string_view below) {
    if (!root.empty()) folders.push_back(Concat(root, below));
  };
  add(Setting("OMPI_LIBDIR_LOC"), "/");  // Set by mpirun, from version 5.
  for (const std::string& prefix : Prefixes()) add(prefix, "/lib/");
  add(Setting("OPAL_PREFIX"), "/lib/");
  add(Setting("CONDA_PREFIX"), "/lib/");
  const std::string path = Setting("PATH");
  for (const auto entry : std::views::split(path, ':')) {
    const std::string bin(entry.begin(), entry.end());
    if (access((bin + "/mpirun").c_str(), X_OK) == 0) {
      add(bin, "/../lib/");
      break;
    }
  }
  folders.emplace_back();
  return folders;
}

bool IsOpenMpi(void* library) {
  return dlsym(library, "ompi_mpi_comm_world") != nullptr;
}

[[noreturn]] void RefuseOther(void* library, std::string_view where) {
  std::string version = "not Open MPI";
  // The standard allows this call before MPI_Init.
  if (void* symbol = dlsym(library, "MPI_Get_library_version")) {
    std::vector<char> text(size_t{1} << 16);
    int length = 0;
    reinterpret_cast<decltype(&MPI_Get_library_version)>(symbol)(text.data(),
                                                                 &length);
    version = text.data();
    version = version.substr(0, version.find('\n'));
  }
  Fail<std::runtime_error>("edgefold needs Open MPI, but the MPI ", where,
                           " is another (", version, ")", kAdvice);
}

// RTLD_GLOBAL is needed, since Open MPI's components look up its symbols.
void* Open(const std::string& name, int flags = 0) {
  return dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL | flags);
}

// A process can hold only one MPI. Returns true if Open MPI is already loaded,
// and throws if another MPI is.
bool UseLoaded() {
  if (IsOpenMpi(RTLD_DEFAULT) || Open(kOpenMpiName, RTLD_NOLOAD)) return true;
  for (const char* name : kOtherNames) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) {
      RefuseOther(library, "that this process has loaded");
    }
  }
  return false;
}

void OpenChosen(const std::string& path) {
  void* library = Open(path);
  if (library == nullptr) {
    Fail<std::runtime_error>("edgefold cannot load the MPI library that ",
                             "EDGEFOLD_MPI_LIBRARY names: ", dlerror());
  }
  if (!IsOpenMpi(library)) RefuseOther(library, "at " + path);
}

void Search() {
  const std::vector<std::string> folders = Folders();
  std::string cause;
  for (const std::string& folder : folders) {
    const std::string path = folder + kOpenMpiName;
    if (void* library = Open(path)) {
      if (!IsOpenMpi(library)) RefuseOther(library, "at " + path);
      return;
    }
    if (cause.empty() && (folder.empty() || access(path.c_str(), F_OK) == 0)) {
      cause = dlerror();
    }
  }
  for (const std::string& folder : folders) {
    for (const char* name : kOtherNames) {
      void* library = dlopen((folder + name).c_str(), RTLD_LAZY);
      if (library != nullptr && !IsOpenMpi(library)) {
        RefuseOther(library, "at " + folder + name);
      }
    }
  }
  Fail<std::runtime_error>("edgefold was started as an MPI rank, but finds no ",
                           "usable MPI library (", cause, ")", kAdvice);
}

// Looks in the global scope, not in the library's handle, because a program
// that links MPI has its own copies of the predefined objects.
template <class Pointer>
void Find(const char* name, Pointer& pointer) {
  pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
  if (pointer == nullptr) {
    Fail<std::runtime_error>("the MPI library has no ", name, kAdvice);
  }
}

MpiLibrary Load() {
  if (!UseLoaded()) {
    const std::string chosen = Setting("EDGEFOLD_MPI_LIBRARY");
    chosen.empty() ? Search() : OpenChosen(chosen);
  }
  MpiLibrary mpi{};
  Find("MPI_Abort", mpi.abort);
  Find("MPI_Comm_create_keyval", mpi.comm_create_keyval);
  Find("MPI_Comm_dup", mpi.comm_dup);
  Find("MPI_Comm_free", mpi.comm_free);
  Find("MPI_Comm_get_attr", mpi.comm_get_attr);
  Find("MPI_Comm_rank", mpi.comm_rank);
  Find("MPI_Comm_set_attr", mpi.comm_set_attr);
  Find("MPI_Comm_size", mpi.comm_size);
  Find("MPI_Comm_test_inter", mpi.comm_test_inter);
  Find("MPI_Error_string", mpi.error_string);
  Find("MPI_Finalize", mpi.finalize);
  Find("MPI_Finalized", mpi.finalized);
  Find("MPI_Iallgather", mpi.iallgather);
  Find("MPI_Iallreduce", mpi.iallreduce);
  Find("MPI_Ialltoall", mpi.ialltoall);
  Find("MPI_Ibarrier", mpi.ibarrier);
  Find("MPI_Ibcast", mpi.ibcast);
  Find("MPI_Init_thread", mpi.init_thread);
  Find("MPI_Initialized", mpi.initialized);
  Find("MPI_Irecv", mpi.irecv);
  Find("MPI_Is_thread_main", mpi.is_thread_main);
  Find("MPI_Isend", mpi.isend);
  Find("MPI_Query_thread", mpi.query_thread);
  Find("MPI_Testall", mpi.testall);
  Find("ompi_mpi_comm_world", mpi.world);
  Find("ompi_mpi_comm_self", mpi.self);
  Find("ompi_mpi_comm_null", mpi.null);
  Find("ompi_mpi_byte", mpi.byte);
  Find("ompi_mpi_int64_t", mpi.int64);
  Find("ompi_mpi_op_max", mpi.max);
  return mpi;
}

}  // namespace

void MpiLibrary::Check(int code) const {
  if (code == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  error_string(code, text, &length);
  Fail<std::runtime_error>("MPI failed: ", std::string_view(text));
}

bool MpiLibrary::IsInitialized() const {
  int flag = 0;
  Check(initialized(&flag));
  return flag != 0;
}

bool MpiLibrary::IsFinalized() const {
  int flag = 0;
  Check(finalized(&flag));
  return flag != 0;
}

const MpiLibrary& Mpi() {
  static const MpiLibrary kLibrary = Load();
  return kLibrary;
}

const MpiLibrary* LoadedMpi() {
  static std::atomic<bool> loaded = false;  // Every collective asks.
  if (!loaded && (IsOpenMpi(RTLD_DEFAULT) ||
                  dlopen(kOpenMpiName, RTLD_LAZY | RTLD_NOLOAD) != nullptr)) {
    loaded = true;
  }
  return loaded ? &Mpi() : nullptr;
}

void SetMpiPrefixes(std::vector<std::string> prefixes) {
  Prefixes() = std::move(prefixes);
}

}  // namespace edgefold::internal
