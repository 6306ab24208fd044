#include "compiler/frontend/onnx/DeviceConfigurations.h"

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/onnx/ShardedAxes.h"
#include "compiler/ir/Placement.h"
#include "runtime/abi/HostAbi.h"

using namespace mlir;

namespace tercet::frontend {

std::string chooseConfiguration(const onnx::ModelProto &model, int devices) {
  for (const onnx::DeviceConfigurationProto &each : model.configuration())
    if (each.num_devices() == devices)
      return each.name();
  return model.configuration().empty() ? "" : model.configuration(0).name();
}

static FailureOr<Sharding> readSharding(Builder &builder,
                                        const onnx::ShardingSpecProto &spec,
                                        const onnx::NodeProto &proto,
                                        const Node &node, int64_t devices) {
  Sharding sharding{.name = quote(spec.tensor_name())};
  auto error = [&] {
    return builder.error() << "the sharding of " << sharding.name << " ";
  };
  for (auto [name, input] : llvm::zip(proto.input(), node.inputs))
    if (name == spec.tensor_name() && input)
      sharding.tensor = &*input;
  for (auto [name, output] : llvm::zip(proto.output(), node.outputs))
    if (name == spec.tensor_name() && !name.empty()) {
      sharding.tensor = &output;
      sharding.isOutput = true;
    }
  if (!sharding.tensor || sharding.tensor->isContainer())
    return error() << "names no input or output of the node";

  int64_t rank = sharding.tensor->getRank();
  int64_t shards = 1;
  for (const onnx::ShardedDimProto &dimension : spec.sharded_dim()) {
    int64_t axis = dimension.axis() + (dimension.axis() < 0 ? rank : 0);
    if (axis < 0 || axis >= rank ||
        llvm::is_contained(llvm::make_first_range(sharding.axes), axis))
      return error() << "has the axis " << dimension.axis()
                     << ", which is repeated or outside a rank of " << rank;
    int64_t before = shards;
    for (const onnx::SimpleShardedDimProto &part :
         dimension.simple_sharding()) {
      if (part.num_shards() < 1 ||
          part.num_shards() > abi::kMaxDevices / shards)
        return error() << "must have from 1 to " << abi::kMaxDevices
                       << " shards";
      shards *= part.num_shards();
    }
    if (shards != before)
      sharding.axes.emplace_back(axis, shards / before);
  }

  for (int64_t entry : spec.device()) {
    SmallVector<int64_t> group = {entry};
    for (const onnx::IntIntListEntryProto &named :
         spec.index_to_device_group_map())
      if (named.key() == entry)
        group.assign(named.value().begin(), named.value().end());
    uint64_t &mask = sharding.holders.emplace_back();
    for (int64_t device : group) {
      if (device < 0 || device >= devices)
        return error() << "names device " << device
                       << ", but the configuration has " << devices;
      mask |= uint64_t{1} << device;
    }
  }
  // With one shard, every entry is a replica.
  if (shards == 1 && !sharding.holders.empty())
    sharding.holders = {std::reduce(sharding.holders.begin(),
                                    sharding.holders.end(), uint64_t{0},
                                    std::bit_or())};
  if (std::ssize(sharding.holders) != shards ||
      llvm::is_contained(sharding.holders, 0U))
    return error() << "needs a device or a group for each of its " << shards
                   << " shards";
  return sharding;
}

LogicalResult placeNode(Builder &builder, const onnx::ModelProto &model,
                        StringRef configuration, const onnx::NodeProto &proto,
                        const Node &node, ArrayRef<Operation *> ops) {
  for (const onnx::NodeDeviceConfigurationProto &entry :
       proto.device_configurations()) {
    auto declared =
        std::ranges::find(model.configuration(), entry.configuration_id(),
                          &onnx::DeviceConfigurationProto::name);
    if (declared == model.configuration().end())
      return builder.error() << "the model has no device configuration "
                             << quote(entry.configuration_id());
    if (entry.configuration_id() != configuration)
      continue;
    int64_t devices = declared->num_devices();
    if (devices < 1 || devices > abi::kMaxDevices)
      return builder.error()
             << "the configuration " << quote(configuration) << " has "
             << devices << " devices; expected from 1 to " << abi::kMaxDevices;

    SmallVector<Sharding, 0> shardings;
    for (const onnx::ShardingSpecProto &spec : entry.sharding_spec()) {
      FailureOr<Sharding> sharding =
          readSharding(builder, spec, proto, node, devices);
      if (failed(sharding))
        return failure();
      shardings.push_back(std::move(*sharding));
    }
    if (!shardings.empty())
      return shardOps(builder, shardings, ops);
    if (!entry.has_pipeline_stage())
      continue;
    if (entry.pipeline_stage() < 0 || entry.pipeline_stage() >= devices)
      return builder.error()
             << "pipeline_stage is " << entry.pipeline_stage()
             << ", but the configuration has " << devices << " devices";
    pinOps(ops, entry.pipeline_stage());
  }
  return success();
}

} // namespace tercet::frontend
