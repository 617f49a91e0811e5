/* A model of one ring for spin: writer.h and the runtime's fast path against reader.cpp.
 *
 * The writers share a CPU, and any of them can preempt another between two steps, or die. The reader
 * has a CPU of its own, makes passes at any time, and flushes or not. A snapshot is a flushing pass
 * over a ring that overwrites. Each load or store of a shared word is one step, in an order that all
 * agree on, so the model says nothing of fences.
 *
 * -DOVERWRITE chooses the policy. Each -DBUG_... plants a mistake that spin must find. */

#define WRITERS 2
#ifndef EVENTS
#define EVENTS 5 /* The first writer has the odd ones. */
#endif
#define SUB_BUFFERS 2
#define CAPACITY 2 /* Records in a sub-buffer. Each is two words. */
#define NOBODY 255

#define GENERATION(commit) ((commit) / 4)
#define COUNT(commit) ((commit) % 4)
#define LOST(gate) ((gate) / 2)
#define IS_CLOSED(gate) ((gate) % 2 == 1)
#define ENTRY(generation) ((generation) % (2 * SUB_BUFFERS))
#define PLACE(generation, record) (2 * ((generation) % SUB_BUFFERS * CAPACITY + (record)))

/* Shared memory. */
byte commit, gate, consumed;
byte records_before[2 * SUB_BUFFERS], lost_before[2 * SUB_BUFFERS], previous_size[2 * SUB_BUFFERS];
byte data[2 * SUB_BUFFERS * CAPACITY];

/* The kernel's: whose restartable sequence has not been interrupted, and whether the process is dead. */
byte in_sequence = NOBODY;
bool is_dead;

/* The truth, which only assertions see. */
byte committed, truth[EVENTS], drops_before[EVENTS];

#ifdef BUG_NO_RESTART
#define IS_UNINTERRUPTED true
#else
#define IS_UNINTERRUPTED (in_sequence == _pid)
#endif

/* A step outside a sequence. To run at all, it has preempted any other. */
#define STEP(action) atomic { !is_dead -> in_sequence = NOBODY; action }
#define BEGIN(condition) \
  atomic { !is_dead -> in_sequence = _pid; if :: condition :: else -> goto again fi }
#define IN_SEQUENCE(action) \
  atomic { !is_dead -> if :: IS_UNINTERRUPTED -> action :: else -> goto again fi }
#define IS_UNCHANGED (commit == my_commit && gate == my_gate)

inline publish() {
  truth[committed] = tag;
  drops_before[committed] = LOST(gate);
  committed++;
  commit = my_commit + 1
}

active [WRITERS] proctype writer() {
  byte tag = 1 + _pid, my_commit, my_gate;
  bool is_dropping;
  goto again;
finished:
  atomic {
    tag = tag + WRITERS;
    if
    :: is_dropping = false
    :: tag == 3 -> is_dropping = true /* It is larger than a sub-buffer. */
    fi
  }
again:
  atomic { my_commit = 0; my_gate = 0; tag <= EVENTS }
  STEP(my_commit = commit);
  STEP(my_gate = gate);
  if
  :: is_dropping ->
    BEGIN(IS_UNCHANGED);
#ifdef BUG_GATE_LEFT_OPEN
    IN_SEQUENCE(gate = my_gate + 2; goto finished)
#else
    IN_SEQUENCE(gate = (my_gate + 2) | 1; goto finished)
#endif
  :: !is_dropping && !IS_CLOSED(my_gate) && COUNT(my_commit) < CAPACITY ->
    BEGIN(IS_UNCHANGED);
    IN_SEQUENCE(data[PLACE(GENERATION(my_commit), COUNT(my_commit))] = tag);
#ifdef BUG_EARLY_COMMIT
    IN_SEQUENCE(publish());
    STEP(data[PLACE(GENERATION(my_commit), COUNT(my_commit)) + 1] = tag; goto finished)
#else
    IN_SEQUENCE(data[PLACE(GENERATION(my_commit), COUNT(my_commit)) + 1] = tag);
    IN_SEQUENCE(publish(); goto finished)
#endif
  :: else ->
    if
    :: IS_CLOSED(my_gate) && lost_before[ENTRY(GENERATION(my_commit))] == LOST(my_gate) ->
      BEGIN(IS_UNCHANGED);
      IN_SEQUENCE(gate = my_gate - 1; goto again)
    :: else
    fi;
#ifndef OVERWRITE
    STEP(if
         :: GENERATION(my_commit) + 1 >= consumed + SUB_BUFFERS -> is_dropping = true; goto again
         :: else
         fi);
#endif
    BEGIN(IS_UNCHANGED);
    IN_SEQUENCE(records_before[ENTRY(GENERATION(my_commit) + 1)] =
                    records_before[ENTRY(GENERATION(my_commit))] + COUNT(my_commit));
    IN_SEQUENCE(lost_before[ENTRY(GENERATION(my_commit) + 1)] = LOST(my_gate));
    IN_SEQUENCE(previous_size[ENTRY(GENERATION(my_commit) + 1)] = COUNT(my_commit));
    IN_SEQUENCE(commit = 4 * (GENERATION(my_commit) + 1); goto again)
  fi
}

/* Reader::SkipOverwritten. */
inline skip_overwritten() {
  if
  :: GENERATION(commit) >= generation + SUB_BUFFERS ->
    generation = GENERATION(commit) - SUB_BUFFERS + 1;
    offset = 0;
    pass_commit = (generation > GENERATION(pass_commit) -> commit : pass_commit);
    goto next_chunk
  :: else
  fi
}

active proctype reader() {
  byte pass_commit, pass_gate, generation, offset, records, dropped;
  byte before, lost, last, after, copy[2 * CAPACITY], i;
  bool flushes, is_final;
#define IS_IN_USE (generation == GENERATION(pass_commit))
pass:
  atomic {
    pass_commit = 0;
    if
    :: flushes = false
    :: flushes = true
    :: flushes = true; is_final = true; is_dead = true
    fi;
    pass_gate = gate
  }
  pass_commit = commit;
next_chunk:
  atomic {
    before = 0; lost = 0; last = 0; after = 0;
    for (i : 0 .. 2 * CAPACITY - 1) { copy[i] = 0 }
    i = 0;
#ifdef OVERWRITE
    skip_overwritten();
#else
    consumed = generation;
#endif
    if :: IS_IN_USE && !flushes -> goto pass :: else fi
  }
#ifdef BUG_EARLY_RELEASE
  consumed = (IS_IN_USE -> generation : generation + 1);
#endif
  before = records_before[ENTRY(generation)];
  lost = lost_before[ENTRY(generation)];
  last = (IS_IN_USE -> COUNT(pass_commit) : previous_size[ENTRY(generation + 1)]);
  atomic {
    after = (IS_IN_USE -> before + COUNT(pass_commit) : records_before[ENTRY(generation + 1)]);
    i = 2 * offset
  }
  do
  :: atomic { i < 2 * last -> copy[i] = data[PLACE(generation, 0) + i]; i++ }
  :: else -> break
  od;
  atomic {
#if defined(OVERWRITE) && !defined(BUG_COPY_UNCHECKED)
    skip_overwritten();
#endif
    if
    :: offset == 0 ->
#ifndef OVERWRITE
      assert(before == records);
#endif
      assert(before >= records);
      records = before /* The rest were overwritten, and are counted. */
    :: else
    fi;
    assert(after - records == last - offset && lost <= LOST(gate));
    dropped = (lost > dropped -> lost : dropped);
    for (i : offset .. last - 1) {
      /* Whole, in order, once, and after just the losses that came before it. */
      assert(records < committed && copy[2 * i] == truth[records]);
      assert(copy[2 * i + 1] == truth[records] && dropped == drops_before[records]);
      records++
    }
    if
    :: !IS_IN_USE -> generation++; offset = 0; goto next_chunk
    :: else -> offset = last
    fi;
    dropped = (LOST(pass_gate) > dropped -> LOST(pass_gate) : dropped);
    before = 0; lost = 0; last = 0; after = 0;
    if :: !is_final -> goto pass :: else fi;
    /* Wherever the writers died, each event that they finished is read or counted. */
    assert(records == committed && dropped == LOST(gate))
  }
}
