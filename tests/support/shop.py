"""A small Python project with one bug, and scripted fixers for it."""

BROKEN = "def total(price, count):\n    return price + count\n\n\n\n\ndef label():\n    return 'EUR'\n"
MENDED = BROKEN.replace("+", "*")
CHECK = "python -m unittest discover --quiet --start-directory tests --top-level-directory ."


def case(price, count, expected):
    return (
        "import unittest\n\nimport till\n\n\nclass Till(unittest.TestCase):\n"
        f"    def test_total(self):\n        self.assertEqual(till.total({price}, {count}), {expected})\n"
    )


# A test that fails on BROKEN, and one that passes on it.
NOTICES, OVERLOOKS = case(3, 4, 12), case(2, 2, 4)


def replace(file, old, new):
    edit = "import sys; f, a, b = sys.argv[1:]; t = open(f, newline='').read(); "
    edit += "open(f, 'w', newline='').write(t.replace(a, b))"
    return f"python -c \"{edit}\" {file} '{old}' '{new}'"


def put(file, text):
    return f"cat > {file} <<'END'\n{text}END\n"


# The shell command that turns BROKEN into MENDED.
MEND = replace("till.py", "price + count", "price * count")


def make_shop(world, test=NOTICES, name="shop", **settings):
    repo = world.repo(name, **{"checks": {"test": CHECK}} | settings)
    repo.commit({"till.py": BROKEN, "tests/__init__.py": "", "tests/test_till.py": test, ".gitignore": "*.pyc\n"})
    return repo


def report_test_failure(repo, **fields):
    return repo.file("AssertionError: 7 != 12", **{"category": "test"} | fields)


def script(world, name, body):
    """Writes a fixer that records each start in `world.runs`, and each brief in `briefs`. Returns its path."""
    file = world.root / name
    file.write_text(f"#!/bin/sh\nset -e\necho {name} >> {world.trail}\ncat >> {world.root}/briefs\n{body}\n")
    file.chmod(0o755)
    return str(file)


def hook(world, body, **keys):
    world.config(fix_feature_bug={"command": script(world, "hook", body), **keys})


def agent(world, body, **keys):
    world.config(agent={"command": [script(world, "agent", body)], **keys})


def in_checkout(repo, script):
    """Returns a command with which a fixer plays somebody else, at work in the user's checkout."""
    return f"(cd {repo.path}; {script})"


def briefs(world):
    return (world.root / "briefs").read_text()


def branches(repo):
    return repo.sh("git branch --list 'resolverd/*' --format='%(refname:short)'").split()


def source(repo):
    return (repo.path / "till.py").read_text()
