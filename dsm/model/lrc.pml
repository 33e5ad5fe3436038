/* Release, acquire, miss and loans of dsm/coherence/lrc on three nodes, over unordered links.
 *
 * One page holds a word that a lock guards and a word that only node 1 uses. Every read must see
 * the last write. The search covers each program below, with each node as the page's home, and
 * with notices deposited or carried by the lock. The variable PROGRAM limits it to one program.
 * Setting WITHOUT_NAME, as in WITHOUT_home_wait=1, removes one of the following. */

/* Fences. */
bit version_backward, version_forward, head_backward, head_forward, miss_forward;
bit request_forward, pass_backward, answer_backward, recall_backward, return_backward;
/* Waits. */
bit notice_wait, home_wait, version_check;
/* The rules of a loan. */
bit loan_notice, recalls, keep_aside, give_back, track_returned;
/* Without a handler at the home, a miss is a remote read (the stage rf), and nothing is lent. */
bit miss_handler;

#define NODES 3
#define MANAGER 0
#define NOBODY 255
/* A deposit holds one notice, so a reader may trust only the newest of the ring's two. */
#define RING 2
#define GUARDED 0
#define OWN 1

mtype = { diff, version, notice, head, read_versions, read_page, request, grant };
mtype = { fetch, refusal, page_bytes, answer, recall, returned, not_held };
/* Away from its home, an untracked page is invalid. */
mtype = { untracked, fetching, clean, dirty, borrowed, lent };
mtype = { the_page, another_page };
mtype = { chain, relay, rewrite, false_sharing, ring_wraps, come_back };

#include "network.pml"

typedef Node {
  mtype state;
  byte word[2];
  byte twin[2];
  bool another_dirty;
  bool unannounced_loan;
  mtype log[5];
  byte published;
  bool unconfirmed;
  /* Answers that a miss is waiting for. */
  byte awaited;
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
byte borrower;
/* The words of diffs that came during the loan. Zero stands for none, since no store writes it. */
byte aside[2];
/* What a sequential memory would hold. */
byte truth[2];

chan queue = [NODES] of { byte };
byte token = MANAGER;
bool locked;
byte stamp[NODES];

hidden byte i, j;

#define ME node[me]
#define HOME node[home]
#define COVERS_FOR(who, versions) \
  (versions[0] >= node[who].required[0] && versions[1] >= node[who].required[1] && \
   versions[2] >= node[who].required[2])
#define COVERS(versions) COVERS_FOR(me, versions)

/* The handlers of a miss and of a loan. */

inline send_page(sender, receiver) {
  issue(sender, receiver, page_bytes, 0, node[sender].word[0], node[sender].word[1])
}

/* A recall carries the fetch that it is made for, and its answer brings that back. */
inline serve(asker, borrows) {
  if
  :: HOME.state == lent && recalls ->
     issue(home, borrower, recall, FENCES(recall_backward, 0), asker, borrows)
  :: else ->
     if
     :: asker == home -> HOME.awaited--
     :: asker != home && borrows && (HOME.state == untracked || HOME.state == clean) ->
        HOME.state = lent;
        borrower = asker;
        send_page(home, asker);
        issue(home, asker, answer, FENCES(answer_backward, 0), 0, true)
     :: else ->
        HOME.state = (HOME.state == untracked -> clean : HOME.state);
        send_page(home, asker);
        issue(home, asker, answer, FENCES(answer_backward, 0), 0, false)
     fi
  fi
}

/* The asker is NOBODY if the page goes back unasked. */
inline send_home(holder, asker, borrows) {
  send_page(holder, home);
  issue(holder, home, returned, FENCES(return_backward, 0), asker, borrows)
}

inline take_back(holder) {
  assert(HOME.state == lent && borrower == holder);
  for (i : 0 .. 1) {
    HOME.word[i] = (aside[i] != 0 -> aside[i] : HOME.word[i]);
    aside[i] = 0
  }
  borrower = 0;
  HOME.state = (track_returned -> clean : untracked)
}

inline perform(from, to, op) {
  if
  :: op.kind == diff ->
     if
     :: HOME.state == lent && keep_aside -> aside[op.place] = op.value
     :: else -> HOME.word[op.place] = op.value
     fi
  :: op.kind == version -> held[from] = op.value
  :: op.kind == notice -> node[to].ring[from * RING + op.place] = op.value
  :: op.kind == head -> node[to].log_head[from] = op.value
  :: op.kind == read_versions ->
     for (i : 0 .. NODES - 1) { node[from].seen[i] = held[i] }
     node[from].awaited--
  :: op.kind == read_page ->
     node[to].state = (node[to].state == untracked -> clean : node[to].state);
     for (i : 0 .. 1) { node[from].word[i] = node[to].word[i] }
     node[from].awaited--
  :: op.kind == fetch ->
     if
     :: version_check && !COVERS_FOR(from, held) -> issue(home, from, refusal, 0, 0, op.value)
     :: else -> serve(from, op.value)
     fi
  :: op.kind == refusal -> issue(to, home, fetch, 0, 0, op.value)
  :: op.kind == page_bytes -> node[to].word[0] = op.place; node[to].word[1] = op.value
  :: op.kind == answer ->
     node[to].state = (op.value -> borrowed : clean);
     node[to].unannounced_loan = node[to].unannounced_loan || (op.value && loan_notice);
     node[to].awaited--
  :: op.kind == recall ->
     if
     :: node[to].state == borrowed ->
        node[to].state = (op.value -> untracked : clean);
        send_home(to, op.place, op.value)
     :: else -> issue(to, home, not_held, FENCES(recall_backward, 0), op.place, op.value)
     fi
  :: op.kind == returned ->
     take_back(from);
     if
     :: op.place != NOBODY -> serve(op.place, op.value)
     :: else
     fi
  :: op.kind == not_held -> serve(op.place, op.value)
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

inline publish() {
  ME.published = ME.heard[me];
  issue(me, home, version, FENCES(version_backward, version_forward), 0, ME.published)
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
     publish();
     ME.state = clean
  fi;
  deposit(the_page)
}

inline release() {
  /* One notice does for the whole loan, however many releases it outlasts. */
  if
  :: ME.unannounced_loan ->
     ME.unannounced_loan = false;
     append(the_page);
     publish();
     deposit(the_page)
  :: else
  fi;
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
     ME.unconfirmed = !miss_handler
  :: else
  fi;
  if
  :: me != home && ME.state == dirty -> close_page(); ME.state = untracked
  :: me != home && ME.state == clean -> ME.state = untracked
  :: ME.state == borrowed && give_back -> ME.state = untracked; send_home(me, NOBODY, false)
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
  ME.awaited++
}

inline read_remotely() {
  atomic {
    ME.state = fetching;
    if
    :: ME.unconfirmed && version_check -> ask(read_versions, FENCES(0, miss_forward))
    :: else -> ME.unconfirmed = false
    fi;
    ask(read_page, 0)
  }
  ME.awaited == 0;
  if
  :: ME.unconfirmed && !COVERS(ME.seen) ->
     do
     :: d_step { ME.awaited == 0 && !COVERS(ME.seen); ask(read_versions, FENCES(0, miss_forward)) }
     :: d_step { ME.awaited == 0 && COVERS(ME.seen); ask(read_page, 0) }; break
     od
  :: else
  fi;
  atomic {
    ME.awaited == 0;
    ME.unconfirmed = false;
    ME.state = clean;
    ME.seen[0] = 0; ME.seen[1] = 0; ME.seen[2] = 0
  }
}

inline ask_handler(wants_loan) {
  ME.awaited++;
  if
  :: me == home -> serve(me, wants_loan)
  :: else -> ME.state = fetching; issue(me, home, fetch, 0, 0, wants_loan)
  fi
}

inline store(which) {
  if
  :: ME.state == clean ->
     ME.state = dirty;
     for (i : 0 .. 1) { ME.twin[i] = (me == home -> 0 : ME.word[i]) }
  :: else
  fi;
  truth[which]++;
  ME.word[which] = truth[which]
}

#define ABSENT (me == home -> ME.state == lent : ME.state == untracked)

/* A recall may take the page away again before it is used. Whether to borrow is the policy's
 * choice, so a write tries both. */
inline use(which, writes) {
  do
  :: d_step {
       ME.awaited == 0 && !ABSENT;
       assert(ME.word[which] == truth[which]);
       if
       :: writes -> store(which)
       :: else
       fi;
       skip
     }
     break
  :: d_step { ME.awaited == 0 && ABSENT && miss_handler; ask_handler(false); skip }
  :: d_step { ME.awaited == 0 && ABSENT && miss_handler && writes; ask_handler(true); skip }
  :: atomic { ABSENT && !miss_handler; read_remotely() }
  od;
  skip
}

#define read(which) use(which, false)
#define write(which) use(which, true)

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
  :: program == come_back && me == 1 ->
     lock(); write(GUARDED); unlock(); lock(); read(GUARDED); unlock()
  :: program == come_back && me == 2 -> lock(); write(GUARDED); unlock()
  :: program == come_back && me == 0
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

bool skipped;
#define RUN(name) \
  program = name; c_code { now.skipped = getenv("PROGRAM") && strcmp(getenv("PROGRAM"), #name); }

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
      now.answer_backward = !getenv("WITHOUT_answer_backward");
      now.recall_backward = !getenv("WITHOUT_recall_backward");
      now.return_backward = !getenv("WITHOUT_return_backward");
      now.loan_notice = !getenv("WITHOUT_loan_notice");
      now.recalls = !getenv("WITHOUT_recalls");
      now.keep_aside = !getenv("WITHOUT_keep_aside");
      now.give_back = !getenv("WITHOUT_give_back");
      now.track_returned = !getenv("WITHOUT_track_returned");
      now.miss_handler = !getenv("WITHOUT_miss_handler");
      now.notice_wait = !getenv("WITHOUT_notice_wait");
      now.home_wait = !getenv("WITHOUT_home_wait");
      now.version_check = !getenv("WITHOUT_version_check");
    }
    if
    :: RUN(chain)
    :: RUN(relay)
    :: RUN(rewrite)
    :: RUN(false_sharing)
    :: RUN(ring_wraps)
    :: RUN(come_back)
    fi;
    if :: eager = true :: eager = false fi;
    if :: home = 0 :: home = 1 :: home = 2 fi;
    for (n : 0 .. NODES - 1) { node[n].state = clean }
    /* Only a miss can borrow the page, so node 1 starts without a copy. */
    node[1].state = (home != 1 && miss_handler -> untracked : clean);
    if
    :: skipped
    :: else ->
       for (n : 0 .. NODES * NODES - 1) { run links(n / NODES, n % NODES) }
       run passer();
       for (n : 0 .. NODES - 1) { run worker(n) }
    fi
  }
}
