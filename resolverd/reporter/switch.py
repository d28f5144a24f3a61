"""When nothing may be filed."""

import os


def is_turned_off() -> bool:
    """By the person who runs the program, which outranks whatever its code says."""
    no = ("off", "0", "false", "no")
    reporting, do_not_track = (
        os.environ.get(name, "").strip().lower() for name in ("RESOLVERD_REPORTING", "DO_NOT_TRACK")
    )
    return reporting in no or do_not_track not in ("", *no)


def is_inside_a_playbook() -> bool:
    """A server that a playbook left running keeps its variables, but the run's notes file goes when the run ends."""
    if "RESOLVERD_RUN" in os.environ and (notes := os.environ.get("RESOLVERD_NOTES")):
        return os.path.exists(notes)
    return "RESOLVERD_RUN" in os.environ or "RESOLVERD_ERROR_ID" in os.environ
