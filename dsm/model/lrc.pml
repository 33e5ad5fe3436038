/* Release, acquire and miss of dsm/protocol/lrc on three nodes, over unordered links.
 *
 * One page holds a word that a lock guards and a word that only node 1 uses. Every read must see
 * the last write. The search covers each program below, with each node as the page's home, and
 * with notices deposited or carried by the lock. Setting the variable WITHOUT_NAME, as in
 * WITHOUT_home_wait=1, removes one of these fences and waits from a search: */
bit version_backward, version_forward, head_backward, head_forward, miss_forward;
bit request_forward, pass_backward, notice_wait, home_wait, version_check;

#define NODES 3
#define MANAGER 0
#define NOBODY 255
/* A deposit holds one notice, so a reader may trust only the newest of the ring's two. */
#define RING 2
#define GUARDED 0
#define OWN 1

mtype = { diff, version, notice, head, read_versions, read_page, request, grant };
mtype = { untracked, fetching, clean, dirty };
mtype = { the_page, another_page };
mtype = { chain, relay, rewrite, false_sharing, ring_wraps };

#include "network.pml"

typedef Node {
  mtype state;
  byte word[2];
  byte twin[2];
  bool another_dirty;
  mtype log[4];
  byte published;
  bool unconfirmed;
  byte reads;
  /* For each writer. */
  byte log_head[NODES];
  mtype ring[NODES * RING];
  byte heard[NODES];
  byte applied[NODES];
  byte required[NODES];
  byte seen[NODES]
}

Node node[NODES];
byte home;
bool eager;
mtype program;
/* At the home. */
byte held[NODES];
/* What a sequential memory would hold. */
byte truth[2];

chan queue = [NODES] of { byte };
byte token = MANAGER;
bool locked;
byte stamp[NODES];

hidden byte i, j;

#define ME node[me]
#define COVERS(versions) \
  (versions[0] >= ME.required[0] && versions[1] >= ME.required[1] && versions[2] >= ME.required[2])

inline perform(from, to, op) {
  if
  :: op.kind == diff -> node[to].word[op.place] = op.value
  :: op.kind == version -> held[from] = op.value
  :: op.kind == notice -> node[to].ring[from * RING + op.place] = op.value
  :: op.kind == head -> node[to].log_head[from] = op.value
  :: op.kind == read_versions ->
     for (i : 0 .. NODES - 1) { node[from].seen[i] = held[i] }
     node[from].reads--
  :: op.kind == read_page ->
     node[to].state = (node[to].state == untracked -> clean : node[to].state);
     for (i : 0 .. 1) { node[from].word[i] = node[to].word[i] }
     node[from].reads--
  :: op.kind == request -> queue ! from
  :: op.kind == grant ->
     for (i : 0 .. NODES - 1) { node[to].heard[i] = stamp[i]; stamp[i] = 0 }
     token = to;
     locked = true
  fi
}

/* Release. */

inline append(page) {
  ME.log[ME.heard[me]] = page;
  ME.heard[me]++
}

inline deposit(page) {
  for (i : 0 .. NODES - 1) {
    if
    :: eager && i != me ->
       issue(me, i, notice, 0, (ME.heard[me] - 1) % RING, page);
       issue(me, i, head, FENCES(head_backward, head_forward), 0, ME.heard[me])
    :: else
    fi
  }
}

inline close_page() {
  append(the_page);
  if
  :: me == home -> ME.state = untracked
  :: else ->
     for (i : 0 .. 1) {
       if
       :: ME.word[i] != ME.twin[i] -> issue(me, home, diff, 0, i, ME.word[i])
       :: else
       fi;
       ME.twin[i] = 0
     }
     ME.published = ME.heard[me];
     issue(me, home, version, FENCES(version_backward, version_forward), 0, ME.published);
     ME.state = clean
  fi;
  deposit(the_page)
}

inline release() {
  if
  :: ME.state == dirty -> close_page()
  :: else
  fi;
  if
  :: ME.another_dirty -> ME.another_dirty = false; append(another_page); deposit(another_page)
  :: else
  fi;
  skip
}

/* Acquire. */

inline invalidate(writer, position) {
  if
  :: writer != home && position > ME.required[writer] ->
     ME.required[writer] = position;
     ME.unconfirmed = true
  :: else
  fi;
  if
  :: me != home && ME.state == dirty -> close_page(); ME.state = untracked
  :: me != home && ME.state != dirty -> ME.state = untracked
  :: else
  fi
}

#define HAS(writer) (writer == me || !eager || ME.log_head[writer] >= ME.heard[writer])
#define NOTICE(writer, at) (eager -> ME.ring[writer * RING + at % RING] : node[writer].log[at])

inline apply_notices() {
  for (j : 0 .. NODES - 1) {
    do
    :: j != me && ME.applied[j] < ME.heard[j] && HAS(j) ->
       if
       :: eager && ME.applied[j] + RING <= ME.log_head[j] ->
          /* The ring has wrapped: the writer may have changed anything. */
          invalidate(j, node[j].published);
          ME.applied[j] = node[j].heard[j]
       :: else ->
          if
          :: NOTICE(j, ME.applied[j]) == the_page -> invalidate(j, ME.applied[j] + 1)
          :: else
          fi;
          ME.applied[j]++
       fi
    :: else -> break
    od
  }
  skip
}

inline lock() {
  d_step { issue(me, MANAGER, request, FENCES(0, request_forward), 0, 0) }
  if
  :: d_step { ME.state == dirty; release() } /* by another worker of the node */
  :: true
  fi;
  d_step {
    token == me && locked && (!notice_wait || (HAS(0) && HAS(1) && HAS(2)));
    apply_notices()
  }
  me != home || !home_wait || COVERS(held)
}

inline unlock() { locked = false }

/* Miss. */

inline ask(what, fences) {
  issue(me, home, what, fences, 0, 0);
  ME.reads++
}

inline make_valid() {
  if
  :: atomic {
       me != home && ME.state == untracked;
       ME.state = fetching;
       if
       :: ME.unconfirmed && version_check -> ask(read_versions, FENCES(0, miss_forward))
       :: else -> ME.unconfirmed = false
       fi;
       ask(read_page, 0)
     }
     ME.reads == 0;
     if
     :: ME.unconfirmed && !COVERS(ME.seen) ->
        do
        :: d_step { ME.reads == 0 && !COVERS(ME.seen); ask(read_versions, FENCES(0, miss_forward)) }
        :: d_step { ME.reads == 0 && COVERS(ME.seen); ask(read_page, 0) }; break
        od
     :: else
     fi;
     atomic {
       ME.reads == 0;
       ME.unconfirmed = false;
       ME.state = clean;
       ME.seen[0] = 0; ME.seen[1] = 0; ME.seen[2] = 0
     }
  :: me == home || ME.state != untracked
  fi
}

inline read(which) {
  make_valid();
  assert(ME.word[which] == truth[which])
}

inline write(which) {
  read(which);
  d_step {
    if
    :: ME.state == clean ->
       ME.state = dirty;
       for (i : 0 .. 1) { ME.twin[i] = (me == home -> 0 : ME.word[i]) }
    :: else
    fi;
    truth[which]++;
    ME.word[which] = truth[which]
  }
}

/* The programs. A release in mid-section stands for another lock's leaving, or a signal. */

proctype worker(byte me) {
  if
  :: program == chain -> lock(); write(GUARDED); unlock()
  :: program == relay && me == 1 -> lock(); write(GUARDED); unlock()
  :: program == relay && me == 2 -> lock(); unlock()
  :: program == rewrite && me == 1 ->
     lock(); write(GUARDED); d_step { release() }; write(GUARDED); unlock()
  :: program == false_sharing && me == 1 -> write(OWN); lock(); read(GUARDED); read(OWN); unlock()
  :: program == false_sharing && me == 2 -> lock(); write(GUARDED); unlock()
  :: program == ring_wraps && me == 1 ->
     lock(); write(GUARDED); unlock();
     d_step { ME.another_dirty = true; release(); ME.another_dirty = true; release() }
  :: else -> lock(); read(GUARDED); unlock()
  fi
}

/* The token leaves when it is free and wanted, whatever its node's worker is doing by then. */
proctype passer() {
  byte me, next;
end:
  do
  :: d_step {
       token != NOBODY && !locked && nempty(queue);
       queue ? next;
       me = token;
       release();
       for (i : 0 .. NODES - 1) { stamp[i] = ME.heard[i] }
       issue(me, next, grant, FENCES(pass_backward, 0), 0, 0);
       token = NOBODY;
       me = 0;
       next = 0
     }
  od
}

proctype links(byte from; byte to) {
  byte chosen;
end:
  do
  :: atomic { BETWEEN(from, to).count > 0; deliver(from, to, chosen); skip }
  od
}

init {
  byte n;
  atomic {
    c_code {
      now.version_backward = !getenv("WITHOUT_version_backward");
      now.version_forward = !getenv("WITHOUT_version_forward");
      now.head_backward = !getenv("WITHOUT_head_backward");
      now.head_forward = !getenv("WITHOUT_head_forward");
      now.miss_forward = !getenv("WITHOUT_miss_forward");
      now.request_forward = !getenv("WITHOUT_request_forward");
      now.pass_backward = !getenv("WITHOUT_pass_backward");
      now.notice_wait = !getenv("WITHOUT_notice_wait");
      now.home_wait = !getenv("WITHOUT_home_wait");
      now.version_check = !getenv("WITHOUT_version_check");
    }
    if
    :: program = chain
    :: program = relay
    :: program = rewrite
    :: program = false_sharing
    :: program = ring_wraps
    fi;
    if :: eager = false :: eager = true fi;
    if :: home = 0 :: home = 1 :: home = 2 fi;
    for (n : 0 .. NODES - 1) { node[n].state = clean }
    for (n : 0 .. NODES * NODES - 1) { run links(n / NODES, n % NODES) }
    run passer();
    for (n : 0 .. NODES - 1) { run worker(n) }
  }
}
