"""The page's views over 10,000 reports, a tenth of them failed."""

import re
import statistics
import time

import httpx

from benchmarks.rig import RESOLVERD, temporary_rig


def main() -> None:
    with temporary_rig() as rig:
        for folder in rig.repos(10):
            rig.fill(folder, 900, "resolved", resolution_status="resolved")
            rig.fill(folder, 100, resolution_status="failed")
        time.sleep(2)  # A file younger than this is read again each time.
        with rig.running(RESOLVERD, "ui", "--no-open", ready="token="):
            link = re.findall(r"http://\S+", (rig.home / "log").read_text())[0]
            with httpx.Client(base_url=link.partition("/?")[0], trust_env=False, timeout=120) as browser:
                browser.get(link)
                for path in ("/", "/r/e5000", "/trends"):
                    first, *later = (
                        browser.get(path).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(10)
                    )
                    print(f"{path}: {statistics.median(later):.0f} ms; the first took {first:.0f} ms")
