// What is behind the Message of kernels/fold.h, and the Script that it makes.

#ifndef EDGEFOLD_KERNELS_LAUNCH_MESSAGE_NODE_H_
#define EDGEFOLD_KERNELS_LAUNCH_MESSAGE_NODE_H_

#include <any>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/fold.h"
#include "kernels/message/script.h"

namespace edgefold::internal {

struct MessageInput {
  Array array;
  std::any variable =
      {};  // For the eager autograd, the Variable that has `array`.
};

struct MessageNode {
  // It frees a long chain in a loop, since recursion would overflow the stack.
  ~MessageNode();

  Script::Step step;  // Without the numbers of its operands and its inputs.
  StepType type;
  mutable std::vector<std::shared_ptr<const MessageNode>> operands = {};
  std::vector<MessageInput> inputs = {};
};

// `op` is "src", "dst", "edge" or "shared".
Message ReadMessage(const char* op, MessageInput x,
                    const std::optional<TensorView>& map);

struct BoundScript {
  Script script;
  std::vector<const MessageInput*>
      inputs;       // They live as long as the Messages.
  std::string key;  // It differs if the scripts do.
};

BoundScript ScriptOf(const std::vector<edgefold::Reduction>& reductions);

}  // namespace edgefold::internal

#endif  // EDGEFOLD_KERNELS_LAUNCH_MESSAGE_NODE_H_
