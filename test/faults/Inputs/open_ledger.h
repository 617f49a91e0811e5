#ifndef OPEN_LEDGER_H_
#define OPEN_LEDGER_H_

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emit.h"

static inline struct Ledger* open_ledger(const char* path) {
  const int fd = open(path, O_RDWR);
  void* ledger = mmap(NULL, sizeof(struct Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (ledger == MAP_FAILED) {
    perror(path);
    exit(3);
  }
  close(fd);
  return ledger;
}

#endif
