// A little of all that an interpreter does: calls, objects, strings, sorting, regular expressions,
// JSON and exceptions. The host provides `print` and `rounds`.
/* global print, rounds */

var seed = 1;

function random(limit) {
  seed = (seed * 16807) % 2147483647;
  return seed % limit;
}

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function countPrimes(limit) {
  var composite = new Uint8Array(limit);
  var count = 0;
  for (var i = 2; i < limit; i++) {
    if (composite[i]) continue;
    count++;
    for (var j = i * i; j < limit; j += i) composite[j] = 1;
  }
  return count;
}

function makeOrders(count) {
  var orders = [];
  for (var i = 0; i < count; i++) {
    orders.push({ id: i, customer: "customer-" + random(40), cents: random(10000) });
  }
  return orders;
}

function largestCustomer(orders) {
  var totals = {};
  orders.forEach(function (order) {
    totals[order.customer] = (totals[order.customer] || 0) + order.cents;
  });
  return Object.keys(totals).sort(function (a, b) {
    return totals[b] - totals[a] || (a < b ? -1 : 1);
  })[0];
}

function countRefused(orders) {
  var refused = 0;
  orders.forEach(function (order) {
    try {
      if (order.cents > 9500) throw new RangeError("order " + order.id + " is too large");
    } catch (error) {
      refused += error instanceof RangeError ? 1 : 0;
    }
  });
  return refused;
}

var checksum = 0;
for (var round = 0; round < rounds; round++) {
  var orders = JSON.parse(JSON.stringify(makeOrders(200)));
  var number = Number(/-(\d+)$/.exec(largestCustomer(orders))[1]);
  checksum = (checksum * 31 + number + countRefused(orders) + fibonacci(15) + countPrimes(3000)) % 1000003;
}
print("checksum " + checksum + " after " + rounds + " rounds");
