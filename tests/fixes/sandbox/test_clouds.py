"""A confined Claude Code whose model is served by a cloud. Only the agent gets that cloud's credentials."""

import json

import pytest
from support.agent_clis import AgentCli, can_isolate
from support.model_server import say, write
from support.shop import CHECK, MEND, MENDED, make_shop, report_test_failure
from support.world import need

pytestmark = pytest.mark.slow
LOGINS = {
    ".aws/config": "[profile work]\nregion = eu-west-1\n",
    ".aws/credentials": "[work]\naws_access_key_id = dummy-id\naws_secret_access_key = dummy-secret\n",
    ".aws/sso/cache/token.json": "{}",
    ".config/gcloud/application_default_credentials.json": "{}",
}
VARIABLES = {"AWS_PROFILE": "work", "AWS_EC2_METADATA_DISABLED": "true", "GOOGLE_CLOUD_PROJECT": "shop"}
SHOW = f"cd; ls {' '.join(LOGINS)} 2>/dev/null; env | grep -oE '^(AWS_PROFILE|GOOGLE_CLOUD_PROJECT)'"


@pytest.fixture
def report(world):
    """Of a bug whose check fails if it sees any of the credentials."""
    for name, text in LOGINS.items():
        (world.home / name).parent.mkdir(parents=True, exist_ok=True)
        (world.home / name).write_text(text)
    shop = make_shop(world, checks={"test": f'test -z "$({SHOW})" && {CHECK}'})
    world.env |= VARIABLES
    return report_test_failure(shop)


def choose(world, where, variables):
    if where == "shell":
        world.env |= variables
    else:
        (world.home / ".claude").mkdir()
        (world.home / ".claude/settings.json").write_text(json.dumps({"env": variables}))


@pytest.mark.parametrize(
    ("where", "switch", "expected"),
    [
        ("shell", {"CLAUDE_CODE_USE_BEDROCK": "0"}, []),
        ("settings", {"CLAUDE_CODE_USE_BEDROCK": "1"}, [*list(LOGINS)[:3], "AWS_PROFILE"]),
        ("shell", {"CLAUDE_CODE_USE_VERTEX": "true"}, [list(LOGINS)[3], "GOOGLE_CLOUD_PROJECT"]),
    ],
)
def test_the_agent_gets_only_the_cloud_that_is_chosen(world, report, where, switch, expected):
    choose(world, where, switch)
    (marks := world.root / "marks").mkdir()
    scripted = world.tool("scripted", f"({SHOW}) >{marks}/saw; {MEND}")
    world.config(agent={"preset": "claude", "executable": str(scripted), "sandbox_allow": {"write": str(marks)}})
    world.once()
    assert report.status == "resolved", report.notes
    assert (marks / "saw").read_text().split() == expected


@pytest.mark.parametrize(
    ("cloud", "variables", "part", "sign"),
    [
        ("BEDROCK", {"AWS_REGION": "eu-west-1"}, "authorization", "Credential=dummy-id/"),
        (
            "VERTEX",
            {"CLOUD_ML_REGION": "global", "ANTHROPIC_VERTEX_PROJECT_ID": "shop", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1"},
            "path",
            "/projects/shop/locations/global/",
        ),
    ],
)
def test_the_real_cli_goes_to_the_cloud_though_a_key_is_at_hand(world, report, cloud, variables, part, sign):
    need(can_isolate(), "a network namespace")
    cli = AgentCli("claude", world.home)
    world.env |= cli.env | variables | {f"CLAUDE_CODE_USE_{cloud}": "1", f"ANTHROPIC_{cloud}_BASE_URL": cli.url}
    world.env["METADATA_SERVER_DETECTION"] = "none"
    world.config(agent={"preset": "claude", "executable": cli.executable}, pass_env=["METADATA_SERVER_DETECTION"])
    cli.script(write("till.py", MENDED), say("It added the count."))
    world.once(prefix=cli.prefix)
    assert report.status == "resolved", report.notes
    assert cli.requests(part)
    assert all(sign in each for each in cli.requests(part))
