// Open MPI, found at run time. Nothing links it, so one binary runs with or
// without it.

#ifndef EDGEFOLD_KERNELS_MPI_LIBRARY_H_
#define EDGEFOLD_KERNELS_MPI_LIBRARY_H_

#include <mpi.h>

#include <chrono>
#include <string>
#include <thread>
#include <vector>

namespace edgefold::internal {

// The functions and handles that we use. Open MPI has kept their ABI since 3.0.
struct MpiLibrary {
  decltype(&MPI_Abort) abort;
  decltype(&MPI_Comm_create_keyval) comm_create_keyval;
  decltype(&MPI_Comm_dup) comm_dup;
  decltype(&MPI_Comm_free) comm_free;
  decltype(&MPI_Comm_get_attr) comm_get_attr;
  decltype(&MPI_Comm_rank) comm_rank;
  decltype(&MPI_Comm_set_attr) comm_set_attr;
  decltype(&MPI_Comm_size) comm_size;
  decltype(&MPI_Comm_test_inter) comm_test_inter;
  decltype(&MPI_Error_string) error_string;
  decltype(&MPI_Finalize) finalize;
  decltype(&MPI_Finalized) finalized;
  decltype(&MPI_Iallgather) iallgather;
  decltype(&MPI_Iallreduce) iallreduce;
  decltype(&MPI_Ialltoall) ialltoall;
  decltype(&MPI_Ibarrier) ibarrier;
  decltype(&MPI_Ibcast) ibcast;
  decltype(&MPI_Init_thread) init_thread;
  decltype(&MPI_Initialized) initialized;
  decltype(&MPI_Irecv) irecv;
  decltype(&MPI_Is_thread_main) is_thread_main;
  decltype(&MPI_Isend) isend;
  decltype(&MPI_Query_thread) query_thread;
  decltype(&MPI_Testall) testall;

  MPI_Comm world;
  MPI_Comm self;
  MPI_Comm null;
  MPI_Datatype byte;
  MPI_Datatype int64;
  MPI_Op max;

  // Throws std::runtime_error unless `code` is MPI_SUCCESS.
  void Check(int code) const;
  bool IsInitialized() const;
  bool IsFinalized() const;
};

// Loads the library on first use. Throws std::runtime_error, naming the cause,
// if there is no MPI or it is not Open MPI.
const MpiLibrary& Mpi();

// The library if the process has already loaded it, else null.
const MpiLibrary* LoadedMpi();

// Sets the prefixes whose `lib` folders are searched after the launcher's.
void SetMpiPrefixes(std::vector<std::string> prefixes);

// Polls until `is_done`. MPI's own waits spin, which starves another rank on
// the same core. With `may_sleep`, a long wait also sleeps between polls.
template <class Condition>
void WaitUntil(const Condition& is_done, bool may_sleep) {
  using std::chrono::microseconds;
  const auto start = std::chrono::steady_clock::now();
  while (!is_done()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (may_sleep && waited > microseconds(20'000)) {
      std::this_thread::sleep_for(microseconds(50));
    } else if (waited > microseconds(100)) {
      std::this_thread::yield();
    }
  }
}

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MPI_LIBRARY_H_
