#include "kernels/ops.h"

#include <initializer_list>
#include <string>
#include <utility>

#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

template <class Enum>
Enum Parse(std::string_view name, std::string_view argument,
           std::initializer_list<std::pair<std::string_view, Enum>> choices) {
  std::string listed;
  for (const auto& [choice, value] : choices) {
    if (choice == name) return value;
    listed += Concat("'", choice, "', ");
  }
  Fail(argument, " must be one of ", listed, "but is '", name, "'");
}

}  // namespace

Target ParseTarget(std::string_view name, std::string_view argument) {
  return Parse<Target>(name, argument,
                       {{"src", Target::kSrc},
                        {"dst", Target::kDst},
                        {"edge", Target::kEdge},
                        {"u", Target::kSrc},
                        {"v", Target::kDst},
                        {"e", Target::kEdge}});
}

Op ParseOp(std::string_view name) {
  return Parse<Op>(name, "op",
                   {{"add", Op::kAdd},
                    {"sub", Op::kSub},
                    {"mul", Op::kMul},
                    {"div", Op::kDiv},
                    {"dot", Op::kDot}});
}

Reducer ParseReducer(std::string_view name) {
  return Parse<Reducer>(name, "reducer",
                        {{"sum", Reducer::kSum},
                         {"mean", Reducer::kMean},
                         {"max", Reducer::kMax},
                         {"min", Reducer::kMin},
                         {"prod", Reducer::kProd},
                         {"none", Reducer::kNone}});
}

}  // namespace edgefold::internal
