"""What tells apart two faults that share a fingerprint."""

from pathlib import Path

import pytest

from resolverd.reports.report import make_report
from resolverd.reports.variant import Variant, addresses_in, variant_of

ADDRESSES = {
    "connect ECONNREFUSED 127.0.0.1:5432": {"5432"},
    "connect ECONNREFUSED ::1:6379": {"6379"},
    "dial tcp [::1]:6379: connection refused": {"6379"},
    "dial tcp db.internal:3306: i/o timeout": {"3306"},
    "listen EADDRINUSE: address already in use :::3000": {"3000"},
    "listen tcp :8080: bind: permission denied": {"8080"},
    "Port 5173 is in use": {"5173"},
    "HTTPConnectionPool(host='localhost', port=9200)": {"9200"},
    "Connect call failed ('127.0.0.1', 5432)": {"5432"},
    "GET http://api.test:8081/users failed": {"8081"},
    "postgres://app@10.0.0.7:5432/shop is unreachable": {"5432", "10.0.0.7"},
    "read tcp 127.0.0.1:51234->127.0.0.1:5432: connection reset": {"5432"},
    "at TCPConnectWrap.afterConnect (node:net:1555:16)": set(),
    "src/connect.ts:120: timeout": set(),
    "12:30:45 connection lost": set(),
    "2026-01-02T08:50:41Z connection lost": set(),
    "the report 12 has 5432 rows": set(),
}


@pytest.mark.parametrize(("text", "addresses"), ADDRESSES.items(), ids=ADDRESSES)
def test_the_addresses_in_a_message(text, addresses):
    assert set(addresses_in(text)) == addresses


def tool(command, **fields):
    return {"agent_context": {"command": command}, **fields}


FRAME = 'File "/srv/app/till.py", line 2, in total'
PAIRS = {
    "one says nothing": (tool("make", affected_files=["a.py"]), {}, True),
    "two tools": (tool("mcp__a__list"), tool("mcp__a__store"), False),
    "two scripts": ({"reproduce": "npm test"}, {"reproduce": "npm run build"}, False),
    "one tool with other flags": (tool("pytest -q"), {"reproduce": ["pytest", "-x"]}, True),
    "two tools at one frame": (tool("make", stack_trace=FRAME), tool("pytest", stack_trace=FRAME), True),
    "other files": ({"affected_files": ["a.py"]}, {"affected_files": ["b.py"]}, False),
    "one file spelt twice": ({"affected_files": ["./a.py:3", "b.py"]}, {"affected_files": ["/srv/app/a.py"]}, True),
    "other modules": ({"affected_modules": ["billing"]}, {"affected_modules": ["search"]}, False),
    "ports in the trace": ({"stack_trace": "connect ::1:5432"}, {"stack_trace": "connect ::1:6379"}, False),
    "one port in common": ({"stack_trace": "port 80, port 81"}, {"stack_trace": "port 80, port 82"}, False),
    "one host by two names": ({"stack_trace": "connect localhost:80"}, {"stack_trace": "connect 127.0.0.1:80"}, True),
}


@pytest.mark.parametrize(("one", "other", "agree"), PAIRS.values(), ids=PAIRS)
def test_which_reports_may_be_one_fault(one, other, agree):
    reports = (make_report({"error_message": "It failed", **fields}, "r.json") for fields in (one, other))
    stored, new = (variant_of(report, Path("/srv/app")) for report in reports)
    assert Variant.from_json(stored.to_json()).agrees_with(new) == agree
