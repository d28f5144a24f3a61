"""Runs in the guest: takes one command a line from the second serial port, and answers with its code and output."""

import json
import os
import subprocess
import tempfile
import tty


def main() -> None:
    port = os.open("/dev/ttyS1", os.O_RDWR | os.O_NOCTTY)
    tty.setraw(port)
    with open(port, closefd=False) as requests, open(port, "w", closefd=False) as replies:
        print(json.dumps([0, "ready"]), file=replies, flush=True)
        for line in requests:
            # A file, since a process left in the background would hold a pipe open.
            with tempfile.TemporaryFile("w+", errors="replace") as output:
                code = subprocess.call(json.loads(line), stdin=subprocess.DEVNULL, stdout=output, stderr=output)
                output.seek(0)
                print(json.dumps([code, output.read()]), file=replies, flush=True)


if __name__ == "__main__":
    main()
