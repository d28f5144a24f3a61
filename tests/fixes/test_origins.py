"""Where on the web a repo's origin is, and which GitHub may be told about it."""

import shutil
import threading

import pytest
from support.world import need

from resolverd.config.settings import GithubSettings
from resolverd.fixes.remote.address import Address
from resolverd.fixes.remote.origin import Origin
from resolverd.fixes.workspace.git import Git
from resolverd.resolver.runners.code_change.pull_request import NoPullError, repository_for

SSH_CONFIG = """Host github-work github.com-work
  HostName ssh.github.com
Host corp
  HostName github.acme.example
Host git.acme.example
  HostName 127.0.0.1
"""
PUBLIC, ENTERPRISE = "https://api.github.com", "https://github.acme.example/api/v3"


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://ann:token@GitHub.com/acme/shop.git", "github.com"),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "github.com"),
        ("git@github-work:acme/shop.git", "github.com"),
        ("ssh://git@github.com-work/acme/shop", "github.com"),
        ("gh:acme/shop", "github.com"),
        ("corp:acme/shop", "github.acme.example"),
        ("git@git.acme.example:acme/shop", "git.acme.example"),
    ],
)
def test_an_alias_is_seen_through(world, app, url, host):
    need(shutil.which("ssh"), "ssh")
    (world.root / "ssh_config").write_text(SSH_CONFIG)
    app.sh(f"git config core.sshCommand 'ssh -F {world.root}/ssh_config'; git remote add origin {url}")
    app.sh("git config url.git@github-work:.insteadOf gh:")
    origin = Origin(Git(app.path, world.env, threading.Event()))
    assert origin.address.web_url == f"https://{host}/acme/shop"


@pytest.mark.parametrize(
    ("host", "keys", "name"),
    [
        ("github.com", {}, "acme/shop"),
        ("github.acme.example", {"api_url": ENTERPRISE}, "acme/shop"),
        ("mirror.example", {"api_url": PUBLIC, "repository": "a/b"}, "a/b"),
        ("", {"repository": "a/b"}, "a/b"),
    ],
)
def test_the_repository_of_a_pull_request(host, keys, name):
    assert repository_for(GithubSettings(**keys), Address(host, "acme/shop")) == name


@pytest.mark.parametrize("keys", [{}, {"api_url": PUBLIC}, {"repository": "acme/shop"}])
def test_github_com_is_not_told_about_an_enterprise_repo(keys):
    with pytest.raises(NoPullError, match=ENTERPRISE):
        repository_for(GithubSettings(**keys), Address("github.acme.example", "acme/shop"))
