"""The ways in which a secret is written, and the text that only looks like one. Every value is made up."""

import json

import pytest

from resolverd.redact import MARK, redact
from resolverd.state.ledger.attempt_log import AttemptLog

GENERATED, CHOSEN, WORD = "Zq81mVt0Lk", "madeup22", "madeupword"

# The name and the syntax leave no doubt, so even a plain word in place of § is a secret.
CERTAIN = [
    # A name, a sign and a value.
    *("DB_PASSWORD=§", "DB_PASSWORD_PROD=§", "STRIPE_KEY=§", "NPM_AUTH=§", "credentials=§", "\u017fecret=§"),
    *("password: §", "apiKey = 'a §'", "dbPass: '§'", '{"access_token": "§"}', "token=`a §`", "password=a&§"),
    *('password := "§"', 'password: str = "§"', 'secret = b"§"', "'password' => '§',", "API_TOKEN ?= §"),
    *("export SECRET_KEY_BASE='§'", '$env:API_KEY = "§"', 'os.environ["API_TOKEN"] = "§"', "-Ddb.password=§"),
    *("spring.datasource.password=§", "//registry.example/:_authToken=§", "client-key-data: §", "X-Api-Key: §"),
    *("password                  = §", "**Password:** §", 'const token: string = "§";', "API key: §", "psk=§"),
    *('secret = """§"""', "password: \u201c§\u201d", "User(name='ann', password='§')", "password='§"),
    *("PASSWORD=§(1)", "password: §[1]!", "{user: ann, password: My§, port: 1}", "{'password': [u'§']}"),
    # Phrases.
    *("password: correct horse §", "Bad config: passphrase: correct horse §", "PASSPHRASE=correct horse §"),
    *("secret = my little §", "mnemonic: apple river §", "password: c0rrect § staple", "Password=my own §;Server=db"),
    # The next lines.
    *("api_key:\n  §", '"password":\n    "§"', "db:\n  password: >-\n    a\n    §", "token: |\r\n  §\r\n"),
    *("web-1  | api_key:\nweb-1  |   §", "  12 | secret:\n  13 |   §", "const apiKey =\n  '§';"),
    "private_key: |\n" + "  line\n" * 12 + "  §",
    # Defaults.
    *("secret = process.env.JWT_SECRET || '§'", "token: env.TOKEN ?? `§`", 'password = os.getenv("PW") or "§"'),
    *('os.environ.get("DB_PASSWORD", "§")', "${DB_PASSWORD:-§}", "PASSWORD=${PW:-§}", "password: ${PW:§}"),
    *('password: str = Field(default="§")', "env('API_TOKEN', default='§')"),
    'variable "db_password" {\n  type    = string\n  default = "§"\n}',
    # Pairs and arguments.
    *("headers=[('x-api-key', '§')]", "define('DB_PASSWORD', '§');", 'setPassword("§")', "auth=('ann', '§')"),
    *('HTTPBasicAuth("ann", "§")', "[(b'x-auth-token', b'§')]"),
    # Entries, attributes and elements.
    *("- name: DB_PASSWORD\n  value: §", "- value: §\n  name: DB_PASSWORD", '{"name": "API_TOKEN", "value": "§"}'),
    *('{\n  "Name": "/prod/db/password",\n  "Type": "SecureString",\n  "Value": "§"\n}', "password:\n  value: §"),
    *("ParameterKey=DbPassword,ParameterValue=§", '<add key="ApiKey" value="§"/>', '<db password="§"/>'),
    *('<input type="password" name="p" value="§">', '<input value="§" type="password">', "<password>§</password>"),
    *('<meta name="csrf-token" content="§">', '<wsse:Password Type="text">§</wsse:Password>'),
    *("<secret>\n  §\n</secret>", "<token><![CDATA[§]]></token>", "<key>Password</key>\n<string>§</string>"),
    *("<name>db.password</name>\n<value>§</value>", '<property name="password">§</property>'),
    # Columns.
    *("user,password,role\nann,§,admin", 'id;note;api_key\n1;"a;b";x\n2;c;§', "user\ttoken\nann\t§"),
    *("| user | password |\n|---|---|\n| ann | § |", " id | secret\n----+-------\n  1 | §\n(1 row)"),
    "user,password\n" + "ann,\n" * 12 + "bob,§",
    "INSERT INTO users (name, password) VALUES ('a, b', 'x'), ('bob', '§');",
    # Directives.
    *("ENV DB_PASSWORD §", "set -gx API_TOKEN §", "requirepass §", "aws configure set aws_secret_access_key §"),
    *("machine example.com\n  login me\n  password §", "default login me password §", '#define WIFI_PASS "§"'),
    *("CREATE USER a IDENTIFIED BY '§'", "alter role a with password '§';", "db.example:5432:shop:ann:§"),
    # Dumps, forms and protocols.
    *('["password"]=>\n  string(8) "§"', 'Content-Disposition: form-data; name="password"\r\n\r\n§\r\n--b'),
    *("> USER ann\n> PASS §", "&#039;password&#039; =&gt; &#039;§&#039;", "snmp-server community § RO"),
    *(
        "jwt.sign(payload, '§')",
        "bcrypt.hash('§', 10)",
        "12:00:01 user,password\n12:00:02 ann,§",
        "net user ann § /add",
    ),
    # Commands.
    *("login --token §", "x --password 'a §'", "Command '['x', '--password', '§']'", "keytool -storepass §"),
    *("mysql -uroot -p§ db", "sshpass -p § ssh -p 22", "docker login -u me -p §", "redis-cli -h db -a § ping"),
    *("curl -s -u bob:§ x", "curl x \\\n  --user 'bob:§'", "sqlcmd -S db -U sa -P §", "ldapsearch -x -w §"),
    *("['mysql', '-u', 'root', '-p§']", "openssl rsa -passin pass:§", "htpasswd -bc file ann §", "unzip -P § a.zip"),
    *("echo § | docker login --password-stdin", "echo 'root:§' | chpasswd", "sqlplus scott/§@orcl"),
    # Connection strings.
    *("postgres://me:§@db/x", "redis://:p@§@db", "postgres://me:a/§@db/x", "smtp://ann@example.com:§@host"),
    *("app:§@tcp(db:3306)/shop", "jdbc:oracle:thin:scott/§@db:1521:x", "Uid=sa;Pwd=§;", "Uid=sa;Pwd={a;§};"),
    *("host=db user=app password=§ dbname=shop", "jdbc:mysql://db/x?user=a&password=§", "AccountKey=§==;Suffix=x"),
    # HTTP.
    *("Authorization: Basic §", "Cookie: id=§", "{'Cookie': 'id=§'}", "Set-Cookie: sid=§; Path=/", "curl -b 'sid=§' x"),
    *("('Authorization', 'Token §')", "/v1?key=§&a=1", "/a?sig=§", "next=%2Fa%3Fpassword%3D§"),
    *("hooks.slack.com/services/T0/§", "discord.com/api/webhooks/1/§", "{&quot;password&quot;:&quot;§&quot;}"),
]
# Prose and code are written like these too, so the value needs a digit or a symbol.
LIKELY = [
    *("Incorrect API key provided: §", "invalid password: §", "Invalid token: §", "the password is §", "pass: §"),
    *("Your password has been reset to §.", "using token §", "Password for user ann: §", "Password:\n§"),
    *("| password | § |", "password,§", "['password', '§']", 'if password == "§":', "-H 'bearer §'", "token -> §"),
    *("NAME   TOKEN      AGE\nci     §   3d", " password\n----------\n §", "api_token = SecretStr('§')"),
    *("tool -u ann -p §", "ann:§@db.example:5432/shop", "smtp.login('ann', '§')", "passwords:\n  - §"),
    *("<td>DB_PASSWORD</td><td>§</td>", "DB_PASSWORD ..... §", "gh secret set API_TOKEN --body §", "a1 LOGIN ann §"),
    *("cy.get('[name=password]').type('§')", '~ password = "old" -> "§"', "Expected password 'x' but got '§'"),
    *("PDO->__construct('mysql:host=db', 'root', '§')", "Admin login: ann / §", "username ann secret 0 §"),
]
# Only the value gives these away.
DOUBTFUL = [
    *("key=§", "stripeKey: '§'", "jwt=§", "sessionId: §", "Basic §", "signature=§", "tool -p §", "tokens: ['§']"),
    *("'§' is not a valid API key", "the token that the server sent, §, was refused", "api_keys:\n- §"),
    "prepared AUTH LOGIN challenge: '§'",
]
SHAPES = [
    *((shape, secret) for shape in CERTAIN for secret in (GENERATED, WORD)),
    *((shape, secret) for shape in LIKELY for secret in (GENERATED, CHOSEN)),
    *((shape, GENERATED) for shape in DOUBTFUL),
]

LOOK_ALIKES = [
    # Errors.
    *("KeyError: 'password'", "KeyError: 'API_KEY'", "Unexpected token '<'", "SyntaxError: Unexpected token: punc"),
    *("Unexpected token ILLEGAL", "token expired_at_midnight", "TokenExpiredError: jwt expired", "token: undefined"),
    *("cat: /etc/passwd: Permission denied", "./bin/get-token: Permission denied", "password: must not be empty"),
    *("Access denied for user 'root'@'db' (using password: YES)", 'password authentication failed for user "app1"'),
    *("cannot refresh the token: context deadline exceeded", 'secret "db-creds-2" not found', "API_KEY is not set"),
    "login failure: CURSOR_API_KEY is not set",
    *('{"password": "This field is required."}', "API_TOKEN: unbound variable", "the token must be base64 or sha256"),
    *("error: option --password requires an argument", "usage: x [--token TOKEN] [--password <password>]"),
    *("Property 'token' does not exist on type 'OAuth2Client'", 'duplicate key value violates "users_email_key"'),
    *("token expired at 2026-01-02T03:04:05Z", "bad token, request id: 8fK3d9sLq2", "Enter password:\nERROR 1045"),
    # Source lines.
    *(
        "token: str",
        "def login(user: str, password: str) -> Token:",
        "password?: string;",
        "token: Optional[str] = None",
    ),
    *('    password = request.form["password"]', "    token = get_token(user)", "const token = await fetchToken();"),
    *("connect(user=user, password=password)", "self.secret = settings.SECRET_KEY", "if password == given"),
    *("    if not token:\n        raise ValueError", "apiKey: process.env.API_KEY,", "fields = ('password', 'email')"),
    *("import token, tokenize\nimport os, sys", 'token = os.environ.get("API_TOKEN", "")', "credentials: 'include'"),
    '  File "auth/token.py", line 12, in refresh_token\n    return session.post(url)',
    # Settings that are about a secret, or stand in for one.
    *("max_tokens=100", "max_tokens: 4096", "PASSWORD_MIN_LENGTH=12", "token_type: bearer", "PWD=/srv/app"),
    *("password: ${DB_PASSWORD}", "token: ${{ secrets.GITHUB_TOKEN }}", "password=********", "secretName: tls-cert1"),
    *("- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password", "key: linux-node-20-modules"),
    *("- name: API_TOKEN\n- name: PORT\n  value: 8080", "credentials:\n  user: ann", "POSTGRES_PASSWORD_FILE=/run/pw"),
    *("| id | integer |\n| password | text |\n| email | text |", '<input type="password" name="p"><input value="Go">'),
    # Commands.
    *("mkdir -p dir", "mkdir -p Zq81mVt0Lk", "ssh -p 2222 host1", "docker run -u app -p 8080:80 web", "mysql -p shop"),
    *(
        "mysql --port 3306",
        "pytest -p no:cacheprovider",
        "tsc -p tsconfig.json",
        "docker login --password-stdin ghcr.io",
    ),
    # Tests, paths and packages.
    *(
        "--- PASS: TestList",
        "pass=12 fail=0",
        "PASS src/token.test.ts",
        "tests/test_auth.py::test_password_reset PASSED",
    ),
    *(
        "FAILED test_token.py::test_refresh_token - assert 1 == 2",
        "test_secret: ok",
        "src/token.ts:12:3 - error TS2304",
    ),
    *("http://localhost:3000/a@b", "http://localhost:3000/@vite/client", "https://example.com/@a/b:c", "risk-free"),
    *("sk-learn-contrib-extras", "commit 3f786850e387550fdab836ed7e6dc881de23001b", "git@github.com:ann/app2.git"),
    *("node:20-alpine3@sha256:abc", "uses: actions/setup-node@v4", "js-tokens@4.0.0", "dist/token-B4xk9Qz1.js  2 kB"),
    *("grok_4_fast_non_reasoning_latest_model_name_2", "grok_ParseMultilineApacheAccessLogPatterns"),
]


def coloured(text):
    """Puts a colour on each side of every sign and quote, as `jq -C` and a syntax highlighter do."""
    return "".join(f"\x1b[1;34m{each}\x1b[0m" if each in ":=\"'" else each for each in text)


WAYS = {
    "plain": redact,
    "among other lines": lambda text: redact(f"Starting.\n{text}\nDone."),
    "coloured": lambda text: redact(coloured(text)),
    "in JSON": lambda text: redact(json.dumps({"log": text}, ensure_ascii=False)),
    "coloured, in JSON": lambda text: redact(json.dumps({"log": coloured(text)}, ensure_ascii=False)),
}


@pytest.mark.parametrize("way", WAYS)
def test_no_shape_gets_through(way):
    assert [shape for shape, secret in SHAPES if secret in WAYS[way](shape.replace("§", secret))] == []


def test_no_shape_gets_through_a_byte_at_a_time(tmp_path):
    log, leaked = AttemptLog(tmp_path / "log", []), []
    for shape, secret in SHAPES:
        for byte in shape.replace("§", secret).encode():
            log.feed(bytes([byte]))
        leaked += [shape] if secret in log.end_command() else []
    log.close()
    assert leaked == []


def test_a_second_scrubbing_changes_nothing():
    scrubbed = [redact(shape.replace("§", secret)) for shape, secret in SHAPES]
    assert [text for text in scrubbed if redact(text) != text] == []


def test_look_alikes_stay_readable():
    assert [redact(text) for text in LOOK_ALIKES if redact(text) != text] == []


@pytest.mark.parametrize(
    "shape",
    [
        *("user,password,role\nann,§,admin\n\na,b,c", "- name: API_TOKEN\n  value: §\n- name: PORT\n  value: 80"),
        *(
            "password: § # the old one",
            "PGPASSWORD=§ psql -h db",
            "host=db password=§ dbname=shop",
            "api_key:\n  §\nport: 1",
        ),
        *("sshpass -p § ssh -p 22 host", "Authorization: Bearer §", '{\\"secret\\":\\"§\\",\\"port\\":1}'),
    ],
)
def test_only_the_secret_goes(shape):
    assert redact(shape.replace("§", WORD + "7")) == shape.replace("§", MARK)
