#include "cli/CommandLine.h"

int main(int argc, char **argv) {
  return tercet::cli::runProgram(argc, argv, nullptr);
}
