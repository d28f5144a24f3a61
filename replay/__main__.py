import argparse
import dataclasses
import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from replay import commits, made_up, summary, trial
from replay.git import SetupError

_HERE = Path(__file__).parent
_Case = TypeVar("_Case", bound=trial.Case)


def main() -> int:
    options = _options()
    root = Path(tempfile.mkdtemp(prefix="replay-")).resolve()
    results: Sequence[tuple[trial.Case, trial.Outcome]]
    try:
        if options.fakes:
            cases = [case for case in made_up.load(options.folder or _HERE / "fakes") if options.only in case.name]
            results = _run_all(cases, root, options)
            print("", *summary.of_made_up(results), sep="\n")
        else:
            results = _run_all(commits.load(options.list, options.folder, root / "deps", options.only), root, options)
            print("", *summary.of_commits(results), sep="\n")
    except SetupError as error:
        sys.exit(str(error))
    finally:
        if options.keep:
            print(f"\nThe checkouts, homes and logs are in {root}")
        else:
            shutil.rmtree(root, ignore_errors=True)
    if options.json:
        rows = [{"name": case.name, **dataclasses.asdict(outcome)} for case, outcome in results]
        options.json.write_text(json.dumps(rows, indent=2) + "\n")
    return int(any(outcome.verdict == "error" for _, outcome in results))


def _run_all(cases: Sequence[_Case], root: Path, options: argparse.Namespace) -> list[tuple[_Case, trial.Outcome]]:
    def run(number: int, case: _Case) -> tuple[_Case, trial.Outcome]:
        # Not named for the case: the path shows in tracebacks, where its words could match the report's.
        folder = root / str(number)
        outcome = trial.run(case, folder, options.resolverd, options.sandbox)
        print(summary.line(f"{case.name} [{number}]" if options.keep else case.name, outcome), flush=True)
        if not options.keep:
            shutil.rmtree(folder, ignore_errors=True)
        return case, outcome

    if not cases:
        raise SetupError("there is no case to run")
    with ThreadPoolExecutor(options.jobs) as pool:
        return list(pool.map(run, range(len(cases)), cases))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="replay", description="Counts resolverd's verdicts on known changes.")
    add = parser.add_argument
    add("folder", nargs="?", type=Path, help="holds the installed clones; with --fakes, other made-up cases")
    add("list", nargs="?", type=Path, default=_HERE / "commits.json", help="the commits, with their reports")
    add("--fakes", action="store_true", help="run the made-up cases")
    add("--only", default="", metavar="SUBSTRING", help="run the cases that have this in their names")
    add("--jobs", type=int, default=1, metavar="N", help="how many run at once")
    add("--json", type=Path, metavar="FILE", help="write each outcome there, with its notes")
    add("--sandbox", choices=("off", "auto", "required"), default="off", help="the config's key")
    add("--keep", action="store_true", help="keep the checkouts, homes and logs")
    add("--resolverd", default=str(Path(sys.executable).with_name("resolverd")), metavar="PATH")
    options = parser.parse_intermixed_args()
    if not options.fakes and not options.folder:
        parser.error("name the folder of clones, or say --fakes")
    if not (program := shutil.which(options.resolverd)):
        parser.error(f"{options.resolverd} is not a program")
    options.resolverd = Path(program).absolute()
    return options


if __name__ == "__main__":
    sys.exit(main())
