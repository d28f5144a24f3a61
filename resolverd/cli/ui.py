"""`ui`, and starting the web server for it or for the daemon."""

import contextlib
import functools
import importlib.util
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from resolverd.cli import output
from resolverd.cli.options import config_option, load_setup, named_config, repos_argument
from resolverd.daemon.signals import Signals
from resolverd.errors import UsageError

if TYPE_CHECKING:
    from resolverd.config.repos import Setup

_WEB_PACKAGES = ("starlette", "uvicorn", "jinja2", "prometheus_client")


@click.command()
@repos_argument
@click.option("--listen", metavar="[HOST:]PORT", help="Serve it here. Default: the daemon's page, else a free port.")
@click.option("--no-open", is_flag=True, help="Only print the link.")
@config_option
def ui(repos: tuple[str, ...], listen: str | None, no_open: bool) -> None:
    """Open the page that shows what happened, and what needs you."""
    from resolverd.config.reloading import LiveSetup

    # The daemon's page opens in spite of a broken edit, and says what is broken.
    if not listen and not repos and (url := _daemon_url(setup := load_setup(salvage=True))):
        _open_page(setup, url, no_open)
        return
    # Named now, since a reload runs on a thread that has no command line.
    load = functools.partial(load_setup, repos, config=named_config())
    live = LiveSetup(load, lambda _: _with_valid_playbooks(load()))
    setup = live.current
    if setup.arguments:
        setup.require_repos()
    signals = Signals(reload_on_hangup=False)
    with serve_web(live.follow, listen or "127.0.0.1:0", is_daemon=False) as url:
        output.say_on_stderr("serving the page until Ctrl-C")
        _open_page(setup, url, no_open)
        signals.stop.wait()


def serve_web(setup: Callable[[], "Setup"], listen: str, *, is_daemon: bool) -> contextlib.AbstractContextManager[str]:
    if missing := [name for name in _WEB_PACKAGES if importlib.util.find_spec(name) is None]:
        raise UsageError(
            f"the page and intake need {missing[0]}; install resolverd with its extra: "
            "pipx install --force '.[web]', or pip install '.[web]'"
        )
    from resolverd.web.server import serving

    return serving(setup, listen, is_daemon=is_daemon)


def _with_valid_playbooks(setup: "Setup") -> "Setup":
    setup.playbook_loader.require_valid()
    return setup


def _daemon_url(setup: "Setup") -> str | None:
    import socket

    from resolverd.config.file import host_and_port
    from resolverd.state.daemons import live_daemons
    from resolverd.web.address import connectable_host, url_of

    if not setup.config.http.listen or not live_daemons(setup.state):
        return None
    host, port = host_and_port(setup.config.http.listen)
    with contextlib.suppress(OSError), socket.create_connection((connectable_host(host), port), timeout=2):
        return url_of(host, port)
    return None


def _open_page(setup: "Setup", url: str, no_open: bool) -> None:
    import threading
    import webbrowser

    from resolverd.web.credentials import Credentials

    link = f"{url}/?token={Credentials.load(setup.config.token_path).link_token()}"
    output.say(link)
    if not no_open:
        # With some browsers this returns only when their window is closed.
        opening = threading.Thread(target=webbrowser.open, args=[link], daemon=True)
        opening.start()
        opening.join(3)
