/* exported showDetails */

const SHARES_SHOWN = 6;

/** @param {Node|string} content @param {() => void} action */
function link(content, action) {
  const button = el('button', 'link', content);
  button.addEventListener('click', action);
  return button;
}

/** @param {string} lines One `name=value` to a line. */
function valueList(lines) {
  const list = el('dl', 'code');
  for (const line of lines.split('\n').filter(Boolean)) {
    const split = line.indexOf('=');
    list.append(el('dt', '', line.slice(0, Math.max(split, 0))),
                el('dd', '', line.slice(split + 1)));
  }
  return list;
}

/** @param {Node|string} name @param {number} time @param {number} whole @param {string} [color] */
function share(name, time, whole, color = '') {
  const bar = el('div', '');
  bar.style.width = `${100 * time / Math.max(1, whole)}%`;
  bar.style.background = color;
  return el('div', 'share', el('span', '', name), el('div', 'meter', bar),
            el('span', 'number', formatDuration(time)));
}

/** @param {Model} model @param {Call} call */
function whereTimeWent(model, call) {
  /** @type {Map<Fn, {time: number, count: number, longest: Call}>} */
  const groups = new Map();
  for (const callee of calleesOf(call)) {
    const group = groups.get(callee.fn) || {time: 0, count: 0, longest: callee};
    group.time += callee.duration;
    group.count++;
    if (callee.duration > group.longest.duration) group.longest = callee;
    groups.set(callee.fn, group);
  }
  let rest = call.duration - call.self;
  if (rest === 0) return [];
  const heaviest = [...groups].sort((a, b) => b[1].time - a[1].time).slice(0, SHARES_SHOWN);
  const lines = heaviest.map(([fn, {time, count, longest}]) => {
    rest -= time;
    const name = link(fn.label + (count > 1 ? ` \u00d7 ${formatCount(count)}` : ''),
                      () => model.reveal(longest));
    return share(name, time, call.duration, colorOf(fn));
  });
  if (rest > 0) lines.push(share('other calls', rest, call.duration));
  return [el('h3', '', 'Where the time went'), ...lines, share('itself', call.self, call.duration)];
}

/** @param {Model} model @param {Call} call */
function callerChain(model, call) {
  /** @type {(Node|string)[]} */
  const chain = [];
  for (let next = callerOf(call); next && chain.length < 12; next = callerOf(next)) {
    const caller = next;
    chain.push(link(caller.fn.label, () => model.reveal(caller)));
  }
  chain.push(...(call.callers || []).slice(chain.length));
  if (chain.length === 0) return [];
  const names = chain.flatMap((name) => [' \u2190 ', name]).slice(1);
  if (call.depth > chain.length) names.push(' \u2190 \u2026');
  return [el('h3', '', 'Called from'), el('p', '', ...names)];
}

/** @param {Model} model @param {Fn} fn @param {number} [marked] */
function latency(model, fn, marked) {
  if (fn.timed === 0) return [];
  const summary = `${plural(fn.timed, 'call')}: median ${formatDuration(fn.p50)}, ` +
      `p99 ${formatDuration(fn.p99)}, max ${formatDuration(fn.max)}`;
  return [el('h3', '', summary), histogram(model.data, fn, marked), histogramAxis(model.data, fn)];
}

/** @param {Fn} fn @param {string} figure */
function heading(fn, figure) {
  return el('div', 'top', el('h2', 'code', functionName(fn)), el('strong', '', figure));
}

/** @param {Model} model @param {Call} call */
function callDetails(model, call) {
  const when = `at ${formatDuration(call.start, Math.max(1000, call.duration / 100))}`;
  const facts = [threadLabel(call.thread), when, call.fn.place];
  return [
    heading(call.fn, durationText(call)),
    el('p', 'aside', facts.filter(Boolean).join(' \u00b7 ')),
    el('p', 'bad', call.remark),
    valueList(call.args + (call.result ? `\nreturns=${call.result}` : '')),
    ...whereTimeWent(model, call),
    ...latency(model, call.fn, call.inexact ? undefined : call.duration),
    ...callerChain(model, call),
  ];
}

/** @param {Model} model @param {Fn} fn */
function functionDetails(model, fn) {
  const slowest = fn.slowest.map((call) => share(
      link(el('span', 'code', `(${argumentList(call)})`), () => model.reveal(call)),
      call.duration, fn.slowest[0].duration, colorOf(fn)));
  const facts = [plural(fn.calls, 'call'), `${formatDuration(fn.self)} in itself`, fn.place];
  return [
    heading(fn, functionTime(fn, 'total')),
    el('p', 'aside', facts.filter(Boolean).join(' \u00b7 ')),
    el('p', 'code muted', fn.signature),
    el('p', 'bad', fn.inexact > 0 ? `The time of ${plural(fn.inexact, 'call')} is not exact` : ''),
    ...latency(model, fn),
    ...(slowest.length > 0 ? [el('h3', '', 'Its slowest calls'), ...slowest] : []),
  ];
}

/** @param {HTMLElement} panel @param {Model} model */
function showDetails(panel, model) {
  const {call, fn, instant} = model;
  if (call) {
    panel.replaceChildren(...callDetails(model, call));
  } else if (fn) {
    panel.replaceChildren(...functionDetails(model, fn));
  } else if (instant) {
    const place = `${threadLabel(instant.thread)} \u00b7 at ${formatDuration(instant.start, 1000)}`;
    panel.replaceChildren(el('h2', 'code', instant.name), el('p', 'aside', place),
                          valueList(instant.fields));
  } else {
    panel.replaceChildren(el('p', 'muted', 'Select a call, an event or a function.'));
  }
  panel.scrollTop = 0;
}
