import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.world import TOKEN

from resolverd.redact import MARK, redact, redact_fields
from resolverd.state.ledger.attempt_log import AttemptLog

SECRET = "Zq81mVt0Lk"
KEY = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{SECRET * 6}\n{SECRET}==\n-----END RSA {'PRIVATE'} KEY-----"


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"sk-ant-{SECRET * 3}",
            f"npm_{SECRET * 4}",
            f"xoxb-1-{SECRET}",
            f"eyJhbGciOi.{SECRET}.{SECRET}",
            KEY,
            KEY[:80],
        ),
        *(f"postgres://me:{SECRET}@db/x", f"redis://:p@{SECRET}@db", f"https://{SECRET * 3}@example.com/a.git"),
        f"machine example.com\n  login me\n  password {SECRET}",
        *(f"Authorization: Basic {SECRET}", f"-H 'bearer {SECRET}'", f"Cookie: id={SECRET}", f"/v1?key={SECRET}&a=1"),
        *(
            f"DB_PASSWORD={SECRET}",
            f"password: {SECRET}",
            f"apiKey = 'a {SECRET}'",
            f"STRIPE_KEY={SECRET}",
            f"DB_PASSWORD_PROD={SECRET}",
            f"curl -s -u bob:{SECRET} x",
        ),
        *(f'{{"access_token": "{SECRET}"}}', f'{{\\"secret\\":\\"{SECRET}\\"}}', f"login --token {SECRET}"),
        *(f'password := "{SECRET}"', f'password: str = "{SECRET}"', f'secret = b"{SECRET}"', f"token=`a {SECRET}`"),
        *(f"password=a&{SECRET}", f"Uid=sa;Pwd={SECRET};", f"dbPass: '{SECRET}'", f"<password>{SECRET}</password>"),
        *(f"postgres://me:a/{SECRET}@db/x", f"smtp://ann@example.com:{SECRET}@host", f"mysql -uroot -p{SECRET} db"),
        *(f"x --password 'a {SECRET}'", f"Command '['x', '--password', '{SECRET}']'", f"{{'Cookie': 'id={SECRET}'}}"),
        *(f"Invalid API key: {SECRET * 2}", f"Invalid token: {SECRET * 2}", f"stripeKey: '{SECRET * 2}'"),
        *(f"\x1b[31m{TOKEN[:4]}{SECRET * 4}", f"GOCSPX-{SECRET * 3}", f"sk-{SECRET}-{SECRET}"),
        f"invalid password: {SECRET}",
        *(f"hooks.slack.com/services/T0/{SECRET}", f"discord.com/api/webhooks/1/{SECRET}", f"/a?sig={SECRET}"),
        *(f"sshpass -p {SECRET} ssh", f"docker login -u me -p {SECRET}", f"CREATE USER a IDENTIFIED BY '{SECRET}'"),
        *(f"jwt={SECRET * 2}", f"sessionId: {SECRET * 2}", f"Basic {SECRET * 2}", f"signature={SECRET * 2}"),
        *(f"credentials={SECRET}", f"NPM_AUTH={SECRET}", f"\u017fecret={SECRET}"),
    ],
)
def test_secrets_are_scrubbed_once(text):
    assert SECRET not in redact(text)
    assert MARK in redact(text)
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "SyntaxError: Unexpected token: punc",
            "KeyError: 'API_KEY'",
            "cat: /etc/passwd: Permission denied",
            "./bin/get-token: Permission denied",
            "PASSWORD_MIN_LENGTH=12",
        ),
        *("token: undefined", "if password == given", "max_tokens: 4096", "http://localhost:3000/a@b", "risk-free"),
        *(
            "PWD=/srv/app",
            "pass=12 fail=0",
            "http://localhost:3000/@vite/client",
            "mysql --port 3306",
            "sk-learn-contrib-extras",
        ),
        *("--- PASS: TestList", "Unexpected token ILLEGAL", "token expired_at_midnight", "https://example.com/@a/b:c"),
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    ],
)
def test_what_explains_an_error_is_kept(text):
    assert redact(text) == text


def test_fields_are_scrubbed_by_name_and_by_content():
    fields = {"env": {"GITHUB_TOKEN": "plain", "os": "mac"}, "files": [TOKEN], "count": 1}
    assert redact_fields(fields) == {"env": {"GITHUB_TOKEN": MARK, "os": "mac"}, "files": [MARK], "count": 1}


@given(st.integers(1, 50))
def test_a_secret_split_between_reads_never_reaches_the_log(tmp_path_factory, size):
    path, output = tmp_path_factory.mktemp("log") / "log", f"a {TOKEN} b\n{KEY}\nend".encode()
    log = AttemptLog(path, [])
    for start in range(0, len(output), size):
        log.feed(output[start : start + size])
    assert log.end_command() == path.read_text() == f"a {MARK} b\n{MARK}\nend\n"
    log.close()
