/* Calls attention.mlir, once compiled, from C. Usage: attention ARTIFACT */

#include <tercet/tercet.h>

#include <stdio.h>
#include <stdlib.h>

static void check(TercetError *error) {
  if (!error)
    return;
  fprintf(stderr, "%s\n", tercetErrorGetMessage(error));
  tercetErrorDestroy(error);
  exit(1);
}

int main(int argc, char **argv) {
  TercetProgram *program;
  TercetSession *session;
  check(tercetProgramLoad(argc == 2 ? argv[1] : "attention.tct", &program));
  check(tercetSessionCreate(program, NULL, &session));

  /* The keys are alike, so the result is the mean of the values. */
  static const float q[1][64] = {{1}}, k[2][64] = {{0}}, v[2][64] = {{1}, {4}};
  const void *data[3] = {q, k, v};
  const size_t bytes[3] = {sizeof q, sizeof k, sizeof v};
  const int64_t sizes[3][2] = {{1, 64}, {2, 64}, {2, 64}};
  TercetTensor *inputs[3], *output;
  for (int i = 0; i < 3; ++i) {
    check(tercetTensorCreate(&inputs[i]));
    check(tercetTensorBorrow(inputs[i], TERCET_TYPE_F32, 2, sizes[i], data[i],
                             bytes[i]));
  }
  check(tercetTensorCreate(&output));
  check(tercetSessionCall(session, inputs, 3, &output, 1));

  float y[1][64];
  check(tercetTensorRead(output, y, sizeof y));
  printf("%g\n", y[0][0]);

  for (int i = 0; i < 3; ++i)
    tercetTensorDestroy(inputs[i]);
  tercetTensorDestroy(output);
  tercetSessionDestroy(session);
  tercetProgramDestroy(program);
  return 0;
}
