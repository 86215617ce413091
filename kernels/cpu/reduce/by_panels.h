#ifndef EDGEFOLD_KERNELS_CPU_REDUCE_BY_PANELS_H_
#define EDGEFOLD_KERNELS_CPU_REDUCE_BY_PANELS_H_

#include "kernels/context.h"
#include "kernels/cpu/simd/message.h"
#include "kernels/dtype.h"
#include "kernels/topology/csr.h"

namespace edgefold::internal::cpu {

// Reduces a copied or scaled message into `rows`, and hubs' `segments`, by the
// CSR's Panels. Returns false, having written nothing, if they do not suit.
bool ReduceByPanels(const Context& context, const Csr& csr, DType dtype,
                    const Message& message, Reducer reducer, const Sink& rows,
                    const Sink& segments);

}  // namespace edgefold::internal::cpu

#endif  // EDGEFOLD_KERNELS_CPU_REDUCE_BY_PANELS_H_
