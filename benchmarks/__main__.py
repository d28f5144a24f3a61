import importlib
import sys

PARTS = (
    "latency",
    "drain",
    "scaling",
    "idle",
    "startup",
    "fixing",
    "sandbox",
    "workers",
    "checkup",
    "agent_hook",
    "page",
    "answers",
    "triage",
)

if unknown := set(sys.argv[1:]).difference(PARTS):
    sys.exit(f"there is no part called {unknown.pop()}; choose among {', '.join(PARTS)}")
for part in sys.argv[1:] or PARTS:
    print(f"## {part}", flush=True)
    importlib.import_module(f"benchmarks.{part}").main()
