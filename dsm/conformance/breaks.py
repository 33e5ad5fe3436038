"""The mutants: each breaks the protocol in one place, by replacing one expression."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

DSM = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Mutant:
    """In `file`, the expression that `place` has between « and » becomes `new`.

    Entries with one name break together. The simulator must catch each. If `suite` has
    options, the conformance suite must too.
    """

    name: str
    file: str
    place: str
    new: str
    suite: str | None = None
    # It breaks a rule without giving a wrong value, so the invariants stay on.
    by_invariant: bool = False

    def span(self, text: str) -> tuple[int, int]:
        """Where the expression is. Lines may be broken anywhere."""
        parts = [r"\s*".join(map(re.escape, part.split())) for part in re.split("[«»]", self.place)]
        found = list(re.finditer(r"{}\s*({})\s*{}".format(*parts), text))
        if len(found) != 1:
            raise SystemExit(
                f"the mutant {self.name} no longer applies: "
                f"{self.file} has `{self.place}` {len(found)} times, not once"
            )
        return found[0].span(1)


def lrc(name: str, file: str, place: str, new: str, suite: str | None = None) -> Mutant:
    return Mutant(name, f"coherence/lrc/{file}.cpp", place, new, suite)


def by_rule(mutant: Mutant) -> Mutant:
    return replace(mutant, by_invariant=True)


BOTH = "«Flags::backward_fence | Flags::forward_fence»"
NOTHING = "void()"
GATES = "coherence/direct_atomics.hpp"
# A deposit's fences also order the diffs before it, so some breaks show only with `dw` off.
EAGER = "--stages dw,rf,dd,nil"
LAZY = "--stages rf,dd,nil"

FENCES_AND_WAITS = [
    lrc("version-backward", "versions", BOTH, "Flags::forward_fence", LAZY),
    lrc("version-forward", "versions", BOTH, "Flags::backward_fence", LAZY),
    lrc("head-backward", "notice_log", BOTH, "Flags::forward_fence", EAGER),
    lrc("head-forward", "notice_log", BOTH, "Flags::backward_fence", EAGER),
    lrc("miss-forward", "fetches", "«Flags::forward_fence»", "Flags::none", LAZY),
    Mutant("stamp-backward", "net/messenger.cpp", "«Flags::backward_fence»", "Flags::none", LAZY),
    Mutant(
        "seed-backward",
        "coherence/homes/directory.cpp",
        "«Flags::backward_fence»",
        "Flags::none",
        LAZY,
    ),
    lrc("notice-wait", "acquirer", "«!awaited.has_value()»", "true", EAGER),
    lrc("home-wait", "acquirer", "«!landed()»", "false", LAZY),
    lrc(
        "version-check",
        "fetches",
        "«!Timestamp(messenger_.nodes()).covers(fetch.required)»",
        "false",
        LAZY,
    ),
    lrc(
        "served-version-check",
        "page_server",
        "«!tables_.versions.at_home().covers(required)»",
        "false",
    ),
    lrc("invalidation", "acquirer", "«state == State::dirty»", "false", LAZY),
    lrc("overtaken-fetch", "acquirer", "«state == State::fetching»", "false", LAZY),
    lrc("lost-notices", "acquirer", "} «mark_invalid(page)»; });", NOTHING),
    Mutant(
        "sc-invalidation",
        "coherence/sc/sc.cpp",
        "«std::min(copies_[message.page].right, left)»",
        "copies_[message.page].right",
        "--protocol sc",
    ),
    Mutant(
        "lock-acquire",
        "sync/locks.cpp",
        "«record.fresh.exchange(false)»",
        "record.fresh.exchange(false) && false",
    ),
    Mutant(
        "join-acquire",
        "sync/teams.cpp",
        "wait_for(worker); «messenger_.protocol().acquire()»; }",
        NOTHING,
    ),
]

# A copy that is taken in the middle of an interval, and then judged by comparing bytes.
TWINS_AND_COPIES = [
    lrc("restored-word", "home_copies", "return «!being_read» &&", "true"),
    lrc(
        "read-beside-twin", "home_copies", "«pages_.twin(page) != nullptr») distrust_twin", "false"
    ),
    Mutant(
        "copy-beside-twin",
        "coherence/lrc/home_copies.hpp",
        "Bytes(«pages_.twin(page)»,",
        "tables_.memory.data({page, 1}).data()",
    ),
    lrc("twin-before-diff", "home_copies", "&& «!diff_due»", "true"),
    lrc("diff-past-twin", "acquirer", "«copies_.expect_diff(page)»;", NOTHING),
    lrc("diff-not-in-twin", "home_copies", "«diff::apply(diff, twin, true)»", NOTHING),
    lrc("last-diff-unprotected", "intervals", "«!stays_writable»", "false"),
]

OPTIMISATIONS = [
    lrc("parcel-of-home", "parcels", "«applied[parcel.home]»", "0", LAZY),
    lrc("parcel-of-self", "parcels", "«versions_.published()[parcel.home]»", "0", LAZY),
    lrc(
        "parcel-of-others",
        "parcels",
        "«versions_.required(parcel.home)»",
        "Timestamp(messenger_.nodes())",
        LAZY,
    ),
    lrc("parcel-across-move", "parcels", "«parcel.generation != migration_.generation()»", "false"),
    lrc("parcel-not-in-twin", "parcels", "«diff::apply(news, twin, true)»", NOTHING),
    lrc(
        "move-after-notice",
        "migration",
        "«!has_claim(page)» || !is_valid_copy(pages_",
        "false",
    ),
    Mutant(
        "move-beside-fetch",
        "coherence/lrc/lrc.cpp",
        "«fetches_.await_all()»; // A thread",
        NOTHING,
        by_invariant=True,
    ),
    lrc("move-after-late-write", "lrc", "«tables_.log.head(tables_.self) != released»", "false"),
    lrc("update-order", "updates", "«entry->update.order»", "0"),
    lrc("update-before-home", "updates", "had_early_update = «true»", "false"),
    lrc(
        "shield-dropped-early",
        "early_diffs",
        "if («held[shields_[at].late_writer] < shields_[at].version») continue",
        "false",
    ),
    lrc("shield-for-all", "early_diffs", "«shields_[at].late_writer != landing.writer»", "false"),
    lrc("update-after-gap", "updates", "«!in_order»", "false"),
    lrc("update-after-gap", "acquirer", "«updates_.forget(page)»", NOTHING),
    lrc(
        "update-not-in-twin",
        "updates",
        "«diff::apply(entry->diff(), pages_.twin(page), true)»",
        NOTHING,
    ),
    lrc("update-beside-untracked", "page_server", "if («landing.pushed»)", "false"),
    lrc(
        "blind-without-notice",
        "intervals",
        "if («closing.changed») { tables_.note",
        "closing.changed && closing.compared",
    ),
    lrc(
        "guess-without-notice",
        "intervals",
        "blind_opens_.add(); «owe_notice({page, 1}, tables_.self)»",
        NOTHING,
    ),
    lrc(
        "copy-never-lapses",
        "intervals",
        "«owe_notice({page, 1}, tables_.self)»; return true",
        NOTHING,
    ),
    lrc(
        "joined-notice-too-short",
        "intervals",
        "extend(joined, «beyond», notice.home)",
        "PageRun{beyond.first, 0}",
    ),
    lrc(
        "planned-without-twin",
        "lrc",
        "«intervals_.fill_twins(twinned)»; pages_.grant(locked.pages()); });",
        NOTHING,
    ),
    lrc("lapse-while-homes-move", "lrc", "«intervals_.allow_lapses(Lapsing::none)»", NOTHING),
    by_rule(lrc("gift-without-copy", "spreading", "«fetches_.await_all()»", NOTHING)),
    lrc("zeros", "page_server", "«page.size() / 8»", "std::size_t{8}"),
    lrc("stamp-too-short", "stamps", "room, «stated_[index(to)]»", "heard_"),
    lrc(
        "atomic-before-diffs",
        "home_atomics",
        "«!tables_.versions.at_home().covers(earlier_diffs)»",
        "false",
    ),
    lrc("atomic-unreleased", "home_atomics", "if («owes») messenger_.release()", "false"),
    lrc("atomic-unacquired", "home_atomics", ": «protocol_.acquire()»; if (done", NOTHING),
    lrc("parked-after-store", "home_atomics", "may_park && «is_idle» &&", "true"),
    lrc("atomic-unnoticed", "home_atomics", "«publish(request.place.page)»", NOTHING),
    lrc(
        "atomic-before-own-write", "home_atomics", "publish(«place.page»); std::array", "page_at(0)"
    ),
    Mutant("atomic-home-behind", GATES, "«acquired_ >= seen»", "true"),
    Mutant("flush-unreleased", "sync/atomics.cpp", "«messenger_.release()»; Call call;", NOTHING),
    Mutant(
        "flush-unacquired",
        "sync/atomics.cpp",
        "«messenger_.protocol().acquire()»; rights_",
        NOTHING,
    ),
    Mutant("release-too-early", "net/messenger.hpp", "std::memory_order_relaxed) + «1»", "0"),
    Mutant(
        "stale-gossip", "net/wait_gossip.cpp", "«node_id(node) == to»", "node_id(node) != self_"
    ),
    Mutant("roster-outlives-start", "sync/teams.cpp", "«end_roster_(first.era)»", NOTHING),
    Mutant("roster-outlives-end", "sync/teams.hpp", "«end_roster_(0)»", NOTHING),
    Mutant("roster-of-some", "sync/teams.cpp", "if («can_run != workers»)", "false"),
    Mutant(
        "round-of-old-roster",
        "sync/barriers.cpp",
        "«!enter(message.era)») return; Channel&",
        "!enter(message.era) && false",
    ),
    Mutant("meeting-not-called-off", "sync/barriers.cpp", "era, «least»}", "never - 1"),
    Mutant("vote-not-passed-on", "sync/barriers.cpp", "(distance), «vote_»}", "false"),
    Mutant(
        "note-not-passed-on",
        "sync/barriers.cpp",
        "«with_note && note_»",
        "distance == 1 && note_",
    ),
    lrc("fork-unreleased", "lrc", "if («tables_.self == NodeId{0}») release()", "false"),
    Mutant(
        "fold-without-operand", "base/float_fold.cpp", "std::bit_cast<Number>(«operand»);", "old"
    ),
    Mutant(
        "fork-counted-as-release",
        "sync/barriers.cpp",
        "«is_fork_ && messenger_.self() != NodeId{0}») {",
        "false",
    ),
    Mutant(
        "early-acquire-is-the-last",
        "sync/locks.cpp",
        "«early_acquires_.add()»",
        "void(record.fresh = false)",
    ),
    Mutant("endless-tenure", "sync/locks.cpp", "«messenger_.fabric().set_alarm(left)»", NOTHING),
]

# Threads of one node work on pages side by side.
PARALLEL = [
    Mutant(
        "page-unlocked",
        "base/page_locks.hpp",
        "wanted) != 0) «waiter_.stall_until([&] { return ((seen = word) & wanted) == 0; })»",
        NOTHING,
    ),
    lrc("acquire-passes-closing", "acquirer", "«!pages_.is_locked(page)»", "true"),
    Mutant("chore-left-lying", "net/chores.cpp", "«--idle_ == 0»", "--idle_ == 0 && false"),
    lrc(
        "acquire-ends-before-batches",
        "acquirer",
        "one_at_a_time(«acting_»); lock.lock()",
        "*new Mutex(messenger_.waiter())",
    ),
    lrc(
        "release-ends-before-batches",
        "intervals",
        "one_at_a_time(«releasing_»); TablesLock lock(tables_.mutex); announce",
        "*new Mutex(tables_.messenger.waiter())",
    ),
    lrc("answer-before-bytes", "page_server", "«Flags::backward_fence»", "Flags::none"),
    Mutant(
        "twin-beside-sending",
        "coherence/lrc/home_copies.cpp",
        "|| «is_being_sent(page)»",
        "false",
        by_invariant=True,
    ),
]

LOANS = [
    lrc(
        "loan-without-notice", "fetches", "«intervals_.note_loan(wanted.run, fetch.home)»", NOTHING
    ),
    lrc("loan-outlives-notice", "acquirer", "«state == State::borrowed»", "false"),
    lrc("overtaken-loan-kept", "fetches", "«loans_.decline(declined)»", NOTHING),
    lrc("diff-in-lent-page", "page_server", "«pages_.is_lent(page)» ? loans_", "false"),
    lrc("diff-left-aside", "loans", "«lay_over(page, 0, tables_.memory.data({page, 1}))»", "false"),
    lrc(
        "return-before-bytes",
        "loans",
        "returned, wanted.bytes(), «Flags::backward_fence»",
        "Flags::none",
    ),
    lrc("return-to-another-home", "loans", "«!of_one_home.empty()» &&", "false"),
    lrc("copy-taken-for-loan", "page_server", "«wanted.borrows = way == loan»", "way == loan"),
    lrc("atomic-on-lent-page", "home_atomics", "«pages_.is_lent(place.page)»", "false"),
    lrc("parcel-over-loan", "parcels", "«intervals_.has_unannounced_loans()»", "false"),
    lrc("freed-beside-recall", "sealer", "«pages_[page].recalls != 0»", "false"),
]


def heap(name: str, file: str, place: str, new: str) -> Mutant:
    return Mutant(name, f"heap/{file}.cpp", place, new)


HOMES = "coherence/homes/directory.cpp"
# Freed pages are renewed, and small blocks go back to their owners.
HEAP = [
    heap("marker-backward", "renewal", "«Flags::backward_fence»", "Flags::none"),
    heap("marker-wait", "renewal", "«traffic == Traffic::none»", "true"),
    heap("forget-beside-fetch", "renewal", "«answers >= still_fetching»", "false"),
    heap("freed-memory-kept", "renewal", "«parts_.memory.discard(run)»", NOTHING),
    heap("freed-home-kept", "renewal", "«parts_.directory.forget(run)»", NOTHING),
    heap("freed-size-kept", "page_heap", "run) { «forget(run)»; on_freed", NOTHING),
    heap("return-unreleased", "arena", "«messenger_.release()»", NOTHING),
    heap("return-unacquired", "arena", "«messenger_.protocol().acquire()»", NOTHING),
    lrc("home-from-old-notice", "acquirer", "«!pages_.has_past(page)»", "true"),
    lrc("freed-parcel-kept", "sealer", "«parcels_.forget(run)»", NOTHING),
    lrc("freed-subscription-kept", "sealer", "«tables_.subscriptions.forget(part)»", NOTHING),
    Mutant(
        "sc-freed-right", "coherence/sc/sc.cpp", "«copies_[page].right != Access::none»", "false"
    ),
    lrc("freed-update-kept", "sealer", "«acquirer_.stop_updates(page)»", NOTHING),
    Mutant(
        "freed-claim-kept",
        "coherence/lrc/sealer.cpp",
        "«migration_.note_notice(page)»",
        NOTHING,
        by_invariant=True,
    ),
    Mutant("freed-page-guessed", "coherence/lrc/page_table.hpp", "&& «!is_sealed(page)»", "true"),
    Mutant("freed-home-told", HOMES, "traffic = «Traffic::sent»", "Traffic::none"),
    Mutant("claim-past-block", HOMES, "end < run.end() && «!has_edge_before(end)»", "true"),
]

RIGHTS = "sync/rights.cpp"
FLAGS = [
    Mutant("right-unreleased", RIGHTS, "«messenger_.release()»", NOTHING),
    Mutant("right-unacquired", RIGHTS, "«messenger_.protocol().acquire()»", NOTHING),
    Mutant("reader-not-recalled", RIGHTS, "|= «attempt.holders.readers»", "Nodes()"),
    Mutant("kept-right-given-twice", RIGHTS, "readable |= «~attempt.others_write»", "~Words()"),
    Mutant(
        "guard-beside-atomic",
        RIGHTS,
        "is_busy = «guard.atomics != 0»",
        "guard.atomics != 0 && !recall.guards",
    ),
    Mutant(
        "guard-beside-atomic",
        RIGHTS,
        "|| «has_direct_atomics»",
        "has_direct_atomics && !recall.guards",
    ),
    Mutant(
        "right-lost-in-atomic",
        RIGHTS,
        "is_busy = «guard.atomics != 0»",
        "guard.atomics != 0 && recall.guards",
    ),
    Mutant("update-of-raced-page", "coherence/lrc/readers.hpp", "«!pages_[page].is_raced»", "true"),
    Mutant("guard-lets-write", RIGHTS, "«!words_of(own->writable).all()»", "false"),
    Mutant("atomic-without-right", RIGHTS, "(«!guard.has_flags» ||", "true"),
    Mutant(
        "flags-unannounced", RIGHTS, "«!std::exchange(attempt.holders.announced, true)»", "false"
    ),
    Mutant(
        "implied-flush-unseen",
        "sync/atomics.cpp",
        "«rights_.require_token(of_implied_flushes, Rights::reading)»",
        NOTHING,
    ),
]

# A page's atomics run on one node at a time.
DELEGATIONS = [
    Mutant(
        "delegated-beside-atomic",
        "coherence/lrc/delegations.hpp",
        "«!direct_.close(page)»",
        "!direct_.close(page) && false",
    ),
    Mutant("returned-beside-atomic", GATES, "!= 0 && «close(page)» &&", "close(page) || true"),
    Mutant("release-not-owed", GATES, "if («releases(order)») owe_release()", "false"),
    lrc("returned-unpublished", "home_atomics", "«publish(recall.page)»", NOTHING),
    lrc("returned-unacquired", "home_atomics", 'back"); «direct_.note_peers_atomic()»', NOTHING),
    lrc(
        "home-ignores-delegate",
        "home_atomics",
        "«!delegations_.delegate(page)») { delegations_",
        "true",
    ),
]

SWEEPER = "sync/lock_sweeper.cpp"
# A node keeps within its memory.
MEMORY = [
    lrc(
        "evicted-without-diff",
        "eviction",
        "«pages_.move(page, State::condemned)»; condemned",
        "pages_.move(page, State::invalid)",
    ),
    by_rule(
        lrc("evicted-while-sent", "eviction", "else if («!copies_.is_being_sent(page)»", "true")
    ),
    by_rule(lrc("evicted-loan-not-copied", "eviction", "given_back, «Flags::copy»", "Flags::none")),
    lrc("evicted-while-arriving", "eviction", "«is_arriving(pages_.state(page))»", "false"),
    by_rule(
        lrc(
            "evicted-while-homes-move",
            "eviction",
            "is_paused = «tables_.eviction_pauses != 0»",
            "false",
        )
    ),
    lrc("spilled-while-lent", "eviction", "if («!is_lent» &&", "true"),
    lrc("spilled-while-delegated", "eviction", "&& «!is_delegated» &&", "true"),
    by_rule(
        lrc(
            "spilled-beside-atomic",
            "eviction",
            "«tables_.direct.close(page)»",
            "tables_.direct.close(page) || true",
        )
    ),
    lrc("spilled-without-diffs", "sealer", "if («for_spill») intervals_", "false"),
    lrc(
        "atomic-on-spilled-page", "home_atomics", "if («has_left(page)») return messenger_", "false"
    ),
    Mutant(
        "spill-beside-change",
        "net/spill_lock.hpp",
        "«state_.compare_exchange_strong(free, spilling)»",
        "(state_.fetch_or(spilling) & spilling) == 0",
    ),
    Mutant("token-withdrawn-unreleased", SWEEPER, "«messenger_.release()»", NOTHING),
    Mutant(
        "token-withdrawn-unannounced", SWEEPER, "«say_farewell()»; withdraw", "messenger_.release()"
    ),
    Mutant("token-withdrawn-while-held", SWEEPER, "Locks::queued) & «Locks::held»", "0"),
    Mutant(
        "token-withdrawn-while-wanted",
        "sync/handler_queue.cpp",
        "«records_[lock].last != holder»",
        "false",
    ),
    Mutant(
        "wanted-lock-loses-holder",
        "sync/locks.cpp",
        "record->holder.store(«&thread»,",
        "nullptr",
    ),
    Mutant("retiring-token-taken", "sync/locks.cpp", "if («record.retiring» ||", "false"),
    lrc("eviction-paused-early", "lrc", "«nodes.meet(0)»; eviction_.pause()", "0U"),
    Mutant("token-leaves-twice", "sync/locks.cpp", "|| «record.leaving»)", "false"),
    Mutant("requested-record-erased", SWEEPER, "|| «record.requested» ||", "false"),
]

MUTANTS = [
    *FENCES_AND_WAITS,
    *TWINS_AND_COPIES,
    *OPTIMISATIONS,
    *PARALLEL,
    *LOANS,
    *HEAP,
    *FLAGS,
    *DELEGATIONS,
    *MEMORY,
]
