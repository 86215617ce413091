#ifndef EDGEFOLD_KERNELS_OPS_H_
#define EDGEFOLD_KERNELS_OPS_H_

#include <cstdint>
#include <string_view>

namespace edgefold {

// Says whether an array has a row for each source, destination or edge.
enum class Target : uint8_t { kSrc, kDst, kEdge };

// How an edge forms its message. kDot contracts the last feature axis.
enum class Op : uint8_t { kAdd, kSub, kMul, kDiv, kDot };

// How a destination combines its messages. kNone keeps one row for each edge.
enum class Reducer : uint8_t { kSum, kMean, kMax, kMin, kProd, kNone };

namespace internal {

// These parse the names that Python uses, such as "src", "mul" and "sum".
Target ParseTarget(std::string_view name, std::string_view argument);
Op ParseOp(std::string_view name);
Reducer ParseReducer(std::string_view name);

}  // namespace internal
}  // namespace edgefold

#endif  // EDGEFOLD_KERNELS_OPS_H_
