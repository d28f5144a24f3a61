"""Times as reporters write them."""

import pytest

from resolverd.util.times import format_time, parse_time


@pytest.mark.parametrize(
    "value",
    [
        *("2025-01-31T14:30:22Z", "2025-01-31t14:30:22.000z", "2025-01-31 14:30:22", "2025-01-31 15:30:22 +0100"),
        *("2025-01-31T14-30-22Z", "2025/01/31 14:30:22 UTC", "20250131_143022", "20250131T143022Z", 20250131143022),
        *(
            1738333822,
            "1738333822",
            1738333822000,
            "Fri, 31 Jan 2025 14:30:22 GMT",
            "Fri Jan 31 2025 16:30:22 GMT+0200 (EET)",
        ),
    ],
)
def test_times_are_read_as_meant(value):
    assert format_time(parse_time(value)) == "2025-01-31T14:30:22Z"


@pytest.mark.parametrize("value", [None, "", "soon", 0, 25122026, True, "nan", 1e300, "0001-01-01T00:00:00Z", {}])
def test_nonsense_is_no_time(value):
    assert parse_time(value) is None
