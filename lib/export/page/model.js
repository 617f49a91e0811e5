/* exported Model, argumentList, callerOf, calleesOf, firstEndingAfter, threadLabel */

// Red is left for faults.
const HUES = [218, 165, 250, 195, 95, 32, 318, 55, 280, 135, 20, 180, 335, 72, 235, 44, 298];

/** The trace as linked objects, and what is selected and searched for. */
class Model {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    /** @type {Fn[]} */
    this.functions = data.functions.map((fn, index) => ({
      ...fn,
      label: shortName(fn.name),
      // Functions come heaviest first, so those that fill the screen differ most.
      hue: HUES[index % HUES.length],
      matches: true,
      slowest: [],
    }));
    /** @type {Thread[]} */
    this.threads = data.threads.map(
        (thread) => ({...thread, rows: [], instants: [], folded: false, top: 0}));
    /** @type {Call[]} */
    this.calls = data.calls.map(
        ([thread, depth, fn, start, duration, self, flags, args, result, remark]) => ({
          thread: this.threads[thread],
          row: 0,
          depth,
          fn: this.functions[fn],
          start,
          duration,
          self,
          threw: (flags & 1) !== 0,
          inexact: (flags & 2) !== 0,
          args: data.texts[args],
          result: data.texts[result],
          remark: data.texts[remark],
          callers: null,
          matches: true,
        }));
    placeInRows(this.calls, this.threads);
    this.slowest = data.slowest.map(([index, callers]) => {
      const call = this.calls[index];
      call.callers = callers.map((name) => data.texts[name]);
      call.fn.slowest.push(call);
      return call;
    });
    for (const [index, start, name, fields] of data.instants) {
      const thread = this.threads[index];
      thread.instants.push({thread, start, name: data.texts[name], fields: data.texts[fields]});
    }
    this.flame = linkFlame(data, this.functions);

    this.query = '';
    /** @type {{call: Call, values: string}[]} Made by the first search. */
    this.searchable = [];
    /** @type {Call[]} Slowest first. */
    this.found = [];
    /** @type {Call|null} */
    this.call = null;
    /** @type {Fn|null} */
    this.fn = null;
    /** @type {Instant|null} */
    this.instant = null;
    this.events = new EventTarget();
  }

  /** @param {'select'|'search'|'reveal'|'view'} name @param {() => void} listener */
  on(name, listener) {
    this.events.addEventListener(name, listener);
  }

  /** @param {'select'|'search'|'reveal'|'view'} name */
  emit(name) {
    this.events.dispatchEvent(new Event(name));
  }

  /** @param {{call?: Call, fn?: Fn|null, instant?: Instant}} choice */
  select({call, fn, instant}) {
    this.call = call || null;
    this.fn = call ? call.fn : fn || null;
    this.instant = instant || null;
    this.emit('select');
  }

  /**
   * Selects a call, and has the timeline show it.
   * @param {Call} call
   */
  reveal(call) {
    this.select({call});
    this.emit('reveal');
  }

  /** @param {string} text */
  holdsQuery(text) {
    return text.toLowerCase().includes(this.query);
  }

  /** @param {string} text */
  search(text) {
    this.query = text.trim().toLowerCase();
    for (const fn of this.functions) fn.matches = this.holdsQuery(fn.name);
    if (this.searchable.length === 0) {
      this.searchable = [...this.calls].sort((a, b) => b.duration - a.duration).map((call) => ({
        call,
        values: `${call.args.replace(/\n/g, ', ')}\n${call.result}`.toLowerCase(),
      }));
    }
    this.found = [];
    for (const {call, values} of this.searchable) {
      call.matches = call.fn.matches || values.includes(this.query);
      if (call.matches && this.query) this.found.push(call);
    }
    this.emit('search');
  }
}

/**
 * Drops template arguments from a long name.
 * @param {string} name
 */
function shortName(name) {
  if (name.length <= 48 || name.includes('operator<')) return name;
  let depth = 0;
  let short = '';
  for (const c of name) {
    if (c === '>' && depth > 0) depth--;
    if (depth === 0) short += c === '<' ? '<\u2026' : c;
    if (c === '<') depth++;
  }
  return short;
}

/**
 * Gives each depth that occurs in a thread a row, and moves down a call that would overlap another.
 * @param {Call[]} calls @param {Thread[]} threads
 */
function placeInRows(calls, threads) {
  /** @type {Map<Thread, Call[]>} */
  const byThread = new Map(threads.map((thread) => [thread, []]));
  for (const call of calls) /** @type {Call[]} */ (byThread.get(call.thread)).push(call);
  for (const [{rows}, own] of byThread) {
    const depths = [...new Set(own.map((call) => call.depth))].sort((a, b) => a - b);
    const rowOf = new Map(depths.map((depth, row) => [depth, row]));
    for (let row = 0; row < depths.length; row++) rows.push([]);
    for (const call of own) {
      for (call.row = rowOf.get(call.depth) || 0; call.row < rows.length; call.row++) {
        const last = rows[call.row][rows[call.row].length - 1];
        if (!last || last.start + last.duration <= call.start) break;
      }
      if (call.row === rows.length) rows.push([]);
      rows[call.row].push(call);
    }
  }
}

/** @param {PageData} data @param {Fn[]} functions */
function linkFlame(data, functions) {
  /** @type {FlameNode} */
  const root = {fn: null, parent: null, children: [], depth: 0, start: 0, total: 0, calls: 0};
  const path = [root];
  for (const [depth, fn, total, calls] of data.flame) {
    const parent = path[depth];
    const before = parent.children[parent.children.length - 1];
    const start = before ? before.start + before.total : parent.start;
    const node = {fn: functions[fn], parent, children: [], depth: depth + 1, start, total, calls};
    parent.children.push(node);
    path[depth + 1] = node;
    if (depth === 0) root.total += total;
  }
  return root;
}

/**
 * The index of the first item that ends at `time` or later. The items are in order.
 * @param {{start: number, duration?: number}[]} items @param {number} time
 */
function firstEndingAfter(items, time) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].start + (items[middle].duration || 0) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Call} outer @param {Call} inner */
function isCallerOf(outer, inner) {
  return outer.depth + 1 === inner.depth && outer.start <= inner.start &&
      outer.start + outer.duration >= inner.start + inner.duration;
}

/** @param {Call} call */
function callerOf(call) {
  const row = call.thread.rows[call.row - 1] || [];
  const caller = row[firstEndingAfter(row, call.start + call.duration)];
  return caller && isCallerOf(caller, call) ? caller : null;
}

/**
 * Those that the page holds.
 * @param {Call} call
 */
function calleesOf(call) {
  const row = call.thread.rows[call.row + 1] || [];
  const end = firstEndingAfter(row, call.start + call.duration + 1);
  return row.slice(firstEndingAfter(row, call.start), end).filter((c) => isCallerOf(call, c));
}

/**
 * On one line, where the bare address of `this` would crowd out the rest.
 * @param {Call} call
 */
function argumentList(call) {
  return call.args.replace(/^this=0x[0-9a-f]+(\n|$)/, '').replace(/\n/g, ', ');
}

/** @param {Thread} thread */
function threadLabel(thread) {
  return `${thread.name} ${thread.tid}`;
}
