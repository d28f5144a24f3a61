"""Tells by a line's words whether it complains, warns, advises, or only closes a run."""

import re

from resolverd.triage.general.rows import Row
from resolverd.triage.model import WARNING

# Words that are part of a name, as in src/errors/a.ts, http-errors or -Werror, say nothing.
_ALONE = r"(?<![\w/\\.@=-])(?:%s)(?![\w/\\@=-]|\.\w)"
_COMPLAINT = re.compile(
    _ALONE
    % (
        r"(?i:errors?|fatal|fail(?:s|ed|ing|ures?)?|cannot|can't|could ?n[o']t|unable to|denied|refus(?:ed|ing)|invalid"
        r"|not (?:found|installed|defined|set|recognized|supported|permitted|allowed|running|satisfied|an?|ok)"
        r"|no such|missing|unknown|unrecognized|unexpected|unsupported|undefined|unresolved|unauthorized|forbidden"
        r"|(?:does|did) ?n[o']t|timed out|aborted|aborting|crashed|killed|rejected|conflicts?|mismatch|incompatible"
        r"|already (?:in use|exists)|out of (?:memory|date|sync)|too many|no space|must be|is required|exceeded|illegal"
        r"|bad \w++|no solution"
        r"|expecting|unterminated|unclosed|malformed|corrupt(?:ed)?|incorrect|unavailable|unreachable|not present"
        r"|changed significantly|is outdated|is too (?:old|new)"
        r"|expected|would reformat|issues found|segmentation fault|core dumped|traceback|exception|panic)"
        r"|E(?:NO|ACCES|CONN|ADDR|EXIST|PERM|PIPE|TIMED)[A-Z]*+"
    )
)
# In the middle of a sentence these are as often its topic: "Add a page for unknown errors".
_TOPIC = re.compile(
    r"(?<=\w )(?<!\d )(?<!\b[Aa]n )(?<!\bis )(?<!\bare )(?<!\bwith )"
    r"(?:errors?|missing|unknown|invalid|expected|conflicts?|exception|failures?|undefined|not an?)\b"
)
_NONE_OF_THEM = re.compile(
    r"(?i)\b(?:0|no|zero|without) (?:\w++ )?(?:errors?|fail\w++|conflicts?|issues found|missing)\b"
    r"|\b(?:errors?|fail\w*+|missing)[:= ] *+0\b|\bas expected|\bexpected fail\w++"
)
_WARNING = re.compile(
    r"(?i:(?:\S++ ){0,3}?[\[(]?(?:warn(?:ing)?|deprecat\w++|notice)(?:\[\w++\]| [A-Z]++\d++)?[:\])]"
    r"|(?:cmake |php )?(?:warn(?:ing)?|deprecat\w++)\b)|(?:\S++ ){0,3}?\w*Warning: |\(!\)|\u26a0|W: |Exception ignored"
)
_ADVICE = re.compile(
    r"(?:[-=*>]++ )?(?i:hint|help|note|tip|info|usage|try|see|run|use|please|visit|learn more|read more|did you mean"
    r"|for (?:more|a full|further|help|details)|to (?:see|fix|get|resolve|debug|install|learn)|if (?:you|this|the)"
    r"|you (?:can|may|might|should|could)|re-?run|make sure|consider|get more help|more info\w*+|a complete log"
    r"|this is (?:probably|likely|most likely) not|this error (?:originates|happened)|there is likely|log files)\b"
    r"|\[Help \d|https?://\S++$|\(use |Node\.js v\d"
)
# Echoed commands, tests that passed, probes that may find nothing, quoted source, and rules.
_CHATTER = re.compile(
    r"[$+] |[\w@/.-]+@\d\S*+ [\w:-]++(?: /.*)?$|[\u2713\u2714\u221a]|ok\b|PASS\b|--- (?:PASS|SKIP)|=== [A-Z]|Subtest: "
    r"|\[ *+\d++%\] |\[\S++ [0-9a-f]{7,}\] |[0-9a-f]{7,40} |\S++ (?:note|info|help): "
    r"|-- |[Cc]hecking |(?:Compiling|Downloading|Downloaded|Collecting|Requirement already) |\d++ *+[|\u2502]|[\W_]*+$"
    r"|.*(?: PASSED\b| \.\.\. (?:ok|ignored|skipped)|[Rr]etrying|[Ff]alling back|\(ignored\)$|: Already exists$)"
)
# What says only that something failed, or repeats it for a wrapper.
_FOOTER = re.compile(
    r"\*\*\* (?:\[|Waiting)|ELIFECYCLE|_FIRST_FAIL(?!.*not found)|Lifecycle script|^undefined$"
    r"|CalledProcessError|subprocess-exited-with-error"
    r"|(?i:\bexit(?:ed)?(?: with)?(?: exit| error)? (?:code|status):? \(?[1-9]|returned (?:\d++ exit|a non-zero)"
    r"|non-zero (?:exit|code)|exited \([1-9]|\bcommand failed|\bbuild (?:failed(?:$|[.!]| with| in)|failure|stopped)"
    r"|build error occurred|^compilation (?:error|failed|failure|terminated)\W*+$|^failed to compile\W*+$|^aborting"
    r"|^could not compile|test failed, to rerun|errors occurred!|failed with errors|^failed at the |did not run succ"
    r"|^ignored the following|^failures?:?$|^errors?:$|there (?:are|were|was) (?:test|\d++) |^tests? (?:run|result):"
    r"|^(?:found )?\d++ (?:errors?|fail\w++|examples?|tests?|runs?)\b|\b\d++ failed|^\w++ with \d++ errors?)"
    r"|^FAIL(?:ED|URES)?\b|(?:^|\.\.\. | )FAILED$"
    r"|^(?:code|errno|syscall|path|command|cwd|signal|workspace|location) \S++"
    r"(?: -c .*)?$"
)
_SUCCESS = re.compile(
    r"(?i:\bbuilt in\b|\b(?:compiled|completed|finished|built|installed) successfully|^successfully |^done in \d"
    r"|\bbuild (?:success|succeeded|complete)|\b\d++ pass(?:ed|ing)\b|\ball (?:\w++ ){0,2}passed|^test result: ok"
    r"|\b0 (?:failures|errors)\b|^(?:\u2139 )?fail 0$)|^OK(?: \(.*)?$|^ok\s++\S++\s++[\d(]"
    r"|^PASS$|^Passed!|^Finished .*target"
)


def is_aside(row: Row) -> bool:
    """Whether the row is a warning, advice or chatter, and so no error whatever else it says."""
    return is_warning(row) or bool(_ADVICE.match(row.text) or _CHATTER.match(row.text))


def is_warning(row: Row) -> bool:
    # Prettier gives its verdict at the level of a warning.
    return (row.level == WARNING and "style issues found" not in row.text) or bool(_WARNING.match(row.text))


def complains(text: str) -> bool:
    return bool(_COMPLAINT.search(text) and _COMPLAINT.search(_NONE_OF_THEM.sub("", text)))


def mentions_failure(text: str) -> bool:
    return complains(_TOPIC.sub("", text))


def counts_none(text: str) -> bool:
    return bool(_NONE_OF_THEM.search(text))


def is_footer(text: str) -> bool:
    return bool(_FOOTER.search(text))


def is_success(text: str) -> bool:
    """Whether the text is a tool's verdict that all went well."""
    return bool(_SUCCESS.search(text)) and not complains(text)
