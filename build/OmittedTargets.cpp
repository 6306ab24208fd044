// lld registers every target that LLVM was built with, and would so link them
// all. Tercet generates code for X86 and NVPTX alone, so here the others
// register nothing.

#define OMIT_TARGET(Name)                                                      \
  extern "C" void LLVMInitialize##Name##TargetInfo() {}                        \
  extern "C" void LLVMInitialize##Name##Target() {}                            \
  extern "C" void LLVMInitialize##Name##TargetMC() {}                          \
  extern "C" void LLVMInitialize##Name##AsmPrinter() {}                        \
  extern "C" void LLVMInitialize##Name##AsmParser() {}

OMIT_TARGET(AArch64)
OMIT_TARGET(AMDGPU)
OMIT_TARGET(ARM)
OMIT_TARGET(AVR)
OMIT_TARGET(BPF)
OMIT_TARGET(Hexagon)
OMIT_TARGET(Lanai)
OMIT_TARGET(LoongArch)
OMIT_TARGET(Mips)
OMIT_TARGET(MSP430)
OMIT_TARGET(PowerPC)
OMIT_TARGET(RISCV)
OMIT_TARGET(Sparc)
OMIT_TARGET(SPIRV)
OMIT_TARGET(SystemZ)
OMIT_TARGET(VE)
OMIT_TARGET(WebAssembly)
OMIT_TARGET(XCore)
