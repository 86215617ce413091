#ifndef EDGEFOLD_KERNELS_MESSAGE_ALLOCATE_SLOTS_H_
#define EDGEFOLD_KERNELS_MESSAGE_ALLOCATE_SLOTS_H_

#include "kernels/message/pass.h"

namespace edgefold::internal {

// Takes a pass in which each value has a slot of its own. Drops the
// instructions whose slots nothing reads, and reuses each slot after its last
// read, so that a block stays in the cache. No instruction writes a slot that
// it reads.
void AllocateSlots(Pass& pass);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_MESSAGE_ALLOCATE_SLOTS_H_
