"""The moves between a fix's stages."""

import pytest

from resolverd.reports.fix_stage import (
    Fixing,
    InCloud,
    Merged,
    NotStarted,
    Publishing,
    ReadyToLand,
    Revising,
    advanced,
    in_making,
)


def test_a_stage_hands_on_what_was_paid_for_and_asked():
    stage = advanced(InCloud(agent="a", launched=True, request="7", tip="c"), ReadyToLand)
    assert stage == ReadyToLand(agent="a", launched=True, request="7", tip="c")


@pytest.mark.parametrize(("stage", "to"), [(NotStarted(), Publishing), (Fixing(), Merged), (Merged(), ReadyToLand)])
def test_a_move_that_is_not_in_the_table_is_refused(stage, to):
    with pytest.raises(ValueError, match="cannot go from"):
        advanced(stage, to)


@pytest.mark.parametrize(
    ("stage", "before"),
    [
        (Merged(heir_of="k"), NotStarted()),
        (ReadyToLand(launched=True), Fixing(launched=True)),
        (ReadyToLand(launched=True, request="7"), Revising(launched=True, request="7")),
        (Publishing(agent="a", proposed_at=1), InCloud(agent="a")),
    ],
)
def test_a_lost_fix_goes_back_to_whoever_made_it(stage, before):
    assert in_making(stage) == before
