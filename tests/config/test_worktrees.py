"""Which worktrees are listed, and with what settings and trust."""

import os
import shutil

import pytest
from support.world import Repo

from resolverd.config import discovery
from resolverd.config.file import load_config
from resolverd.config.repos import Setup
from resolverd.errors import UsageError
from resolverd.operations import repo_actions
from resolverd.operations.find import distinct_names


def setup_of(world, *arguments):
    world.config(state_dir=str(world.state), playbook_dirs=[], env_file=str(world.root / "env"))
    return Setup(load_config(str(world.config_file)), list(map(str, arguments)))


def trust_by_name(world, *arguments):
    setup = setup_of(world, *arguments)
    return {path.name: setup.trusts(listing) for path, listing in setup.listings().items()}


@pytest.mark.parametrize(
    ("path", "keys", "trusted"),
    [("app", {}, True), ("app", {"trust": False}, False), ("*", {}, False), ("*", {"trust": True}, True)],
)
def test_a_worktree_has_its_repos_entry_and_trust(world, app, path, keys, trusted):
    trees = [app.worktree(place) for place in (".trees/nested", "../beside", world.home / "far")]
    world.config(repos=[{"path": f"{world.root}/code/{path}", "max_attempts": 7, **keys}])
    assert trust_by_name(world) == dict.fromkeys(("app", "nested", "beside", "far"), trusted)
    # Naming a worktree, as `exec` does, lists it alone, and trusts it unless its repo's entry forbids that.
    named = setup_of(world, trees[2].path)
    [repo] = map(named.repo, named.listings().values())
    assert (repo.main, repo.settings.max_attempts, repo.trusted) == (app.path, 7, keys.get("trust", True))


def test_trust_is_the_repos_unless_a_worktree_has_its_own_entry(world, app):
    one, own = app.worktree("../one"), app.worktree("../own")
    world.config(repos=[f"{world.root}/code/*", {"path": str(own.path), "trust": False}])
    assert repo_actions.set_trust(setup_of(world, one.path), trusted=True) == [app.path]
    app.worktree(".trees/later")
    assert trust_by_name(world) == {"app": True, "one": True, "later": True, "own": False}
    repo_actions.set_trust(setup_of(world, one.path), trusted=False)
    assert not any(trust_by_name(world).values())


def test_a_pause_covers_a_repos_worktrees_or_one_alone(world, app):
    tree = app.worktree("../one")
    repo_actions.pause(setup_of(world, tree.path))
    assert list(map(setup_of(world).is_paused, (app.path, tree.path))) == [False, True]
    assert repo_actions.pause(setup_of(world, app.path)) == [app.path]
    assert setup_of(world).is_paused(app.worktree("../later").path)
    with pytest.raises(UsageError, match=f"resume {app.path}"):
        repo_actions.resume(setup_of(world, tree.path))
    repo_actions.resume(setup_of(world, app.path))
    assert not setup_of(world).paused.repos


def test_a_link_counts_only_if_both_ends_agree(world, app):
    real, taken = app.worktree(world.home / "real"), app.worktree("../taken")
    shutil.rmtree(taken.path)
    world.repo("taken", listed=False)
    shutil.copytree(real.path, world.root / "code/copy")
    Repo(world, world.root / "code").write(
        {
            "claims/.git": f"gitdir: {app.path}/.git\n",
            "forged/.git": "gitdir: fake/worktrees/x\n",
            "forged/fake/worktrees/x/HEAD": "ref: refs/heads/main\n",
            "forged/fake/worktrees/x/gitdir": "../../../.git\n",
            "forged/fake/worktrees/x/commondir": f"{app.path}/.git\n",
            "app/.git/worktrees/junk/gitdir": "\0",
        }
    )
    world.config(repos=[f"{world.root}/code/*", str(app.path)])
    strangers = dict.fromkeys(("taken", "copy", "claims", "forged"), False)
    assert trust_by_name(world) == {"app": True, "real": True} | strangers


@pytest.mark.parametrize(
    ("clone", "named", "listed"),
    [
        ("--bare app shop.git", "shop.git", {"one"}),
        ("--bare app shop/.bare; echo 'gitdir: ./.bare' > shop/.git", "shop", {"shop", "one"}),
        ("--separate-git-dir shop.git app shop", "shop", {"shop", "one"}),
    ],
)
def test_other_layouts_and_relative_links(world, app, clone, named, listed):
    app.sh(f"cd ..; git clone -q {clone}")
    shop = Repo(world, app.path.with_name(named))
    tree = shop.worktree(world.home / "one")
    entry = tree.sh("git rev-parse --absolute-git-dir").strip()
    back = os.path.relpath(tree.path / ".git", entry)
    tree.write({".git": f"gitdir: {os.path.relpath(entry, tree.path)}\n", f"{entry}/gitdir": f"{back}\n"})
    world.config(repos=[f"{shop.path.parent}/sho[p]{shop.path.suffix}"])
    assert trust_by_name(world) == dict.fromkeys(listed, False)
    repo_actions.set_trust(setup_of(world, shop.path), trusted=True)
    repo_actions.pause(setup_of(world, shop.path))
    assert trust_by_name(world) == dict.fromkeys(listed, True)
    assert setup_of(world).is_paused(tree.path)
    assert distinct_names([str(tree.path)]) == {str(tree.path): "shop:one"}


def test_each_change_of_the_worktrees_shows_without_listing_them(world, app, monkeypatch):
    monkeypatch.setattr(discovery, "is_recent", lambda stamp: False)
    setup = setup_of(world)
    for script, names in [
        ("git worktree add -q ../one", ["one"]),
        ("git worktree move ../one ../two", ["two"]),
        ("mv ../two ../three", []),
        ("git worktree repair ../three", ["three"]),
        ("rm -r ../three", []),
    ]:
        setup.listings()
        assert setup.has_same_matches()
        app.sh(script)
        assert not setup.has_same_matches()
        assert [path.name for path in setup.listings()] == ["app", *names]
