#include "capi/Handles.h"

using namespace tercet;
using namespace tercet::capi;

static const TercetParameter *
wrapParameter(std::span<const Signature::Parameter> parameters,
              size_t position) {
  return position < parameters.size()
             ? reinterpret_cast<const TercetParameter *>(&parameters[position])
             : nullptr;
}

static const Signature::Parameter &unwrap(const TercetParameter *parameter) {
  return *reinterpret_cast<const Signature::Parameter *>(parameter);
}

static TercetError *load(const char *path, artifact::Loading loading,
                         TercetProgram **program) {
  return create(program, {path}, [&]() -> absl::StatusOr<TercetProgram *> {
    ABSL_ASSIGN_OR_RETURN(auto loaded, Program::load(path, loading));
    return new TercetProgram{std::move(loaded)};
  });
}

TercetError *tercetProgramLoad(const char *path, TercetProgram **program) {
  return load(path, artifact::Loading::Copy, program);
}

TercetError *tercetProgramMap(const char *path, TercetProgram **program) {
  return load(path, artifact::Loading::Map, program);
}

void tercetProgramDestroy(TercetProgram *program) { delete program; }

size_t tercetProgramGetInputCount(const TercetProgram *program) {
  return program->program->signature.getInputs().size();
}

size_t tercetProgramGetOutputCount(const TercetProgram *program) {
  return program->program->signature.getOutputs().size();
}

const TercetParameter *tercetProgramGetInput(const TercetProgram *program,
                                             size_t position) {
  return wrapParameter(program->program->signature.getInputs(), position);
}

const TercetParameter *tercetProgramGetOutput(const TercetProgram *program,
                                              size_t position) {
  return wrapParameter(program->program->signature.getOutputs(), position);
}

TercetError *tercetProgramFindInput(const TercetProgram *program,
                                    const char *name, size_t *position) {
  return guard({program, name, position}, [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(*position,
                          program->program->signature.findInput(name));
    return absl::OkStatus();
  });
}

const char *tercetParameterGetName(const TercetParameter *parameter) {
  return unwrap(parameter).name.c_str();
}

TercetElementType
tercetParameterGetElementType(const TercetParameter *parameter) {
  return wrap(*unwrap(parameter).type);
}

size_t tercetParameterGetRank(const TercetParameter *parameter) {
  return unwrap(parameter).shape.size();
}

int64_t tercetParameterGetSize(const TercetParameter *parameter,
                               size_t dimension) {
  return unwrap(parameter).shape[dimension].size.value_or(TERCET_DYNAMIC_SIZE);
}

const char *tercetParameterGetDimensionName(const TercetParameter *parameter,
                                            size_t dimension) {
  return unwrap(parameter).shape[dimension].name.c_str();
}

int64_t tercetParameterGetDonatedTo(const TercetParameter *parameter) {
  return unwrap(parameter).donatedTo.value_or(-1);
}
