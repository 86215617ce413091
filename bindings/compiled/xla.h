#ifndef EDGEFOLD_BINDINGS_COMPILED_XLA_H_
#define EDGEFOLD_BINDINGS_COMPILED_XLA_H_

namespace edgefold::bindings {

// The XLA FFI handler that runs a CompiledCall. XLA's interface is all in its
// headers, so this links nothing.
void* XlaHandler();
void* XlaGpuHandler();

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_COMPILED_XLA_H_
