/* Is built without Weft. */
int call_back(int (*function)(int), int n) { return function(n) + 1; }
