/* exported byId, el, formatCount, formatDuration, plural, showTooltip, hideTooltip */

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * All content is made here, where a string can only become text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node|string)} children
 */
function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {number} count */
function formatCount(count) {
  return count.toLocaleString('en-US');
}

/** @param {number} count @param {string} noun */
function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * @param {number} nanos
 * @param {number} [step] Shows just enough digits to tell apart times this far apart.
 */
function formatDuration(nanos, step) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(nanos, step || 1)) / 3));
  const unit = 1000 ** power;
  const value = nanos / unit;
  const usual = power === 0 ? 0 : value < 100 ? 2 : 1;
  const digits = step ? Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9)) : usual;
  return `${value.toFixed(digits)} ${['ns', '\u00b5s', 'ms', 's'][power]}`;
}

/** @param {MouseEvent} event @param {...Node} lines */
function showTooltip(event, ...lines) {
  const tooltip = byId('tooltip');
  tooltip.replaceChildren(...lines);
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8);
  tooltip.style.left = `${Math.max(0, left)}px`;
  tooltip.style.top = `${event.clientY + 18}px`;
}

function hideTooltip() {
  byId('tooltip').hidden = true;
}
