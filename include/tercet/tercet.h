/* Tercet's runtime: loads a compiled model (.tct) and calls it.
 *
 * Every type is opaque and functions and constants are only ever added, so a
 * program written or built against this header works with every later library.
 *
 * A function that can fail returns NULL on success and otherwise an error that
 * the caller destroys; what it would have created is then set to NULL. Objects
 * may be destroyed in any order, and destroying NULL does nothing. Threads may
 * share any object that none of them changes, and may call one session at once.
 */

#ifndef TERCET_TERCET_H
#define TERCET_TERCET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Raised when something is added. */
#define TERCET_API_VERSION 3

/* The TERCET_API_VERSION of the library in use. */
int32_t tercetGetApiVersion(void);

/* ---- Errors ---- */

typedef struct TercetError TercetError;

typedef int32_t TercetErrorCode;
enum {
  /* An argument, or an input's type, shape or values, is not valid. */
  TERCET_ERROR_INVALID_ARGUMENT = 1,
  /* No such file, device or input. */
  TERCET_ERROR_NOT_FOUND = 2,
  /* The file is not an artifact, or is truncated or corrupt. */
  TERCET_ERROR_CORRUPT = 3,
  /* The artifact needs a newer runtime or another device. */
  TERCET_ERROR_UNSUPPORTED = 4,
  /* Memory or threads cannot be had. */
  TERCET_ERROR_EXHAUSTED = 5,
  /* Anything else. Treat a code that you do not know like this one. */
  TERCET_ERROR_OTHER = 6,
  /* The call was stopped by tercetCancellationRequest. */
  TERCET_ERROR_CANCELLED = 7
};

TercetErrorCode tercetErrorGetCode(const TercetError *error);
/* UTF-8 with no control characters, valid until the error is destroyed. */
const char *tercetErrorGetMessage(const TercetError *error);
void tercetErrorDestroy(TercetError *error);

/* ---- Element types ---- */

typedef int32_t TercetElementType;
enum {
  TERCET_TYPE_NONE = 0,
  TERCET_TYPE_BOOL = 1, /* One byte, true when it is not zero. */
  TERCET_TYPE_I8 = 2,
  TERCET_TYPE_I16 = 3,
  TERCET_TYPE_I32 = 4,
  TERCET_TYPE_I64 = 5,
  TERCET_TYPE_U8 = 6,
  TERCET_TYPE_U16 = 7,
  TERCET_TYPE_U32 = 8,
  TERCET_TYPE_U64 = 9,
  TERCET_TYPE_F16 = 10,
  TERCET_TYPE_BF16 = 11,
  TERCET_TYPE_F32 = 12,
  TERCET_TYPE_F64 = 13,
  /* Two to a byte over the whole tensor, the low nibble first. */
  TERCET_TYPE_I4 = 14,
  TERCET_TYPE_U4 = 15,
  TERCET_TYPE_F4E2M1FN = 16,
  /* One to a byte, in its low 6 bits. */
  TERCET_TYPE_F6E2M3FN = 17,
  TERCET_TYPE_F6E3M2FN = 18,
  TERCET_TYPE_F8E4M3FN = 19,
  TERCET_TYPE_F8E5M2 = 20,
  TERCET_TYPE_F8E4M3FNUZ = 21,
  TERCET_TYPE_F8E5M2FNUZ = 22,
  TERCET_TYPE_F8E8M0FNU = 23,
  /* One to a byte, in its low 2 bits. */
  TERCET_TYPE_I2 = 24,
  TERCET_TYPE_U2 = 25
};

/* Such as "f32", or NULL for no type. */
const char *tercetElementTypeGetName(TercetElementType type);
/* The bits that one element takes in memory, or 0 for no type. */
int32_t tercetElementTypeGetBits(TercetElementType type);

/* ---- Programs ---- */

/* An artifact, checked and in memory. */
typedef struct TercetProgram TercetProgram;
/* An input or an output. It and its strings live as long as its program. */
typedef struct TercetParameter TercetParameter;

/* Reads the file, and runs no code from it. Nothing that later happens to the
 * file affects the program. */
TercetError *tercetProgramLoad(const char *path, TercetProgram **program);
/* Likewise, but weights are read when first used, and processes share them. The
 * file may be deleted or replaced by renaming, but must not be written to while
 * a program or session uses it. */
TercetError *tercetProgramMap(const char *path, TercetProgram **program);
void tercetProgramDestroy(TercetProgram *program);

size_t tercetProgramGetInputCount(const TercetProgram *program);
size_t tercetProgramGetOutputCount(const TercetProgram *program);
/* NULL if `position` is out of range. */
const TercetParameter *tercetProgramGetInput(const TercetProgram *program,
                                             size_t position);
const TercetParameter *tercetProgramGetOutput(const TercetProgram *program,
                                              size_t position);
TercetError *tercetProgramFindInput(const TercetProgram *program,
                                    const char *name, size_t *position);

#define TERCET_DYNAMIC_SIZE (-1)

/* Empty if it has none. */
const char *tercetParameterGetName(const TercetParameter *parameter);
TercetElementType
tercetParameterGetElementType(const TercetParameter *parameter);
size_t tercetParameterGetRank(const TercetParameter *parameter);
/* TERCET_DYNAMIC_SIZE if calls decide it. `dimension` is less than the rank. */
int64_t tercetParameterGetSize(const TercetParameter *parameter,
                               size_t dimension);
/* Empty if it has none. Input dimensions with the same name must be equal. */
const char *tercetParameterGetDimensionName(const TercetParameter *parameter,
                                            size_t dimension);
/* The position of the output to which this input is donated, or -1. */
int64_t tercetParameterGetDonatedTo(const TercetParameter *parameter);

/* ---- Sessions ---- */

/* A program bound to devices, with the threads and memory to run it. */
typedef struct TercetSession TercetSession;
typedef struct TercetSessionOptions TercetSessionOptions;

TercetError *tercetSessionOptionsCreate(TercetSessionOptions **options);
void tercetSessionOptionsDestroy(TercetSessionOptions *options);
/* A list "NAME[:ORDINAL],..." for the program's logical devices 0, 1, ...
 * A list of one stands for them all. The default is "cpu". */
TercetError *tercetSessionOptionsSetDevices(TercetSessionOptions *options,
                                            const char *devices);
/* Counts the caller. The default, 0, is one for each CPU that the affinity of
 * the thread that creates the session allows, within the process's CPU quota.
 */
TercetError *tercetSessionOptionsSetThreads(TercetSessionOptions *options,
                                            int32_t threads);

/* Loads the artifact's native code, which is as trusted as a shared library.
 * `options` may be NULL. */
TercetError *tercetSessionCreate(const TercetProgram *program,
                                 const TercetSessionOptions *options,
                                 TercetSession **session);
void tercetSessionDestroy(TercetSession *session);

/* ---- Tensors ---- */

/* Holds one dense row-major value at a time, and none at first. */
typedef struct TercetTensor TercetTensor;

TercetError *tercetTensorCreate(TercetTensor **tensor);
void tercetTensorDestroy(TercetTensor *tensor);

/* Makes the tensor refer to `data`, which has any alignment and exactly the
 * `bytes` that the shape takes. Calls write to it only if it is donated; it
 * must then outlive the output's value too. */
TercetError *tercetTensorBorrow(TercetTensor *tensor, TercetElementType type,
                                size_t rank, const int64_t *sizes,
                                const void *data, size_t bytes);
/* Replaces the value with a copy on the device where the session wants the
 * input at `position`. The tensor then borrows nothing. */
TercetError *tercetTensorMoveToDevice(TercetTensor *tensor,
                                      const TercetSession *session,
                                      size_t position);

/* TERCET_TYPE_NONE if the tensor holds no value. */
TercetElementType tercetTensorGetElementType(const TercetTensor *tensor);
size_t tercetTensorGetRank(const TercetTensor *tensor);
size_t tercetTensorGetByteSize(const TercetTensor *tensor);
/* These two are valid until the value is replaced. The data is NULL if it is on
 * a device whose memory the host cannot read, or in shards. */
const int64_t *tercetTensorGetSizes(const TercetTensor *tensor);
const void *tercetTensorGetHostData(const TercetTensor *tensor);
/* Copies the value, from any device, into `data`, which has room for `bytes`.
 */
TercetError *tercetTensorRead(const TercetTensor *tensor, void *data,
                              size_t bytes);

/* ---- Calls ---- */

/* Runs the program on `inputs` and puts its results into `outputs`, both in the
 * program's order. A tensor may be both an input and an output.
 *
 * Inputs stay as they are, except those that were donated when compiling: these
 * hold no value after a success. After a failure they still have theirs, with
 * any updates that were made in place, and other outputs may have lost theirs.
 */
TercetError *tercetSessionCall(TercetSession *session,
                               TercetTensor *const *inputs, size_t inputCount,
                               TercetTensor *const *outputs,
                               size_t outputCount);

/* Stops calls. A request lasts, so later calls need a new cancellation. */
typedef struct TercetCancellation TercetCancellation;

TercetError *tercetCancellationCreate(TercetCancellation **cancellation);
/* No call may still be using it. */
void tercetCancellationDestroy(TercetCancellation *cancellation);
/* Returns at once. Any thread may call it, and so may a signal handler. */
void tercetCancellationRequest(TercetCancellation *cancellation);

/* tercetSessionCall, which fails with TERCET_ERROR_CANCELLED soon after a
 * request, unless it ends first. The session stays usable, and its other calls
 * go on. `cancellation` may be NULL. */
TercetError *tercetSessionCallCancellable(TercetSession *session,
                                          TercetTensor *const *inputs,
                                          size_t inputCount,
                                          TercetTensor *const *outputs,
                                          size_t outputCount,
                                          TercetCancellation *cancellation);

#ifdef __cplusplus
}
#endif

#endif /* TERCET_TERCET_H */
