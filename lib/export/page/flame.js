/* exported FlameGraph */

const FLAME_MARGIN = 8;

/**
 * All calls merged by their chain of callers, outermost on top.
 * @implements {Chart}
 */
class FlameGraph {
  /** @param {HTMLElement} panel @param {Model} model */
  constructor(panel, model) {
    this.model = model;
    this.surface = new Surface(panel, () => this.paint());
    /** The node that fills the width. */
    this.focus = model.flame;
    this.cursor = model.flame;
    this.width = 1;
    const deepest = model.data.flame.reduce((most, [depth]) => Math.max(most, depth), 0);
    this.surface.setContentHeight((deepest + 2) * ROW_HEIGHT + 2 * FLAME_MARGIN);

    const {canvas} = this.surface;
    canvas.addEventListener('pointermove', (event) => this.hover(event));
    canvas.addEventListener('click', (event) => {
      const node = this.hit(event);
      if (!node) return;
      this.moveCursor(node);
      this.showSelection();
    });
    model.on('select', () => this.surface.redraw());
    model.on('search', () => this.surface.redraw());
  }

  /** @param {FlameNode} node */
  show(node) {
    this.focus = node;
    this.surface.redraw();
    this.model.emit('view');
  }

  showAll() {
    this.show(this.model.flame);
  }

  showSelection() {
    this.show(this.cursor);
  }

  /**
   * Goes out to the caller, or in to the heaviest callee.
   * @param {number} factor
   */
  zoom(factor) {
    this.show((factor > 1 ? this.focus.children[0] : this.focus.parent) || this.focus);
  }

  /** @param {number} fraction */
  pan(fraction) {
    this.show(FlameGraph.sibling(this.focus, Math.sign(fraction)));
  }

  /** @param {FlameNode} node @param {number} offset */
  static sibling(node, offset) {
    const siblings = node.parent ? node.parent.children : [];
    return siblings[siblings.indexOf(node) + offset] || node;
  }

  /** @param {string} key An arrow key. */
  step(key) {
    const {cursor} = this;
    if (key === 'ArrowUp') this.moveCursor(cursor.parent || cursor);
    else if (key === 'ArrowDown') this.moveCursor(cursor.children[0] || cursor);
    else this.moveCursor(FlameGraph.sibling(cursor, key === 'ArrowLeft' ? -1 : 1));
    if (this.cursor.depth <= this.focus.depth) this.showSelection();
  }

  /** @param {FlameNode} node */
  moveCursor(node) {
    this.cursor = node;
    const top = node.depth * ROW_HEIGHT;
    this.surface.scrollToShow(top - ROW_HEIGHT, top + 3 * ROW_HEIGHT);
    this.model.select({fn: node.fn});
  }

  rangeText() {
    const {fn, total} = this.focus;
    return `${formatDuration(total)} in ${fn ? fn.label.slice(0, 60) : 'all threads'}`;
  }

  /** @param {number} offset */
  xOf(offset) {
    const fraction = (offset - this.focus.start) / Math.max(1, this.focus.total);
    return FLAME_MARGIN + Math.min(Math.max(fraction, 0), 1) * this.width;
  }

  paint() {
    const {surface, model} = this;
    this.width = surface.width - 2 * FLAME_MARGIN;
    const top = FLAME_MARGIN - surface.panel.scrollTop;
    const {height} = surface;
    for (let pending = [model.flame], node; (node = pending.pop());) {
      const {fn, total} = node;
      const left = this.xOf(node.start);
      const right = this.xOf(node.start + total);
      const y = top + node.depth * ROW_HEIGHT;
      if (right - left < 0.3 || y > height) continue;
      for (const child of node.children) pending.push(child);
      if (y < -ROW_HEIGHT) continue;
      const faded = node.depth < this.focus.depth ? 0.55 : 1;
      surface.context.globalAlpha = fn && !fn.matches ? 0.18 : faded;
      surface.box(fn ? colorOf(fn) : surface.token('line'), left, right, y,
                  () => `${fn ? fn.label : 'All threads'}   ${formatDuration(total)}`);
      surface.context.globalAlpha = 1;
      if (fn && fn === model.fn) surface.outline(left, right, y);
    }
  }

  /** @param {MouseEvent} event */
  hit({offsetX, offsetY}) {
    const depth = Math.floor((offsetY + this.surface.panel.scrollTop - FLAME_MARGIN) / ROW_HEIGHT);
    /** @type {FlameNode|undefined} */
    let node = this.model.flame;
    while (node && node.depth < depth) {
      node = node.children.find(
          ({start, total}) => this.xOf(start) <= offsetX && offsetX < this.xOf(start + total));
    }
    return node;
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const node = this.hit(event);
    this.surface.canvas.style.cursor = node ? 'pointer' : '';
    if (!node || !node.fn) {
      hideTooltip();
      return;
    }
    const share = (100 * node.total / this.model.flame.total).toFixed(1);
    showTooltip(event,
                el('p', '', el('strong', '', formatDuration(node.total)), ' ', node.fn.label),
                el('p', 'muted', `${share}% of all time, in ${plural(node.calls, 'call')}`));
  }
}
