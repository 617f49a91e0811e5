int price_of(int item) { return item * 10; }
