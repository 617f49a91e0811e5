int in_stock(int item) { return item + 1; }
