"""Gathers from the repo what tie.py judges by."""

from resolverd.fixes.change import is_test_file
from resolverd.fixes.proof.matching import without_echoed_source
from resolverd.fixes.proof.proving_tests import proving_tests, source_of
from resolverd.fixes.proof.tie import TieFacts, names_in
from resolverd.fixes.proof.trial import Evidence, Trial
from resolverd.fixes.syntax.definitions import functions_in
from resolverd.reports.outcome import Proof

_DEFINES = "def|class|function|fn|func|struct|enum|trait|interface|const|type"


def facts_for(trial: Trial, evidence: Evidence) -> TieFacts:
    change, tests = trial.change, evidence.tests
    sources = [*map(source_of, proving_tests(trial, evidence)), *(each.id for each in tests)]
    if evidence.proof is Proof.REGRESSION_TEST:  # A table of cases, or a data file, lies outside the test itself.
        sources += ["\n".join([file.path, *file.added]) for file in trial.parts.tests]
    edited = [
        each.qualified_name
        for file in trial.parts.code
        for each in functions_in(file.path, file.new or "")
        if each.text not in (file.old or "")
    ]
    names = "|".join(names_in(trial.report))
    lines = change.trees.matches(change.snapshot, rf"({_DEFINES}) +({names})") if names else []
    return TieFacts(
        errors=[each.error for each in tests] or [without_echoed_source(evidence.failed.run.output)],
        trace="\n".join(each.trace for each in tests) or evidence.failed.run.output,
        test_source="\n".join(sources),
        edited_functions=edited,
        edited_paths=[file.path for file in trial.parts.code],
        defined={text.split()[-1] for path, text in lines if not is_test_file(path)},
    )
