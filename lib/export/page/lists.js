/* exported slowestTable, functionTable, excessOf, durationText, functionName */

const CALLS_OF_EACH_FUNCTION = 3;

/** @param {Call} call */
function durationText(call) {
  return (call.inexact ? '~ ' : '') + formatDuration(call.duration);
}

/** @param {Fn} fn @param {'total'|'self'|'p50'|'p99'|'max'} name */
function functionTime(fn, name) {
  return (fn.inexact > 0 && name === 'total' ? '~ ' : '') + formatDuration(fn[name]);
}

/**
 * How much longer a call took than its function's median. By this measure a slow request comes
 * before `main`.
 * @param {Call} call
 */
function excessOf(call) {
  return call.fn.timed > 1 ? Math.max(0, call.duration - call.fn.p50) : 0;
}

/** @param {Fn} fn @param {string} [name] */
function functionName(fn, name = fn.label) {
  const swatch = el('span', 'swatch');
  swatch.style.background = colorOf(fn);
  const span = el('span', '', swatch, name);
  span.title = fn.signature || fn.name;
  return span;
}

/** @param {Call} call */
function callCell(call) {
  const cell = el('span', 'code', functionName(call.fn),
                  el('span', 'muted', `(${argumentList(call)})`));
  if (call.threw) cell.append(el('span', 'bad', ' threw'));
  else if (call.result) cell.append(el('span', 'muted', ` = ${call.result}`));
  return cell;
}

/** @param {HTMLElement} panel @param {Model} model */
function slowestTable(panel, model) {
  /** @type {Column<Call>[]} */
  const columns = [
    {title: 'Time', width: 98, numeric: true, key: (c) => c.duration, cell: durationText},
    {
      title: 'Over median',
      hint: 'How much longer than the median call of its function',
      width: 112,
      numeric: true,
      key: (c) => excessOf(c) + c.duration / 1e15,
      cell: (c) => (excessOf(c) > 0 ? `+${formatDuration(excessOf(c))}` : ''),
    },
    {title: 'Call', key: (c) => c.fn.name, cell: callCell},
    {title: 'Thread', width: 104, key: (c) => threadLabel(c.thread), cell: (c) => c.thread.name},
  ];
  const table = new Table(panel, columns, 1, (call) => model.reveal(call));
  const few = model.slowest.filter((c) => c.fn.slowest.indexOf(c) < CALLS_OF_EACH_FUNCTION);
  const fill = () => table.show(model.query ? model.found : few);
  model.on('search', fill);
  model.on('select', () => table.mark(model.call));
  fill();
  return table;
}

/** @param {HTMLElement} panel @param {Model} model */
function functionTable(panel, model) {
  /** @param {string} title @param {'total'|'self'|'p50'|'p99'|'max'} name @returns {Column<Fn>} */
  const time = (title, name) => ({
    title,
    width: name === 'total' ? 90 : 76,
    numeric: true,
    key: (fn) => fn[name],
    cell: (fn) => (fn.timed > 0 || fn[name] > 0 ? functionTime(fn, name) : ''),
  });
  /** @type {Column<Fn>[]} */
  const columns = [
    {title: 'Function', key: (fn) => fn.name, cell: (fn) => el('span', 'code', functionName(fn))},
    {
      title: 'Calls',
      width: 92,
      numeric: true,
      key: (fn) => fn.calls,
      cell: (fn) => formatCount(fn.calls),
    },
    {
      title: 'Throws',
      width: 66,
      numeric: true,
      key: (fn) => fn.throws,
      cell: (fn) => (fn.throws > 0 ? el('span', 'bad', formatCount(fn.throws)) : ''),
    },
    time('Total', 'total'),
    time('Self', 'self'),
    time('p50', 'p50'),
    time('p99', 'p99'),
    time('Max', 'max'),
    {
      title: 'Spread',
      hint: 'The histogram of durations. Sorts by the maximum over the median',
      width: 76,
      numeric: true,
      key: (fn) => fn.max / Math.max(1, fn.p50),
      cell: (fn) => histogram(model.data, fn),
    },
  ];
  const table = new Table(panel, columns, 3, (fn) => model.select({fn}));
  const fill = () => {
    const called = new Set(model.found.map((call) => call.fn));
    table.show(model.functions.filter((fn) => fn.matches || called.has(fn)));
  };
  model.on('search', fill);
  model.on('select', () => table.mark(model.fn));
  fill();
  return table;
}
