int twice(int n);

int main(int argc, char** argv) {
  (void)argv;
  return twice(argc) - 2;
}
