"""Runs measurements, stores their results in bench/results, and rewrites the docs' figures.

  scripts/bench                      lists the measurements, and which are out of date
  scripts/bench agent logs.speed     runs a whole suite, and one measurement
  scripts/bench traffic.regret seeds=10
  scripts/bench speed                runs each timed measurement whose code has changed
  scripts/bench reward               the same for the others, except the slow ones
  scripts/bench docs                 only rewrites the docs

Public data sets are read from the folder NEURALBANDIT_DATA.
"""

import argparse
import ast
import sys
import time
import traceback

from bench.harness import pages
from bench.harness.measurements import Measurement, Missing, find

GROUPS = {"speed", "reward"}


def main() -> int:
    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("words", nargs="*", metavar="NAME or ARGUMENT=VALUE")
    parser.add_argument("--dry", action="store_true", help="show the results, and store nothing")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, dry; by default, of all")
    parser.add_argument("--check", action="store_true", help="fail if docs and results disagree")
    options = parser.parse_intermixed_args()
    pairs = [word.split("=", 1) for word in options.words if "=" in word]
    arguments = {key: ast.literal_eval(value) for key, value in pairs}
    names = [word for word in options.words if "=" not in word]
    takes_all = not names or not GROUPS.isdisjoint(names)
    known = find(None if takes_all else {name.partition(".")[0] for name in names})

    if options.check:
        stale = [page.name for page, _ in pages.outdated()]
        if stale:
            print(f"{', '.join(stale)}: not as in bench/results; run scripts/bench docs")
        return len(stale)
    if not names and not options.quick:
        for one in known.values():
            state = "" if one.is_current() else "code changed" if one.stored() else "not measured"
            print(f"{one.name:32}{one.group:8}{state:14}{', '.join(one.defaults)}")
        return 0

    chosen = [] if names else list(known.values())
    for name in names:
        if name in GROUPS:
            chosen += [one for one in known.values() if one.group == name and not one.is_current()]
        elif name != "docs":
            named = [one for one in known.values() if name in (one.name, one.suite)]
            chosen += named or parser.error(f"nothing is called {name}")
    for key in arguments:
        if not any(key in one.defaults for one in chosen):
            parser.error(f"none of these takes {key}")

    stores = not (options.dry or options.quick)
    failed = [one.name for one in chosen if not run(one, arguments, options.quick, stores)]
    if stores:
        for page, text in pages.outdated():
            page.write_text(text, encoding="utf-8")
            print(f"Rewrote {page.name}")
    if failed:
        print(f"Failed: {', '.join(failed)}")
    return len(failed)


def run(one: Measurement, arguments: dict[str, object], quick: bool, stores: bool) -> bool:
    """A failure does not stop the measurements after it."""
    print(f"\n## {one.name}", flush=True)
    started = time.perf_counter()
    own = {key: value for key, value in arguments.items() if key in one.defaults}
    try:
        entry = one.run({**one.quick, **own} if quick else own)
        if stores:
            one.store(entry)
        figures = one.figures(entry)
    except Missing as error:
        print(f"Skipped: {error}")
        return True
    except Exception:
        traceback.print_exc()
        return False
    for key, value in figures.items() if isinstance(figures, dict) else [("", figures)]:
        print(f"\n{pages.markdown(value)}\n" if isinstance(value, list) else f"{key}: {value}")
    print(f"{one.name} took {time.perf_counter() - started:.1f} s", flush=True)
    return True


if __name__ == "__main__":
    sys.exit(main())
