include "compiler/ir/CheckOps.td"
include "compiler/ir/DispatchOps.td"
include "compiler/ir/HostOps.td"
include "compiler/ir/TileOps.td"
