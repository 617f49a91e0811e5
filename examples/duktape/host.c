/* Runs a JavaScript file in Duktape: host SCRIPT [ROUNDS]. It knows nothing of Weft. */
#include <duktape.h>
#include <stdio.h>
#include <stdlib.h>

static duk_ret_t print_line(duk_context* context) {
  puts(duk_safe_to_string(context, 0));
  return 0;
}

static int push_file(duk_context* context, const char* path) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return 0;
  char piece[4096];
  size_t size = sizeof piece;
  duk_push_string(context, "");
  while (size == sizeof piece) {
    size = fread(piece, 1, sizeof piece, file);
    duk_push_lstring(context, piece, size);
    duk_concat(context, 2);
  }
  const int complete = !ferror(file);
  return fclose(file) == 0 && complete;
}

int main(int argc, char** argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: %s SCRIPT [ROUNDS]\n", argv[0]);
    return 2;
  }
  duk_context* context = duk_create_heap_default();
  duk_push_c_function(context, print_line, 1);
  duk_put_global_string(context, "print");
  duk_push_number(context, argc > 2 ? strtod(argv[2], NULL) : 1);
  duk_put_global_string(context, "rounds");

  int status = 0;
  if (!push_file(context, argv[1])) {
    perror(argv[1]);
    status = 1;
  } else if (duk_peval(context) != 0) {
    fprintf(stderr, "%s: %s\n", argv[1], duk_safe_to_string(context, -1));
    status = 1;
  }
  duk_destroy_heap(context);
  return status;
}
