/* exported histogram, histogramAxis */

/**
 * The buckets to draw: a function's own, with a margin, and enough that bars stay narrow.
 * @param {Fn} fn
 */
function bucketRange(fn) {
  const margin = Math.max(2, Math.ceil((24 - fn.buckets.length) / 2));
  const first = Math.max(0, fn.firstBucket - margin);
  return {first, count: fn.firstBucket + fn.buckets.length + margin - first};
}

/**
 * A duration at the very edge of a bucket may have been counted in the next.
 * @param {Fn} fn @param {number} position In buckets.
 */
function nearestBucket(fn, position) {
  const bucket = Math.floor(position);
  const neighbour = bucket + (position - bucket < 0.5 ? -1 : 1);
  return fn.buckets[bucket - fn.firstBucket] ? bucket : neighbour;
}

/**
 * Both scales are logarithmic, so that one slow call among millions shows.
 * @param {PageData} data @param {Fn} fn
 * @param {number} [marked] A duration whose bar stands out.
 */
function histogram(data, fn, marked) {
  const {first, count} = bucketRange(fn);
  const tallest = Math.log1p(Math.max(1, ...fn.buckets));
  const markedBucket = marked ? nearestBucket(fn, Math.log2(marked) * data.bucketsPerDoubling) : -1;
  const chart = el('div', 'histogram');
  chart.setAttribute('role', 'img');
  chart.setAttribute('aria-label', `Durations up to ${formatDuration(fn.max)}`);
  for (let bucket = first; bucket < first + count; bucket++) {
    const calls = fn.buckets[bucket - fn.firstBucket] || 0;
    const from = 2 ** (bucket / data.bucketsPerDoubling);
    const to = 2 ** ((bucket + 1) / data.bucketsPerDoubling);
    const bar = el('div', bucket === markedBucket ? 'marked' : '');
    bar.style.height = calls > 0 ? `${Math.max(12, 100 * Math.log1p(calls) / tallest)}%` : '0';
    if (calls > 0) {
      bar.title = `${plural(calls, 'call')} of ${formatDuration(from)} to ${formatDuration(to)}`;
    }
    chart.append(bar);
  }
  return chart;
}

/** @param {PageData} data @param {Fn} fn */
function histogramAxis(data, fn) {
  const {first, count} = bucketRange(fn);
  const axis = el('div', 'axis aside');
  for (let time = 1; time < 1e16; time *= 10) {
    const position = (Math.log2(time) * data.bucketsPerDoubling - first) / count;
    if (position < 0.03 || position > 0.97) continue;
    const label = el('span', '', formatDuration(time, time));
    label.style.left = `${100 * position}%`;
    axis.append(label);
  }
  return axis;
}
