#include "kernels/launch/message_node.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <ranges>
#include <string_view>
#include <utility>

#include "kernels/errors.h"

namespace edgefold::internal {
namespace {

class ScriptWriter {
 public:
  void Add(const edgefold::Reduction& reduction) {
    const MessageNode* root = reduction.message.node().get();
    if (root->type.form == Form::kShared || root->type.form == Form::kNumber)
      Fail<TypeError>(
          "a message must read Src, Dst or Edge, but this one is the same on "
          "every edge");
    for (std::vector<const MessageNode*> waiting = {root}; !waiting.empty();) {
      const MessageNode* node = waiting.back();
      const size_t before = waiting.size();
      for (const auto& operand : std::views::reverse(node->operands)) {
        if (!steps_.contains(operand.get())) waiting.push_back(operand.get());
      }
      if (waiting.size() > before) continue;
      waiting.pop_back();
      if (steps_.try_emplace(node, bound_.script.steps.size()).second)
        AddStep(*node);
    }
    bound_.script.results.emplace_back(reduction.reducer.name(),
                                       steps_.at(root));
    bound_.key += Concat(reduction.reducer.name(), " ", steps_.at(root), ";");
  }

  BoundScript Finish() { return std::move(bound_); }

 private:
  void AddStep(const MessageNode& node) {
    Script::Step step = node.step;
    for (const auto& operand : node.operands)
      step.operands.push_back(steps_.at(operand.get()));
    for (size_t i = 0; i < node.inputs.size(); ++i)
      step.integers.push_back(InputOf(node, i));
    bound_.key += Concat(
        step.op, ShapeString(Shape(step.operands.begin(), step.operands.end())),
        ShapeString(step.integers), RealString(step.number), ";");
    bound_.script.steps.push_back(std::move(step));
  }

  // Two reads of one array in one way are one input. Variables are never
  // merged, as two of them may hold the same array.
  int64_t InputOf(const MessageNode& node, size_t i) {
    const MessageInput& input = node.inputs[i];
    const Array& array = input.array;
    const std::string& op = node.step.op;
    const bool has_rows = op != "shared" && op != "dropout";
    std::string name = op == "dropout"  ? "seed"
                       : op == "shared" ? "a shared array"
                                        : op + "'s x";
    if (i > 0) name = op + "'s map";
    const std::string layout =
        Concat(name, node.inputs.size(), array.dtype().name(),
               ShapeString(array.shape()), ShapeString(array.strides()));
    const void* identity = input.variable.has_value()
                               ? static_cast<const void*>(&input)
                               : array.data();
    const auto [found, is_new] =
        inputs_.try_emplace({identity, layout}, bound_.inputs.size());
    if (is_new) {
      const Shape features(array.shape().begin() + (has_rows ? 1 : 0),
                           array.shape().end());
      bound_.script.inputs.push_back(
          {name, Axis::kNone, features, array.dtype()});
      bound_.key += Signature(bound_.script.inputs.back());
      bound_.inputs.push_back(&input);
    }
    return found->second;
  }

  BoundScript bound_;
  std::map<const MessageNode*, int> steps_;
  std::map<std::pair<const void*, std::string>, int64_t> inputs_;
};

}  // namespace

MessageNode::~MessageNode() {
  while (!operands.empty()) {
    const std::shared_ptr<const MessageNode> last = std::move(operands.back());
    operands.pop_back();
    if (last.use_count() > 1) continue;
    std::ranges::move(std::exchange(last->operands, {}),
                      std::back_inserter(operands));
  }
}

Message ReadMessage(const char* op, MessageInput x,
                    const std::optional<TensorView>& map) {
  const bool is_shared = std::string_view(op) == "shared";
  const Shape& shape = x.array.shape();
  CheckFeatureType(x.array.dtype(), "x");
  if (shape.empty() && !is_shared)
    Fail("x must have an axis for its rows, but has shape ()");
  const auto node = std::make_shared<MessageNode>();
  node->step.op = op;
  node->type = {is_shared ? Form::kShared : Form::kMessage,
                Shape(shape.begin() + (is_shared ? 0 : 1), shape.end())};
  node->inputs.push_back(std::move(x));
  if (map) {
    CountIds(*map, "map");
    node->inputs.push_back({Array(*map, nullptr)});
  }
  return Message(node);
}

BoundScript ScriptOf(const std::vector<edgefold::Reduction>& reductions) {
  if (reductions.empty()) Fail("a fold needs at least one message");
  ScriptWriter writer;
  for (const edgefold::Reduction& reduction : reductions) writer.Add(reduction);
  return writer.Finish();
}

}  // namespace edgefold::internal
