"""What `doctor` takes for an agent's login."""

import sys

import pytest


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "remedy", "enough"),
    [
        ("gemini", "needs a licence", "GOOGLE_CLOUD_PROJECT"),
        ("claude", "claude setup-token", "CLAUDE_CODE_USE_BEDROCK"),
    ],
)
def test_a_personal_google_login_is_none_and_a_cloud_is_one(world, app, preset, remedy, enough):
    (world.home / ".gemini").mkdir()
    for name in ("oauth_creds.json", "settings.json"):
        (world.home / ".gemini" / name).write_text("{}")
    world.config(agent={"preset": preset, "executable": str(world.tool("scripted", "false"))})
    assert remedy in " ".join(world.cli("doctor", code=int(sys.platform != "darwin")).stdout.split())
    world.env[enough] = "1"
    assert "no key or login" not in world.cli("doctor").stdout
