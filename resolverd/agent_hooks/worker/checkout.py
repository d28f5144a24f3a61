"""Whether resolverd may act in the checkout that an agent is in, and under which config."""

from dataclasses import dataclass
from pathlib import Path

from resolverd.config.file import load_config
from resolverd.config.repos import Listing, Repo, Setup
from resolverd.operations.variables import use_variables
from resolverd.reporter.feedback import watcher_of
from resolverd.reporter.settings import settings_for
from resolverd.util.worktrees import main_checkout


@dataclass(frozen=True)
class Checkout:
    # Of this checkout alone.
    setup: Setup
    repo: Repo
    is_watched: bool

    @property
    def may_act(self) -> bool:
        is_on = self.repo.resolving and settings_for(self.repo.path, self.repo.path).enabled
        return self.repo.trusted and is_on and not self.setup.is_paused(self.repo.path)


def checkout_at(root: Path) -> Checkout:
    own = Setup(load_config(None))
    watcher = watcher_of(root, own)
    usual = watcher or own
    # Nobody has named this repo to us: an agent goes wherever it is sent. So being in it earns no trust.
    listing = usual.listings().get(root) or Listing(root, None, exact=False, main=main_checkout(root))
    use_variables(usual)
    return Checkout(Setup(usual.config, [str(root)]), usual.repo(listing), watcher is not None)
