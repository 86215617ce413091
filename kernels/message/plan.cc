#include "kernels/message/plan.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "kernels/errors.h"
#include "kernels/message/emit_pass.h"
#include "kernels/message/match_chain.h"

namespace edgefold::internal {
namespace {

// The order in which a pass must visit its items: by the rows of a domain,
// which for a table are found through the node `map`.
struct Walk {
  Domain rows;
  int map = -1;

  friend bool operator==(const Walk&, const Walk&) = default;
};

// One array to be written.
struct Job {
  Store store;
  Domain items;
  std::optional<Walk> walk = std::nullopt;  // With none, any order will do.
  std::optional<MatchedChain> chain = std::nullopt;
  bool multiplies_others = false;
  std::vector<int> reads = {};  // Arrays, in order if it is not part of a pass.
  std::vector<int> nodes = {};  // Those that it computes or loads.

  bool is_in_pass() const { return !chain && !multiplies_others; }
};

// Jobs that run as one step.
using Group = std::vector<const Job*>;

std::vector<Store> StoresOf(const Group& group) {
  std::vector<Store> stores;
  stores.reserve(group.size());
  for (const Job* job : group) stores.push_back(job->store);
  return stores;
}

class Planner {
 public:
  Planner(const Expression& expression, bool matches_chains)
      : expression_(expression),
        nodes_(expression.nodes),
        matches_chains_(matches_chains),
        inputs_(nodes_.size(), -1) {
    plan_.arrays = expression.inputs;
    plan_.arrays.insert(plan_.arrays.end(), expression.outputs.begin(),
                        expression.outputs.end());
    plan_.num_inputs = expression.inputs.size();
    plan_.num_outputs = expression.outputs.size();
    plan_.wide_type = expression.wide_type();
    for (size_t n = 0; n < nodes_.size(); ++n) {
      if (nodes_[n].kind == Kind::kInput)
        inputs_[n] = static_cast<int>(nodes_[n].axis);
    }
    homes_ = inputs_;
    AddOutputs();
    // Looking at a job may add more.
    for (size_t j = 0; j < jobs_.size(); ++j) FindReads(j);
  }

  // Whether the tuned loops can do all the work on the edges, with no walk that
  // two of them would each make.
  bool IsAllChains() const {
    std::vector<Walk> walks;
    for (const Job& job : jobs_) {
      if (job.items != kEdges || IsDegrees(nodes_, job.store.node)) continue;
      if (job.is_in_pass() ||
          (job.walk && std::ranges::count(walks, *job.walk) > 0))
        return false;
      if (job.walk) walks.push_back(*job.walk);
    }
    return true;
  }

  Plan Finish() {
    const std::vector<Group> groups = Schedule();
    std::vector<int> stored = inputs_;
    for (size_t g = 0; g < groups.size(); ++g) {
      const Job& first = *groups[g][0];
      std::vector<Store> stores = StoresOf(groups[g]);
      if (first.chain) {
        plan_.steps.push_back({ChainStepOf(first, *first.chain)});
      } else if (first.multiplies_others) {
        plan_.steps.push_back(
            {OtherProductsStep{first.reads, first.store.array}});
      } else {
        KeepForLater(first.items, std::span(groups).subspan(g + 1), stored,
                     stores);
        plan_.steps.push_back(
            {EmitPass(expression_, first.items, stores, stored, plan_.arrays)});
      }
      for (const Store& store : stores) {
        if (homes_[store.node] == store.array) stored[store.node] = store.array;
        if (store.winners >= 0)
          stored[winners_of_.at(store.node)] = store.winners;
      }
    }
    FindMaps();
    FindLifetimes();
    return std::move(plan_);
  }

 private:
  int NewArray(Domain domain, const Shape& shape, bool holds_winners = false) {
    plan_.arrays.push_back(
        {Concat("t",
                plan_.arrays.size() - plan_.num_inputs - plan_.num_outputs),
         domain.axis, shape, holds_winners ? kInt32 : plan_.wide_type,
         holds_winners ? ArrayKind::kWinners : ArrayKind::kFeatures,
         domain.table});
    return static_cast<int>(plan_.arrays.size()) - 1;
  }

  // An output holds its node's value for later steps too, unless it is rounded
  // and they would need it exact.
  void AddOutputs() {
    std::vector<int> readers(nodes_.size());
    for (const Node& node : nodes_) {
      if (node.kind == Kind::kWinners || node.kind == Kind::kReshape) continue;
      for (const int operand : node.operands)
        ++readers[BaseOf(nodes_, operand)];
    }
    for (const int node : expression_.output_nodes)
      ++readers[BaseOf(nodes_, node)];
    std::vector<int> winners;
    for (size_t o = 0; o < plan_.num_outputs; ++o) {
      const ArraySpec& spec = expression_.outputs[o];
      const int array = static_cast<int>(plan_.num_inputs + o);
      const int n = BaseOf(nodes_, expression_.output_nodes[o]);
      if (nodes_[n].size() == 0) continue;
      const bool is_exact = spec.dtype == plan_.wide_type;
      if (spec.kind == ArrayKind::kWinners) {
        homes_[n] = array;
        winners.push_back(n);
      } else if (homes_[n] < 0 && nodes_[n].domain == DomainOf(spec) &&
                 nodes_[n].kind != Kind::kConstant &&
                 nodes_[n].kind != Kind::kOtherProducts &&
                 (is_exact || readers[n] == 1)) {
        AddJob(n, array);
      } else {
        AddCopy(expression_.output_nodes[o], array);
      }
    }
    for (const int n : winners) RecordWinners(n);
  }

  // Makes `array` the home of node `n`.
  void AddJob(int n, int array) {
    const Node& node = nodes_[n];
    homes_[n] = array;
    Job job{.store = {n, array, node.kind == Kind::kReduce},
            .items = node.kind == Kind::kReduce ? node.from : node.domain,
            .multiplies_others = node.kind == Kind::kOtherProducts};
    if (job.store.reduces && node.domain != kShared)
      job.walk = {node.domain,
                  node.operands.size() > 1 ? node.operands[1] : -1};
    if (matches_chains_ && !job.multiplies_others)
      job.chain = MatchChain(expression_, n);
    job_of_[n] = jobs_.size();
    jobs_.push_back(std::move(job));
  }

  // Writes the node's value to each row of `array`, which is not its home.
  void AddCopy(int n, int array) {
    Job job{.store = {n, array}, .items = DomainOf(plan_.arrays[array])};
    if (matches_chains_ && job.items == kEdges)
      job.chain = MatchChain(expression_, n);
    jobs_.push_back(std::move(job));
  }

  void RecordWinners(int n) {
    const int reduce = nodes_[n].operands[0];
    HomeOf(reduce);
    jobs_[job_of_.at(reduce)].store.winners = homes_[n];
    winners_of_[reduce] = n;
  }

  int HomeOf(int n) {
    const Node& node = nodes_[n];
    if (homes_[n] >= 0) return homes_[n];
    if (node.kind == Kind::kWinners) {
      homes_[n] = NewArray(node.domain, node.shape, /*holds_winners=*/true);
      RecordWinners(n);
    } else {
      AddJob(n, NewArray(node.domain, node.shape));
    }
    return homes_[n];
  }

  // `jobs_` grows meanwhile, so this holds no reference into it.
  void FindReads(size_t j) {
    Job job = jobs_[j];
    if (job.chain) {
      for (const int source : job.chain->sources)
        job.reads.push_back(HomeOf(source));
    } else if (job.multiplies_others) {
      for (const int operand : nodes_[job.store.node].operands) {
        job.reads.push_back(NewArray(kEdges, nodes_[operand].shape));
        AddCopy(operand, job.reads.back());
      }
    } else {
      const std::vector<bool> needed =
          NodesOfPass(nodes_, job.items, {job.store}, inputs_);
      for (int n = 0; n < std::ssize(nodes_); ++n) {
        const Node& node = nodes_[n];
        if (!needed[n] || node.size() == 0 || node.kind == Kind::kConstant)
          continue;
        job.nodes.push_back(n);
        if (IsComputedPerItem(node, job.items)) continue;
        std::vector<int> sources = SourcesOf(nodes_, n);
        if (sources.empty()) sources = {n};
        for (const int source : sources) job.reads.push_back(HomeOf(source));
      }
    }
    jobs_[j].reads = std::move(job.reads);
    jobs_[j].nodes = std::move(job.nodes);
  }

  std::vector<Group> Schedule() const {
    std::vector<bool> is_written(plan_.arrays.size());
    std::fill_n(is_written.begin(), plan_.num_inputs, true);
    Group pending;
    for (const Job& job : jobs_) pending.push_back(&job);
    std::vector<Group> groups;
    while (!pending.empty()) {
      Group ready = pending;
      std::erase_if(ready, [&](const Job* job) {
        return !std::ranges::all_of(
            job->reads, [&](int array) { return bool{is_written[array]}; });
      });
      const Group& group = groups.emplace_back(NextGroup(ready, pending));
      for (const Job* job : group) {
        is_written[job->store.array] = true;
        if (job->store.winners >= 0) is_written[job->store.winners] = true;
        std::erase(pending, job);
      }
    }
    return groups;
  }

  // A pass over the edges waits for everything else that can run, since more
  // jobs may then be ready to share it. Destinations go first, as a gradient
  // toward the sources often needs a sum toward them.
  Group NextGroup(const Group& ready, const Group& pending) const {
    const Job& leader =
        **std::ranges::min_element(ready, {}, [](const Job* job) {
          if (job->items != kEdges || !job->is_in_pass())
            return job->items == kShared ? 0 : 1;
          return !job->walk ? 4 : job->walk->rows == kDestinations ? 2 : 3;
        });
    if (!leader.is_in_pass()) return {&leader};
    Group group;
    Group unordered;
    for (const Job* job : ready) {
      if (!job->is_in_pass() || job->items != leader.items) continue;
      if (job->walk == leader.walk) {
        group.push_back(job);
      } else if (!job->walk) {
        unordered.push_back(job);
      }
    }
    Group later = pending;
    std::erase_if(later, [&](const Job* job) {
      return !job->walk || std::ranges::count(group, job) > 0;
    });
    // A job that any walk suits joins the one that computes most of its nodes.
    std::erase_if(unordered, [&](const Job* job) {
      return SharedWork(*job, group) < SharedWork(*job, later);
    });
    group.insert(group.end(), unordered.begin(), unordered.end());
    return group;
  }

  int64_t SharedWork(const Job& job, const Group& others) const {
    int64_t work = 0;
    for (const int n : job.nodes) {
      const auto has_it = [&](const Job* other) {
        return other->items == job.items &&
               std::ranges::binary_search(other->nodes, n);
      };
      if (std::ranges::any_of(others, has_it)) work += nodes_[n].size();
    }
    return work;
  }

  // Adds to `stores` the values that this pass computes, and that later ones
  // would rather read than compute again.
  void KeepForLater(Domain items, std::span<const Group> later,
                    const std::vector<int>& stored,
                    std::vector<Store>& stores) {
    std::vector<Store> wanted;
    for (const Group& group : later) {
      if (group[0]->items != items || !group[0]->is_in_pass()) continue;
      for (const Job* job : group) wanted.push_back(job->store);
    }
    if (wanted.empty()) return;
    const std::vector<bool> here = NodesOfPass(nodes_, items, stores, stored);
    const auto read_later = [&](const std::vector<bool>& may_keep) {
      std::vector<int> kept;
      std::vector<int> assumed = stored;
      for (const Store& store : stores) {
        if (homes_[store.node] == store.array)
          assumed[store.node] = store.array;
      }
      for (int n = 0; n < std::ssize(nodes_); ++n) {
        const Node& node = nodes_[n];
        const bool is_dense = node.kind == Kind::kMatmul && items != kEdges &&
                              node.domain == items;
        if (!here[n] || homes_[n] >= 0 || node.size() == 0 ||
            !(is_dense || may_keep[n]))
          continue;
        kept.push_back(n);
        assumed[n] = 0;
      }
      const std::vector<bool> there =
          NodesOfPass(nodes_, items, wanted, assumed);
      std::erase_if(kept, [&](int n) { return !there[n]; });
      return kept;
    };
    const auto [with_followers, only_sums] = WaysToKeep(nodes_);
    const auto scalars_of = [&](const std::vector<int>& kept) {
      return ScalarsOnEdges(nodes_, kept);
    };
    for (const int n :
         std::ranges::min({read_later(with_followers), read_later(only_sums)},
                          {}, scalars_of)) {
      if (kept_scalars_ + scalars_of({n}) > kMostKeptScalars) continue;
      kept_scalars_ += scalars_of({n});
      homes_[n] = NewArray(items, nodes_[n].shape);
      stores.push_back({n, homes_[n]});
    }
  }

  ChainStep ChainStepOf(const Job& job, const MatchedChain& matched) const {
    ChainStep step{matched.chain, job.reads, {job.store.array}};
    Chain& chain = step.chain;
    for (size_t i = 0; i < step.inputs.size(); ++i)
      chain.inputs[i].dtype = plan_.arrays[step.inputs[i]].dtype;
    chain.outputs[0].dtype = plan_.arrays[job.store.array].dtype;
    if (job.store.winners >= 0) {
      chain.winners = Winners::kRecord;
      chain.outputs.push_back({"winners", Axis::kDst, chain.out().features,
                               kInt32, ArrayKind::kWinners});
      step.outputs.push_back(job.store.winners);
    }
    return step;
  }

  void FindMaps() {
    std::set<std::pair<int, int>> uses;
    for (const Node& node : nodes_) {
      const bool gathers = node.kind == Kind::kGather;
      if ((!gathers && node.kind != Kind::kReduce) || node.operands.size() < 2)
        continue;
      const int table =
          (gathers ? nodes_[node.operands[0]] : node).domain.table;
      uses.emplace(inputs_[node.operands[1]],
                   FirstInTable(expression_.inputs, table));
    }
    for (const auto& [map, table] : uses) plan_.maps.push_back({map, table});
  }

  void FindLifetimes() {
    std::map<int, Plan::Step*> last_user;
    for (Plan::Step& step : plan_.steps) {
      for (const int array : ArraysOf(step)) {
        if (std::cmp_less(array, plan_.num_inputs + plan_.num_outputs))
          continue;
        if (last_user.insert_or_assign(array, &step).second)
          step.creates.push_back(array);
      }
    }
    for (const auto& [array, step] : last_user) step->releases.push_back(array);
  }

  const Expression& expression_;
  const std::vector<Node>& nodes_;
  bool matches_chains_;
  // For each node, the array that holds it, or -1: at the start, and in the
  // end.
  std::vector<int> inputs_;
  std::vector<int> homes_;
  std::vector<Job> jobs_;
  std::map<int, size_t> job_of_;  // By the node whose home it writes.
  std::map<int, int> winners_of_;
  int64_t kept_scalars_ = 0;
  Plan plan_{};
};

}  // namespace

Plan MakePlan(const Expression& expression) {
  Planner planner(expression, /*matches_chains=*/true);
  if (expression.is_literal || planner.IsAllChains()) return planner.Finish();
  return Planner(expression, /*matches_chains=*/false).Finish();
}

std::vector<int> ArraysOf(const Plan::Step& step) {
  std::vector<int> arrays;
  if (const auto* chain = std::get_if<ChainStep>(&step.work)) {
    arrays = chain->inputs;
    arrays.insert(arrays.end(), chain->outputs.begin(), chain->outputs.end());
  } else if (const auto* others = std::get_if<OtherProductsStep>(&step.work)) {
    arrays = others->inputs;
    arrays.push_back(others->output);
  } else {
    const Pass& pass = std::get<Pass>(step.work);
    arrays = ArraysReadBy(pass);
    const std::vector<int> written = ArraysWrittenBy(pass);
    arrays.insert(arrays.end(), written.begin(), written.end());
  }
  return arrays;
}

}  // namespace edgefold::internal
