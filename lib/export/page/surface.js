/* exported Surface, ROW_HEIGHT, colorOf */

const ROW_HEIGHT = 19;

/** @param {Fn} fn */
function colorOf(fn) {
  const dark = document.documentElement.dataset.theme === 'dark';
  if (fn.outside) return dark ? '#4a5466' : '#c9d0db';
  return dark ? `hsl(${fn.hue}, 38%, 36%)` : `hsl(${fn.hue}, 62%, 77%)`;
}

/** A canvas as large as its panel, which scrolls over content of any height. */
class Surface {
  /** @param {HTMLElement} panel @param {() => void} paint */
  constructor(panel, paint) {
    this.panel = panel;
    this.paint = paint;
    this.canvas = el('canvas', '');
    this.content = el('div', '', this.canvas);
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext('2d'));
    this.style = getComputedStyle(document.documentElement);
    this.pending = false;
    this.textColor = '';
    panel.append(this.content);
    panel.addEventListener('scroll', () => this.redraw());
    this.canvas.addEventListener('pointerleave', hideTooltip);
    new ResizeObserver(() => this.redraw()).observe(panel);
  }

  get width() {
    return this.panel.clientWidth;
  }

  get height() {
    return this.panel.clientHeight;
  }

  /** @param {string} name A variable of page.css. */
  token(name) {
    return this.style.getPropertyValue(`--${name}`);
  }

  /** @param {number} height */
  setContentHeight(height) {
    this.content.style.height = `${height}px`;
  }

  /**
   * Scrolls as little as shows the content from `top` to `bottom`.
   * @param {number} top @param {number} bottom
   */
  scrollToShow(top, bottom) {
    this.panel.scrollTop = Math.min(top, Math.max(this.panel.scrollTop, bottom - this.height));
  }

  redraw() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      const {canvas, context, width, height} = this;
      if (width === 0) return;
      canvas.width = Math.round(width * devicePixelRatio);
      canvas.height = Math.round(height * devicePixelRatio);
      canvas.style.width = `${width}px`;
      canvas.style.height = `${height}px`;
      context.scale(devicePixelRatio, devicePixelRatio);
      context.font = `11.5px ${this.token('sans')}`;
      Object.assign(context, {letterSpacing: '0.01px'});  // Turns ligatures off.
      context.textBaseline = 'middle';
      this.textColor = this.token('text');
      this.paint();
    });
  }

  /**
   * @param {string} color @param {number} x @param {number} y @param {number} w @param {number} h
   */
  fill(color, x, y, w, h) {
    this.context.fillStyle = color;
    this.context.fillRect(x, y, w, h);
  }

  /**
   * Shortens the text to `room`.
   * @param {string} color @param {string} text @param {number} x @param {number} y
   * @param {number} room
   */
  write(color, text, x, y, room) {
    const {context} = this;
    let shown = text;
    for (let width = context.measureText(shown).width; width > room;) {
      const keep = Math.floor((shown.length - 1) * room / width) - 1;
      if (keep < 2) return;
      shown = `${text.slice(0, keep)}\u2026`;
      width = context.measureText(shown).width;
    }
    context.fillStyle = color;
    context.fillText(shown, x, y);
  }

  /**
   * One call, or one node of the flame graph.
   * @param {string} color @param {number} left @param {number} right @param {number} y
   * @param {() => string} label
   */
  box(color, left, right, y, label) {
    const {context} = this;
    const width = right - left;
    if (width < 5) {
      this.fill(color, left, y, Math.max(width, 1), ROW_HEIGHT - 1);
      return;
    }
    context.fillStyle = color;
    context.beginPath();
    context.arc(left + 2, y + 2, 2, Math.PI, 1.5 * Math.PI);
    context.arc(right - 3, y + 2, 2, 1.5 * Math.PI, 0);
    context.arc(right - 3, y + ROW_HEIGHT - 3, 2, 0, 0.5 * Math.PI);
    context.arc(left + 2, y + ROW_HEIGHT - 3, 2, 0.5 * Math.PI, Math.PI);
    context.fill();
    if (width > 30) this.write(this.textColor, label(), left + 5, y + ROW_HEIGHT / 2, width - 9);
  }

  /** @param {number} left @param {number} right @param {number} y */
  outline(left, right, y) {
    this.context.strokeStyle = this.textColor;
    this.context.lineWidth = 1.5;
    this.context.strokeRect(left, y, Math.max(right - left - 1, 2), ROW_HEIGHT - 1);
  }
}
