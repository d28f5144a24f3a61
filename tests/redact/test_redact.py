import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.world import TOKEN

from resolverd.redact import MARK, mask_secrets, redact, redact_fields
from resolverd.state.ledger.attempt_log import HEAD_BYTES, TAIL_BYTES, AttemptLog

SECRET = "Zq81mVt0Lk"
KEY = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{SECRET * 6}\n{SECRET}==\n-----END RSA {'PRIVATE'} KEY-----"


@pytest.mark.parametrize(
    "token",
    [
        *(f"sk-ant-{SECRET * 3}", f"npm_{SECRET * 4}", f"xoxb-1-{SECRET}", f"eyJhbGciOi.{SECRET}.{SECRET}"),
        *(f"GOCSPX-{SECRET * 3}", f"sk-{SECRET}-{SECRET}", KEY, KEY[:80]),
        *(f"crsr_{'3f' * 32}", f"grok_{'3f' * 32}", f"grok_{SECRET}-{SECRET}_{SECRET * 2}"),
    ],
)
def test_a_token_needs_no_name(token):
    assert redact(f"got \x1b[31m{token}") == f"got {MARK}"


def test_a_token_in_place_of_a_urls_user_goes():
    assert redact(f"https://{SECRET * 3}@example.com/a.git") == f"https://{MARK}@example.com/a.git"


def test_a_colour_cannot_hide_a_known_secret():
    assert redact("got plain\x1b[1mword", ["plainword"]) == f"got {MARK}"


def test_a_patch_keeps_its_control_characters():
    assert (
        mask_secrets(f" red = '\x1b[31m'\r\n+token = '{SECRET}'\r\n") == f" red = '\x1b[31m'\r\n+token = '{MARK}'\r\n"
    )


def test_a_flood_of_names_is_masked_unread():
    scrubbed = redact("token, " * 8000 + f"password={SECRET}")
    assert scrubbed.count("token") < 6000
    assert SECRET not in scrubbed


def test_fields_are_scrubbed_by_name_and_by_content():
    fields = {"env": {"GITHUB_TOKEN": "plain", "os": "mac"}, "files": [TOKEN], "count": 1}
    assert redact_fields(fields) == {"env": {"GITHUB_TOKEN": MARK, "os": "mac"}, "files": [MARK], "count": 1}


def test_a_field_may_be_named_by_its_neighbour():
    def fields(value):
        return {"env": [{"name": "DB_PASSWORD", "value": value}], "pairs": [["x-api-key", value], ["accept", "json"]]}

    assert redact_fields(fields("plain")) == fields(MARK)


def test_the_logs_cut_cannot_part_a_secret_from_its_name(tmp_path):
    log = AttemptLog(tmp_path / "log", [])
    tail = "key:\n  plainword\n".ljust(TAIL_BYTES, "\n")
    log.feed(b"\n" * HEAD_BYTES)
    log.feed(b"\n" * HEAD_BYTES + f"api_{tail}".encode())
    assert log.end_command().split("left out]")[1].split() == [MARK]
    log.close()


@given(st.integers(1, 50))
def test_a_secret_split_between_reads_never_reaches_the_log(tmp_path_factory, size):
    path, output = tmp_path_factory.mktemp("log") / "log", f"a {TOKEN} b\n{KEY}\nend".encode()
    log = AttemptLog(path, [])
    for start in range(0, len(output), size):
        log.feed(output[start : start + size])
    assert log.end_command() == path.read_text() == f"a {MARK} b\n{MARK}\nend\n"
    log.close()
