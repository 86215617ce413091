// The name by which a program calls an op. Any process can build the op from
// it, so exported programs store it. It has four parts:
//
//   edgefold/1 4be1a3f09c2d7e65 softmax float32[edge]() -> ...
//   #8c1f0b7d5e3a9264 the format the release      a signature, or a GraphOp's
//   name  a checksum
//
// Every later release must read each format. Only a call on a GPU must come
// from the same release, so that a GPU's images and residuals may change.

#ifndef EDGEFOLD_BINDINGS_COMPILED_OP_NAME_H_
#define EDGEFOLD_BINDINGS_COMPILED_OP_NAME_H_

#include <string>
#include <string_view>

namespace edgefold::bindings {

// A digest of the library's sources. The build defines it.
std::string_view ReleaseDigest();

std::string MakeOpName(std::string_view op);

struct OpName {
  std::string_view op;
  bool is_of_this_release;
};
// Throws if the name is too long, is damaged, or has a later format.
OpName ReadOpName(std::string_view name);

[[noreturn]] void RefuseDamagedName(std::string_view cause);

}  // namespace edgefold::bindings

#endif  // EDGEFOLD_BINDINGS_COMPILED_OP_NAME_H_
