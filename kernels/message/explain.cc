#include <span>
#include <string>
#include <variant>

#include "kernels/errors.h"
#include "kernels/message/plan.h"
#include "kernels/topology/topology.h"

namespace edgefold::internal {
namespace {

using Code = Instruction::Code;

std::string RowsOf(Domain domain) {
  if (domain.table >= 0) return "rows of a table";
  return domain == kShared ? "shared arrays"
                           : std::string(PluralName(domain.axis));
}

std::string Joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts)
    text += (text.empty() ? "" : ", ") + part;
  return text;
}

std::string NamesOf(const Plan& plan, const std::vector<int>& arrays) {
  std::vector<std::string> names;
  names.reserve(arrays.size());
  for (const int array : arrays) {
    const ArraySpec& spec = plan.arrays[array];
    names.push_back(spec.name + " " + ShapeString(spec.features));
  }
  return names.empty() ? "nothing" : Joined(names);
}

std::string WorkOf(const Instruction& instruction) {
  const std::string reducer = NameOf(instruction.reducer);
  std::string product =
      Concat("product with a matrix of ", instruction.extents[2], " x ",
             instruction.columns);
  switch (instruction.code) {
    case Code::kMap:
      return std::string(NameOf(instruction.function));
    case Code::kReduceFeatures:
      return instruction.in.size() > 1 ? "dot" : reducer + " of features";
    case Code::kMatmul:
      return product;
    case Code::kProductSum:
      return reducer + " and then a " + product;
    case Code::kOuter:
      return "outer product";
    case Code::kOuterSum:
      return "sum of outer products";
    case Code::kWon:
      return "winners";
    case Code::kDropout:
      return "dropout";
    case Code::kReduce:
      return reducer + (instruction.in.size() > 1 ? " of products" : "");
    case Code::kCount:
      return "degrees";
    case Code::kCopy:
      break;
  }
  return {};
}

std::string WorkOf(const Chain& chain) {
  constexpr const char* kOps[] = {"Add", "Sub", "Mul", "Div"};
  std::vector<std::string> work;
  for (const Op op : std::span(chain.ops).subspan(1))
    work.emplace_back(kOps[static_cast<int>(op)]);
  if (chain.out().axis != Axis::kEdge)
    work.emplace_back(NameOf(chain.average ? Reducer::kMean : chain.reducer));
  return work.empty() ? "a copy" : Joined(work);
}

std::string Describe(const Plan& plan, const Pass& pass) {
  std::vector<std::string> work;
  for (const Instruction& instruction : pass.instructions) {
    if (instruction.code != Code::kCopy) work.push_back(WorkOf(instruction));
  }
  return Concat("A pass over the ", RowsOf(pass.items),
                pass.rows == kShared ? "" : ", by " + RowsOf(pass.rows),
                "\n   reads: ", NamesOf(plan, ArraysReadBy(pass)),
                "\n   does: ", work.empty() ? "a copy" : Joined(work),
                "\n   writes: ", NamesOf(plan, ArraysWrittenBy(pass)));
}

std::string Describe(const Plan& plan, const ChainStep& step) {
  const Axis axis = step.chain.out().axis;
  return Concat("A pass over the edges",
                axis == Axis::kEdge ? "" : ", by " + RowsOf(Domain{axis}),
                ", on a tuned loop\n   reads: ", NamesOf(plan, step.inputs),
                "\n   does: ", WorkOf(step.chain),
                "\n   writes: ", NamesOf(plan, step.outputs));
}

std::string Describe(const Plan& plan, const OtherProductsStep& step) {
  return Concat("The products of each edge's other messages\n   reads: ",
                NamesOf(plan, step.inputs),
                "\n   writes: ", NamesOf(plan, {step.output}));
}

}  // namespace

std::string Explain(const Plan& plan) {
  std::string text;
  std::vector<int> kept;
  for (size_t s = 0; s < plan.steps.size(); ++s) {
    const auto describe = [&](const auto& work) {
      return Describe(plan, work);
    };
    text += Concat(s + 1, ". ", std::visit(describe, plan.steps[s].work), "\n");
    for (const int array : plan.steps[s].creates) {
      if (plan.arrays[array].axis == Axis::kEdge) kept.push_back(array);
    }
  }
  return text + "Kept for each edge: " + NamesOf(plan, kept);
}

}  // namespace edgefold::internal
