/** Joins the parts of the page, and handles the keys. */
class App {
  constructor() {
    this.model = new Model(JSON.parse(byId('data').textContent || ''));
    const {model} = this;
    const darkness = matchMedia('(prefers-color-scheme: dark)');
    document.documentElement.dataset.theme = darkness.matches ? 'dark' : 'light';
    darkness.addEventListener('change', () => this.setTheme(darkness.matches));

    this.showHeader();
    this.search = /** @type {HTMLInputElement} */ (byId('search'));
    this.timeline = new Timeline(byId('timeline'), model);
    this.flame = new FlameGraph(byId('flame'), model);
    this.slowest = slowestTable(byId('slowest'), model);
    this.functions = functionTable(byId('functions'), model);

    model.on('select', () => showDetails(byId('details'), model));
    model.on('view', () => (byId('range').textContent = this.chart.rangeText()));
    model.on('search', () => this.showMatchCount());
    model.on('reveal', () => {
      this.openTab('timeline');
      this.timeline.showSelection();
    });
    this.bindControls();
    this.openTab('timeline');
    this.openTab('slowest');
    model.select({call: this.slowest.rows[0]});
    if (model.call) this.timeline.scrollTo(model.call);
  }

  /** @returns {Chart} */
  get chart() {
    return byId('timeline').hidden ? this.flame : this.timeline;
  }

  showHeader() {
    const {data} = this.model;
    document.title = `${data.title} \u2013 Weft`;
    byId('title').textContent = data.title;
    byId('facts').textContent = [
      formatDuration(data.end - data.begin),
      plural(data.threadCount, 'thread'),
      plural(data.callCount, 'call'),
      `${plural(data.lost, 'event')} lost`,
      data.recorded,
    ].join('  \u00b7  ');
    byId('notes').append(...data.notes.map((note) => el('li', '', note)));
    byId('notes').hidden = data.notes.length === 0;
  }

  bindControls() {
    /** @param {string} id @param {() => void} action */
    const onClick = (id, action) => byId(id).addEventListener('click', action);
    for (const name of ['timeline', 'flame', 'slowest', 'functions']) {
      onClick(`${name}-tab`, () => this.openTab(name));
    }
    onClick('zoom-in', () => this.chart.zoom(2));
    onClick('zoom-out', () => this.chart.zoom(0.5));
    onClick('zoom-reset', () => this.chart.showAll());
    onClick('theme', () => this.toggleTheme());
    onClick('show-help', () => this.showHelp());
    this.search.addEventListener('input', () => this.model.search(this.search.value));
    document.addEventListener('keydown', (event) => this.onKey(event));
  }

  /** @param {string} name */
  openTab(name) {
    for (const tab of /** @type {Element} */ (byId(`${name}-tab`).parentElement).children) {
      const panel = byId(tab.getAttribute('aria-controls') || '');
      panel.hidden = panel.id !== name;
      tab.setAttribute('aria-selected', String(!panel.hidden));
    }
    hideTooltip();
    this.model.emit('view');
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    this.model.emit('search');
    this.model.emit('select');
  }

  toggleTheme() {
    this.setTheme(document.documentElement.dataset.theme !== 'dark');
  }

  showHelp() {
    /** @type {HTMLDialogElement} */ (byId('help')).showModal();
  }

  showMatchCount() {
    const {query, found} = this.model;
    byId('matches').textContent = query ? plural(found.length, 'call') : '';
  }

  /** @param {number} direction */
  visitMatch(direction) {
    const {found, call} = this.model;
    if (found.length === 0) return;
    const at = call ? found.indexOf(call) : -1;
    const started = byId('matches').textContent !== plural(found.length, 'call');
    const next = at >= 0 && started ? (at + direction + found.length) % found.length : 0;
    this.model.reveal(found[next]);
    byId('matches').textContent = `${formatCount(next + 1)} of ${formatCount(found.length)}`;
  }

  /** @param {string} name @param {{focus(): void}} part */
  enter(name, part) {
    this.openTab(name);
    part.focus();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (byId('help').hasAttribute('open')) return;
    const {key, target} = event;
    if (key === 'Escape') {
      this.search.value = '';
      this.search.blur();
      this.model.search('');
      return;
    }
    if (target === this.search) {
      if (key === 'Enter') this.visitMatch(event.shiftKey ? -1 : 1);
      return;
    }
    const {chart} = this;
    const inChart =
        target === document.body || byId('charts').contains(/** @type {Node} */ (target));
    if (key.startsWith('Arrow') && inChart) {
      event.preventDefault();
      chart.step(key);
      return;
    }
    /** @type {[string, () => void][]} */
    const bindings = [
      ['w+=', () => chart.zoom(1.5)],
      ['s-', () => chart.zoom(1 / 1.5)],
      ['a', () => chart.pan(-0.15)],
      ['d', () => chart.pan(0.15)],
      ['f', () => chart.showSelection()],
      ['0', () => chart.showAll()],
      ['1', () => this.enter('timeline', byId('timeline'))],
      ['2', () => this.enter('flame', byId('flame'))],
      ['3', () => this.enter('slowest', this.slowest)],
      ['4', () => this.enter('functions', this.functions)],
      ['/', () => this.search.focus()],
      ['t', () => this.toggleTheme()],
      ['?', () => this.showHelp()],
    ];
    const binding = bindings.find(([keys]) => key.length === 1 && keys.includes(key.toLowerCase()));
    if (!binding) return;
    event.preventDefault();
    hideTooltip();
    binding[1]();
  }
}

new App();
