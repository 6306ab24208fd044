// Each family of instructions has a file. It gives no action for an instruction
// that is not its own, and then has taken nothing from the decoder.

#ifndef TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_FAMILIES_H
#define TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_FAMILIES_H

#include "backends/hopper/sim/instructions/Decoder.h"

namespace tercet::sim {

Action decodeAsyncCopy(Decoder &d);
Action decodeBarrier(Decoder &d);
Action decodeBits(Decoder &d);
Action decodeBulkCopy(Decoder &d);
Action decodeComparison(Decoder &d);
Action decodeControl(Decoder &d);
Action decodeConversion(Decoder &d);
Action decodeExchange(Decoder &d);
Action decodeFloatArithmetic(Decoder &d);
Action decodeIntegerArithmetic(Decoder &d);
Action decodeMatrixAccess(Decoder &d);
Action decodeMbarrier(Decoder &d);
Action decodeMemoryAccess(Decoder &d);
Action decodeMma(Decoder &d);
Action decodeMove(Decoder &d);
Action decodeWgmma(Decoder &d);

SpecialRegister decodeSpecialRegister(std::string_view name);

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_FAMILIES_H
