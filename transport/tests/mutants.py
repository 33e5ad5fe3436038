"""Proves the transport's simulator: it must catch each of these ways to break the code.

    mutants.py generate FOLDER SOURCE...   joins the sources into one, with a switch for each mutant
    mutants.py check BINARY                runs each mutant until a seed fails

The invariants are off in a mutant, so only its effect counts, unless it is marked `by_invariant`.
"""

import os
import subprocess
import sys
from pathlib import Path

TRANSPORT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TRANSPORT.parent / "dsm" / "conformance"))
from breaks import Mutant  # noqa: E402

SEEDS = 20000
MUTANTS = [
    Mutant("runs-past-their-window", "core/path.cpp", "«runs_in_flight_ >= run_limit_»", "false"),
    Mutant(
        "arrived-frame-stays-in-flight",
        "core/path.cpp",
        "first_in_flight_) = «after»;",
        "before != nullptr ? after : &frame",
        by_invariant=True,
    ),
    Mutant(
        "frame-taken-for-arrived",
        "core/feedback.cpp",
        "(listed.arrived[bit / 64] >> (bit % 64) & 1) != «0»",
        "2",
    ),
    Mutant(
        "run-not-padded",
        "core/run.cpp",
        "(«longest_bytes_ - frame->bytes()»)",
        "0",
        by_invariant=True,
    ),
    Mutant(
        "run-too-long",
        "core/run.cpp",
        "«wire::max_run_bytes»",
        "wire::max_run_bytes + 9000",
        by_invariant=True,
    ),
    Mutant(
        "run-left-open",
        "core/transmit.cpp",
        "++link) «paths_[link].close_run(outbox(link))»",
        "void()",
        by_invariant=True,
    ),
    Mutant(
        "loan-ends-when-sent",
        "core/connection.hpp",
        "loans_.take(«replies().first_unperformed()»)",
        "replies().next_to_send()",
    ),
    Mutant(
        "loan-passes-a-fence",
        "node/node.cpp",
        "«has_borrowed» ? connection.on_lent",
        "false",
    ),
    Mutant(
        "loan-passes-an-inner-fence",
        "core/transmit.cpp",
        "if («frame.has_inner_fence» ||",
        "false",
    ),
    Mutant(
        "even-parts-too-long",
        "core/packer.cpp",
        "frames = («words + frame_words - 1») / frame_words",
        "words",
    ),
    Mutant(
        "reads-in-a-group",
        "node/node.cpp",
        "«is_plain(first) && is_plain(frame)»",
        "true",
    ),
    Mutant(
        "late-part-stored-again",
        "node/to_all/receiver.cpp",
        "if («number - from.base >= wire::max_window_parts» ||",
        "false",
    ),
    Mutant(
        "report-passes-a-failure",
        "node/to_all/receiver.cpp",
        "«Flags::backward_fence»",
        "Flags::none",
    ),
    Mutant(
        "tree-lacks-a-branch",
        "node/to_all/receiver.cpp",
        "if («child >= nodes»)",
        "child + 1 >= nodes",
    ),
    Mutant(
        "complete-when-one-node-has-it",
        "node/to_all/sender.cpp",
        "if («node_id(node) != peers_.self()») base =",
        "node == (index(peers_.self()) + 1) % readers_.size()",
    ),
]
WITHOUT_INVARIANTS = "!mutant.empty()" + "".join(
    f' && mutant != "{mutant.name}"' for mutant in MUTANTS if mutant.by_invariant
)


def switched(file, text):
    if file == "core/invariant.hpp":
        return text.replace("if (!holds)", f"if (!holds && !({WITHOUT_INVARIANTS}))")
    places = sorted(
        (mutant.span(text), mutant.name, mutant.new) for mutant in MUTANTS if mutant.file == file
    )
    for (start, end), name, new in reversed(places):
        text = f'{text[:start]}(mutant == "{name}" ? ({new}) : ({text[start:end]})){text[end:]}'
    return text


def generate(folder, sources):
    files = {
        file: switched(file, (TRANSPORT / file).read_text())
        for file in {"core/invariant.hpp", *(mutant.file for mutant in MUTANTS)}
    }
    files["all.cpp"] = (
        "#include <cstdlib>\n#include <string_view>\n"
        'const std::string_view mutant = std::getenv("MUTANT") ? std::getenv("MUTANT") : "";\n'
    ) + "".join(f'#include "{Path(source).relative_to(TRANSPORT)}"\n' for source in sources)
    for stale in Path(folder).rglob("*.?pp"):
        if stale.relative_to(folder).as_posix() not in files:
            stale.unlink()
    for file, text in files.items():
        path = Path(folder, file)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text() != text:
            path.write_text(text)


def first_failure(binary, name, count, first=1):
    command = [binary, str(count), str(first)]
    done = subprocess.run(
        command, env=os.environ | {"MUTANT": name}, capture_output=True, text=True
    )
    return next((line for line in done.stdout.splitlines() if line.startswith("seed ")), None)


def check(binary):
    survivors = []
    for name in dict.fromkeys(mutant.name for mutant in MUTANTS):
        failure = first_failure(binary, name, SEEDS)
        print(f"{name:<28}{failure or 'SURVIVED'}")
        if not failure:
            survivors.append(name)
        elif first_failure(binary, "", 1, int(failure.split()[1].rstrip(":"))):
            sys.exit("that seed fails without any mutant")
    return 1 if survivors else 0


if __name__ == "__main__":
    sys.exit(
        generate(sys.argv[2], sys.argv[3:]) if sys.argv[1] == "generate" else check(sys.argv[2])
    )
