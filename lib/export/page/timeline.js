/* exported Timeline */

const RULER_HEIGHT = 24;
const GUTTER_WIDTH = 150;
const ACTIVITY_HEIGHT = 14;
const SHORTEST_VIEW = 20;

/**
 * Each thread's calls against time, under a strip that shows how busy it was.
 * @implements {Chart}
 */
class Timeline {
  /** @param {HTMLElement} panel @param {Model} model */
  constructor(panel, model) {
    this.model = model;
    this.surface = new Surface(panel, () => this.paint());
    this.begin = 0;
    this.span = 1;
    this.plotWidth = 1;
    /** @type {{x: number, y: number, to: number, begin: number, scroll: number}|null} */
    this.drag = null;
    this.busiest = 1;
    for (const thread of model.threads) {
      for (const [, count] of thread.activity) this.busiest = Math.max(this.busiest, count);
    }
    this.layOut();
    this.showAll();

    const {canvas} = this.surface;
    canvas.addEventListener('wheel', (event) => this.onWheel(event), {passive: false});
    canvas.addEventListener('pointerdown', (event) => this.onDown(event));
    canvas.addEventListener('pointermove', (event) => this.onMove(event));
    canvas.addEventListener('pointerup', (event) => this.onUp(event));
    canvas.addEventListener('pointercancel', () => (this.drag = null));
    canvas.addEventListener('dblclick', () => this.showSelection());
    model.on('select', () => this.surface.redraw());
    model.on('search', () => this.surface.redraw());
  }

  /** @param {Thread} thread */
  static heightOf(thread) {
    const rows = thread.folded ? 0 : thread.rows.length;
    return ACTIVITY_HEIGHT + Math.max(rows, 1) * ROW_HEIGHT + 5;
  }

  layOut() {
    let top = RULER_HEIGHT;
    for (const thread of this.model.threads) {
      thread.top = top;
      top += Timeline.heightOf(thread);
    }
    this.surface.setContentHeight(top);
    this.surface.redraw();
  }

  /** @param {number} time */
  xOf(time) {
    const x = GUTTER_WIDTH + (time - this.begin) / this.span * this.plotWidth;
    return Math.min(Math.max(x, GUTTER_WIDTH), GUTTER_WIDTH + this.plotWidth + 4);
  }

  /** @param {number} x */
  timeAt(x) {
    return this.begin + (x - GUTTER_WIDTH) / this.plotWidth * this.span;
  }

  /** @param {number} begin @param {number} span */
  show(begin, span) {
    const {data} = this.model;
    this.span = Math.max(SHORTEST_VIEW, Math.min(span, data.end - data.begin));
    this.begin = Math.max(data.begin, Math.min(begin, data.end - this.span));
    this.surface.redraw();
    this.model.emit('view');
  }

  showAll() {
    this.show(0, Infinity);
  }

  showSelection() {
    const {call} = this.model;
    if (!call) return;
    const span = Math.max(call.duration * 1.5, SHORTEST_VIEW);
    this.show(call.start - (span - call.duration) / 2, span);
    this.scrollTo(call);
  }

  /** @param {Call} call */
  scrollTo(call) {
    call.thread.folded = false;
    this.layOut();
    const top = call.thread.top + ACTIVITY_HEIGHT + call.row * ROW_HEIGHT;
    this.surface.scrollToShow(top - RULER_HEIGHT - 3 * ROW_HEIGHT, top + 3 * ROW_HEIGHT);
  }

  /** @param {number} factor @param {number} [around] The time that stays where it is. */
  zoom(factor, around = this.begin + this.span / 2) {
    const span = Math.max(SHORTEST_VIEW, this.span / factor);
    this.show(around - (around - this.begin) * span / this.span, span);
  }

  /** @param {number} fraction */
  pan(fraction) {
    this.show(this.begin + fraction * this.span, this.span);
  }

  rangeText() {
    const from = formatDuration(this.begin, this.span / 100);
    return `${formatDuration(this.span)} from ${this.begin > 0 ? from : 'the start'}`;
  }

  /** @param {string} key An arrow key. */
  step(key) {
    const {call, calls} = this.model;
    /** @type {Call|null} */
    let next = calls[0];
    if (call && key === 'ArrowUp') {
      next = callerOf(call);
    } else if (call && key === 'ArrowDown') {
      next = calleesOf(call).sort((a, b) => b.duration - a.duration)[0];
    } else if (call) {
      const row = call.thread.rows[call.row];
      next = row[row.indexOf(call) + (key === 'ArrowLeft' ? -1 : 1)];
    }
    if (!next) return;
    this.model.select({call: next});
    this.scrollTo(next);
    if (next.start > this.begin + this.span || next.start + next.duration < this.begin) {
      this.show(next.start - this.span / 2, this.span);
    }
  }

  paint() {
    const {surface} = this;
    this.plotWidth = Math.max(1, surface.width - GUTTER_WIDTH);
    const scroll = surface.panel.scrollTop;
    const ticks = this.ticks();
    surface.fill(surface.token('band'), 0, 0, GUTTER_WIDTH, surface.height);
    for (const {x} of ticks) surface.fill(surface.token('band'), x, 0, 1, surface.height);
    for (const thread of this.model.threads) {
      const top = thread.top - scroll;
      if (top >= surface.height) break;
      if (top + Timeline.heightOf(thread) > 0) this.paintThread(thread, top);
    }
    if (this.model.threads.length === 0) {
      surface.write(surface.token('muted'), 'No events were selected.', GUTTER_WIDTH + 12, 48, 300);
    }

    surface.fill(surface.token('card'), 0, 0, surface.width, RULER_HEIGHT);
    surface.fill(surface.token('line'), 0, RULER_HEIGHT - 1, surface.width, 1);
    for (const {x, label} of ticks) {
      surface.fill(surface.token('line'), x, 6, 1, RULER_HEIGHT - 6);
      surface.write(surface.token('muted'), label, x + 5, RULER_HEIGHT / 2, 200);
    }
    if (this.drag && this.drag.y < RULER_HEIGHT) {
      const {x, to} = this.drag;
      surface.context.globalAlpha = 0.2;
      surface.fill(surface.token('accent'), x, 0, to - x, surface.height);
    }
  }

  ticks() {
    const least = Math.max(1, this.span / this.plotWidth * 110);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((times) => power * times >= least) || 10);
    const ticks = [];
    for (let n = Math.ceil(this.begin / step); n * step < this.begin + this.span; n++) {
      const label = n === 0 ? '0' : formatDuration(n * step, step);
      ticks.push({x: Math.round(this.xOf(n * step)), label});
    }
    return ticks;
  }

  /** @param {Thread} thread @param {number} top */
  paintThread(thread, top) {
    const {surface} = this;
    const height = Timeline.heightOf(thread);
    // The name stays in sight while any of the thread is.
    const y = Math.min(Math.max(top, RULER_HEIGHT), top + height - 36) + 12;
    const room = GUTTER_WIDTH - 28;
    surface.write(surface.token('muted'), thread.folded ? '\u25b8' : '\u25be', 9, y, room);
    surface.write(surface.textColor, thread.name, 22, y, room);
    const ids = thread.pid === thread.tid ? `${thread.pid}` : `${thread.pid} / ${thread.tid}`;
    surface.write(surface.token('muted'), ids, 22, y + 15, room);
    surface.fill(surface.token('line'), 0, top + height - 1, surface.width, 1);

    this.paintActivity(thread, top);
    for (let row = 0; row < thread.rows.length && !thread.folded; row++) {
      const rowTop = top + ACTIVITY_HEIGHT + row * ROW_HEIGHT;
      if (rowTop > 0 && rowTop < surface.height) this.paintRow(thread.rows[row], rowTop);
    }
    this.paintInstants(thread.instants, top);
    surface.context.globalAlpha = 0.25;
    const bad = surface.token('bad');
    let painted = 0;
    for (const [, begin, end] of this.gapsOf(thread, this.begin, this.begin + this.span)) {
      const left = Math.max(this.xOf(begin), painted);
      painted = Math.max(this.xOf(end), this.xOf(begin) + 2, painted);
      surface.fill(bad, left, top, painted - left, height);
    }
    surface.context.globalAlpha = 1;

    const {call} = this.model;
    if (call && call.thread === thread && !thread.folded && call.start <= this.begin + this.span &&
        call.start + call.duration >= this.begin) {
      surface.outline(this.xOf(call.start), this.xOf(call.start + call.duration),
                      top + ACTIVITY_HEIGHT + call.row * ROW_HEIGHT);
    }
  }

  /** @param {Thread} thread @param {number} from @param {number} to */
  gapsOf(thread, from, to) {
    return this.model.data.gaps.filter(
        ([pid, begin, end]) => (pid === thread.pid || pid === 0) && end >= from && begin <= to);
  }

  /** @param {Thread} thread @param {number} top */
  paintActivity(thread, top) {
    const {surface, model: {data}} = this;
    const binSpan = (data.end - data.begin) / data.activityBins;
    const color = surface.token('accent');
    // The strip fades once its bins are too wide to say where the calls are.
    surface.context.globalAlpha = Math.min(0.45, this.span / binSpan / 200);
    for (const [bin, count] of thread.activity) {
      const left = this.xOf(data.begin + bin * binSpan);
      const right = this.xOf(data.begin + (bin + 1) * binSpan);
      const height = Math.max(1, (ACTIVITY_HEIGHT - 4) * Math.sqrt(count / this.busiest));
      surface.fill(color, left, top + ACTIVITY_HEIGHT - 1 - height, right - left, height);
    }
    surface.context.globalAlpha = 1;
  }

  /** @param {Call[]} row @param {number} y */
  paintRow(row, y) {
    const {surface} = this;
    const end = this.begin + this.span;
    const pixel = this.span / this.plotWidth;
    for (let i = firstEndingAfter(row, this.begin); i < row.length && row[i].start <= end;) {
      const first = row[i++];
      const left = this.xOf(first.start);
      if (first.duration >= pixel) {
        const right = this.xOf(first.start + first.duration);
        surface.context.globalAlpha = first.matches ? 1 : 0.18;
        surface.box(colorOf(first.fn), left, right, y,
                    () => `${first.fn.label}(${argumentList(first)})`);
        this.underline(first, left, right, y);
        continue;
      }
      // The short calls in one pixel take the colour of the longest, as strongly as they fill it.
      const columnEnd = this.timeAt(Math.floor(left) + 1);
      let shown = first;
      let flawed = first;
      let filled = first.duration;
      for (; i < row.length && row[i].start < columnEnd && row[i].duration < pixel; i++) {
        const call = row[i];
        filled += call.duration;
        if (call.matches === shown.matches ? call.duration > shown.duration : call.matches) {
          shown = call;
        }
        if (call.threw || call.inexact) flawed = call;
      }
      const strength = this.model.query ? 1 : Math.min(1, 0.4 + filled / pixel);
      surface.context.globalAlpha = shown.matches ? strength : 0.1;
      surface.fill(colorOf(shown.fn), Math.floor(left), y, 1, ROW_HEIGHT - 1);
      this.underline(flawed, left, left, y);
    }
    surface.context.globalAlpha = 1;
  }

  /** @param {Call} call @param {number} left @param {number} right @param {number} y */
  underline(call, left, right, y) {
    if (!call.threw && !call.inexact) return;
    const {surface} = this;
    surface.context.globalAlpha = call.matches ? 1 : 0.18;
    surface.fill(surface.token(call.threw ? 'bad' : 'inexact'), left, y + ROW_HEIGHT - 3,
                 Math.max(right - left - 1, 3), 2);
  }

  /** @param {Instant[]} instants @param {number} top */
  paintInstants(instants, top) {
    const {model, surface: {context}} = this;
    const color = this.surface.token('accent');
    let painted = 0;
    for (let i = firstEndingAfter(instants, this.begin); i < instants.length; i++) {
      const instant = instants[i];
      if (instant.start > this.begin + this.span) break;
      const x = this.xOf(instant.start);
      if (x < painted && instant !== model.instant) continue;
      if (!model.holdsQuery(instant.name) && !model.holdsQuery(instant.fields)) continue;
      painted = x + 6;
      context.fillStyle = instant === model.instant ? this.surface.textColor : color;
      context.beginPath();
      context.moveTo(x - 4, top + 3);
      context.lineTo(x + 4, top + 3);
      context.lineTo(x, top + ACTIVITY_HEIGHT - 2);
      context.fill();
    }
  }

  /**
   * @param {MouseEvent} event
   * @returns {{thread?: Thread, call?: Call, instant?: Instant}}
   */
  hit({offsetX, offsetY}) {
    const y = offsetY + this.surface.panel.scrollTop;
    const thread = this.model.threads.find((t) => y < t.top + Timeline.heightOf(t));
    if (!thread || offsetY < RULER_HEIGHT) return {};
    if (offsetX < GUTTER_WIDTH) return {thread};
    /** @template {{start: number, duration?: number}} Item @param {Item[]} items */
    const near = (items) => {
      for (const slack of [0, 4]) {
        const item = items[firstEndingAfter(items, this.timeAt(offsetX - slack))];
        if (item && item.start <= this.timeAt(offsetX + slack)) return item;
      }
      return undefined;
    };
    const row = Math.floor((y - thread.top - ACTIVITY_HEIGHT) / ROW_HEIGHT);
    if (row < 0) return {thread, instant: near(thread.instants)};
    return {thread, call: thread.folded ? undefined : near(thread.rows[row] || [])};
  }

  /** @param {WheelEvent} event */
  onWheel(event) {
    if (event.offsetX < GUTTER_WIDTH) return;
    event.preventDefault();
    hideTooltip();
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (event.shiftKey) {
      this.surface.panel.scrollTop += (event.deltaY || event.deltaX) * scale;
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.pan(event.deltaX * scale / this.plotWidth);
    } else {
      const pinch = event.ctrlKey ? 3 : 1;
      this.zoom(Math.exp(-event.deltaY * scale * pinch / 300), this.timeAt(event.offsetX));
    }
  }

  /** @param {PointerEvent} event */
  onDown(event) {
    if (event.button !== 0) return;
    this.surface.canvas.setPointerCapture(event.pointerId);
    const {offsetX: x, offsetY: y} = event;
    this.drag = {x, y, to: x, begin: this.begin, scroll: this.surface.panel.scrollTop};
  }

  /** @param {PointerEvent} event */
  onMove(event) {
    const {drag, surface} = this;
    if (!drag) {
      this.hover(event);
      return;
    }
    hideTooltip();
    drag.to = event.offsetX;
    surface.redraw();
    if (drag.y < RULER_HEIGHT) return;
    this.show(drag.begin - (drag.to - drag.x) / this.plotWidth * this.span, this.span);
    surface.panel.scrollTop = drag.scroll - (event.offsetY - drag.y);
  }

  /** @param {PointerEvent} event */
  onUp(event) {
    const {drag} = this;
    if (!drag) return;
    this.drag = null;
    this.surface.redraw();
    if (Math.hypot(event.offsetX - drag.x, event.offsetY - drag.y) > 4) {
      const from = this.timeAt(Math.min(drag.x, drag.to));
      const to = this.timeAt(Math.max(drag.x, drag.to));
      if (drag.y < RULER_HEIGHT) this.show(from, to - from);
      return;
    }
    const {thread, call, instant} = this.hit(event);
    if (call || instant) {
      this.model.select({call, instant});
    } else if (thread && event.offsetX < GUTTER_WIDTH) {
      thread.folded = !thread.folded;
      this.layOut();
    }
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const {thread, call, instant} = this.hit(event);
    const onName = event.offsetX < GUTTER_WIDTH;
    const lines = [];
    if (call) {
      lines.push(el('p', '', el('strong', '', durationText(call)), ' ', call.fn.label),
                 el('p', 'code muted', argumentList(call)), el('p', 'bad', call.remark));
    } else if (instant) {
      lines.push(el('p', '', instant.name),
                 el('p', 'code muted', instant.fields.replace(/\n/g, ', ')));
    }
    if (thread && onName) {
      lines.push(el('p', '', `${threadLabel(thread)}: ${plural(thread.calls, 'call')}`));
    } else if (thread) {
      const gaps =
          this.gapsOf(thread, this.timeAt(event.offsetX - 2), this.timeAt(event.offsetX + 2));
      const lost = gaps.reduce((sum, gap) => sum + gap[3], 0);
      const what = lost > 0 ? plural(lost, 'event') : 'events';
      if (gaps.length > 0) lines.push(el('p', 'bad', `The process lost ${what} here`));
    }
    const clickable = call || instant || (thread && onName);
    this.surface.canvas.style.cursor =
        event.offsetY < RULER_HEIGHT ? 'col-resize' : clickable ? 'pointer' : 'grab';
    if (lines.length > 0) showTooltip(event, ...lines);
    else hideTooltip();
  }
}
