// A call to a kernel, described with plain vectors.

#ifndef EDGEFOLD_TESTS_CPP_PROBLEM_H_
#define EDGEFOLD_TESTS_CPP_PROBLEM_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "kernels/reduce.h"
#include "tests/cpp/dense.h"

namespace edgefold::test {

struct EdgeList {
  Ids src;
  Ids dst;
  int64_t num_src;
  int64_t num_dst;

  int64_t Count(Target target) const;
  int64_t Id(Target target, int64_t edge) const;
  Graph Build(const Context& context = {}) const;
};

// Shuffled edges from random sources, with the given in-degrees.
EdgeList RandomEdges(Random& random, int64_t num_src, const Ids& degrees);

// An entry of the op table. One with no op is a copy, and has one target.
struct Kernel {
  Reducer reducer;
  std::optional<Op> op;
  std::vector<Target> targets;

  // As in "u_mul_e_sum".
  std::string Name() const;
};
std::ostream& operator<<(std::ostream& stream, const Kernel& kernel);

// Every reducer with every op and pair of targets, and with every copy.
std::vector<Kernel> AllKernels();

struct Problem {
  Kernel kernel;
  EdgeList edges;
  std::vector<Dense> inputs;
  // An empty map stands for none.
  std::vector<Ids> maps = {{}, {}};
  Ids out_map = {};
  int64_t out_size = 0;

  // What the rows of the output belong to, before `out_map`.
  Target OutTarget() const;
  std::optional<TensorView> Map(size_t input) const;
  OutputRows Rows() const;
  std::vector<Array> Arrays(DType dtype) const;
  std::string Name() const;

  // `graph` is `edges`, built.
  Array Run(const Graph& graph, const std::vector<Array>& arrays,
            const Context& context = {}) const;
  void RunInto(const TensorView& out, const Graph& graph,
               const std::vector<Array>& arrays) const;
};

// The feature axes of the two operands. A copy has only the first.
struct Features {
  Shape lhs;
  Shape rhs;

  // Whether the kernel takes them: a dot needs equal last axes.
  bool Suit(const Kernel& kernel) const;
};

// Bits that say which arrays have a map.
inline constexpr int kMapLhs = 1;
inline constexpr int kMapRhs = 2;
inline constexpr int kMapOut = 4;
inline constexpr int kMapAll = kMapLhs | kMapRhs | kMapOut;

// With inputs from RandomCoarse. Maps share rows and leave some unused.
Problem RandomProblem(Random& random, const Kernel& kernel,
                      const EdgeList& edges, const Features& features,
                      int mapped = 0);

}  // namespace edgefold::test

#endif  // EDGEFOLD_TESTS_CPP_PROBLEM_H_
