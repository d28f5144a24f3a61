"""Makes up for two things that launchd lacks: an exit code after which it does not restart, and log rotation."""

import contextlib
import os
import stat

from resolverd.errors import UsageError

# The plist sets it.
_VARIABLE = "RESOLVERD_UNDER_LAUNCHD"
_MAX_LOG_BYTES = 1 << 20
_STDERR = 2


class UnderLaunchd:
    def __init__(self) -> None:
        # Taken out of the environment, so that a resolverd which a playbook starts has its usual exit codes.
        self._is_so = bool(os.environ.pop(_VARIABLE, ""))

    def empty_long_log(self) -> None:
        if self._is_so:
            with contextlib.suppress(OSError):
                status = os.fstat(_STDERR)
                if stat.S_ISREG(status.st_mode) and status.st_size > _MAX_LOG_BYTES:
                    os.ftruncate(_STDERR, 0)
                    os.lseek(_STDERR, 0, os.SEEK_SET)

    def exit_code(self, code: int) -> int:
        """A restart does not mend a bad config, and only 0 prevents one."""
        return 0 if self._is_so and code == UsageError.exit_code else code
