// What page_data.cpp writes. Times are nanoseconds since the trace's start.

interface FunctionData {
  name: string;
  signature: string;
  place: string;
  outside: boolean;
  calls: number;
  throws: number;
  total: number;
  self: number;
  /** At least this many calls lack a start or an end, or span a gap. */
  inexact: number;
  /** How many calls the percentiles and the buckets are of. */
  timed: number;
  p50: number;
  p99: number;
  max: number;
  /** buckets[i] counts durations from 2 ** ((firstBucket + i) / bucketsPerDoubling). */
  firstBucket: number;
  buckets: number[];
}

interface ThreadData {
  name: string;
  pid: number;
  tid: number;
  calls: number;
  /** A bin, out of activityBins, and how many calls and events ended in it. */
  activity: [bin: number, count: number][];
}

interface PageData {
  title: string;
  recorded: string;
  begin: number;
  end: number;
  callCount: number;
  threadCount: number;
  lost: number;
  notes: string[];
  activityBins: number;
  bucketsPerDoubling: number;
  functions: FunctionData[];
  threads: ThreadData[];
  texts: string[];
  /** In order of start. The last three index `texts`; arguments are one to a line. */
  calls: [thread: number, depth: number, fn: number, start: number, duration: number, self: number,
          flags: number, args: number, result: number, remark: number][];
  /** A call that is among its function's slowest, and its callers' names, nearest first. */
  slowest: [call: number, callers: number[]][];
  instants: [thread: number, time: number, name: number, fields: number][];
  /** A pid of 0 means every process. */
  gaps: [pid: number, begin: number, end: number, lost: number][];
  /** Parents before their children. */
  flame: [depth: number, fn: number, total: number, calls: number][];
}

interface Fn extends FunctionData {
  label: string;
  hue: number;
  matches: boolean;
  slowest: Call[];
}

interface Thread extends ThreadData {
  rows: Call[][];
  instants: Instant[];
  folded: boolean;
  top: number;
}

interface Call {
  thread: Thread;
  row: number;
  depth: number;
  fn: Fn;
  start: number;
  duration: number;
  self: number;
  threw: boolean;
  inexact: boolean;
  args: string;
  result: string;
  remark: string;
  callers: string[] | null;
  matches: boolean;
}

interface Instant {
  thread: Thread;
  start: number;
  name: string;
  fields: string;
}

interface FlameNode {
  /** Null for the root. */
  fn: Fn | null;
  parent: FlameNode | null;
  children: FlameNode[];
  depth: number;
  start: number;
  total: number;
  calls: number;
}

interface Column<Row> {
  title: string;
  hint?: string;
  width?: number;
  numeric?: boolean;
  key: (row: Row) => number | string;
  cell: (row: Row) => Node | string;
}

/** What the toolbar and the keys can ask of either chart. */
interface Chart {
  zoom(factor: number): void;
  pan(fraction: number): void;
  showAll(): void;
  showSelection(): void;
  step(key: string): void;
  rangeText(): string;
}
