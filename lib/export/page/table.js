/* exported Table */

const ROWS_AT_A_TIME = 100;

/**
 * A sortable table, whose rows are chosen by a click or with the arrow keys.
 * @template Row
 */
class Table {
  /**
   * @param {HTMLElement} panel @param {Column<Row>[]} columns @param {number} sortedBy
   * @param {(row: Row) => void} choose
   */
  constructor(panel, columns, sortedBy, choose) {
    this.panel = panel;
    this.columns = columns;
    this.choose = choose;
    this.sortedBy = columns[sortedBy];
    this.descending = true;
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Row|null} */
    this.current = null;
    this.headers = columns.map((column) => this.header(column));
    this.body = el('tbody', '');
    this.more = el('button', '');
    this.more.addEventListener('click', () => this.showMore());
    this.empty = el('p', 'muted', 'Nothing to show.');
    panel.append(el('table', '', el('thead', '', el('tr', '', ...this.headers)), this.body),
                 this.more, this.empty);
    this.body.addEventListener('keydown', (event) => this.onKey(event));
  }

  /** @param {Column<Row>} column */
  header(column) {
    const button = el('button', '', column.title);
    button.title = column.hint || '';
    button.addEventListener('click', () => {
      this.descending = column === this.sortedBy ? !this.descending : Boolean(column.numeric);
      this.sortedBy = column;
      this.show(this.rows);
    });
    const header = el('th', column.numeric ? 'number' : '', button);
    if (column.width) header.style.width = `${column.width}px`;
    return header;
  }

  /** @param {Row[]} rows */
  show(rows) {
    const sign = this.descending ? -1 : 1;
    this.rows = rows.map((row) => ({row, key: this.sortedBy.key(row)}))
                    .sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)))
                    .map(({row}) => row);
    this.headers.forEach((header, index) => {
      if (this.columns[index] !== this.sortedBy) header.removeAttribute('aria-sort');
      else header.setAttribute('aria-sort', this.descending ? 'descending' : 'ascending');
    });
    this.body.replaceChildren();
    this.empty.hidden = rows.length > 0;
    this.panel.scrollTop = 0;
    this.showMore();
  }

  showMore() {
    const shown = this.body.rows.length;
    for (const row of this.rows.slice(shown, shown + ROWS_AT_A_TIME)) {
      const line = el('tr', '', ...this.columns.map(
          (column) => el('td', column.numeric ? 'number' : '', column.cell(row))));
      line.addEventListener('click', () => this.choose(row));
      this.body.append(line);
    }
    const rest = this.rows.length - this.body.rows.length;
    this.more.hidden = rest === 0;
    this.more.textContent = `Show more (${formatCount(rest)} left)`;
    this.mark(this.current);
  }

  /**
   * Only the marked row, or else the first, is a stop for the Tab key.
   * @param {Row|null} row
   */
  mark(row) {
    this.current = row;
    const lines = [...this.body.rows];
    const marked = lines.find((_, index) => this.rows[index] === row);
    for (const line of lines) {
      line.setAttribute('aria-current', String(line === marked));
      line.tabIndex = line === (marked || lines[0]) ? 0 : -1;
    }
  }

  focus() {
    const stop = [...this.body.rows].find((line) => line.tabIndex === 0);
    if (stop) stop.focus();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const moves = new Map([['ArrowDown', 1], ['ArrowUp', -1], ['Enter', 0], [' ', 0]]);
    const move = moves.get(event.key);
    if (move === undefined || !(event.target instanceof HTMLTableRowElement)) return;
    event.preventDefault();
    const index = event.target.sectionRowIndex + move;
    if (index === this.body.rows.length) this.showMore();
    const line = this.body.rows[index];
    if (!line) return;
    line.focus();
    line.click();
  }
}
