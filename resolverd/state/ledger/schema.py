"""The ledger's tables."""

# Each entry takes the schema one version further. A released entry is never edited.
MIGRATIONS = (
    (
        """CREATE TABLE attempts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT NOT NULL,
            repo BLOB NOT NULL,
            error_id TEXT NOT NULL,
            playbook TEXT NOT NULL,
            started_at REAL NOT NULL,
            ended_at REAL,
            result TEXT,
            detail TEXT
        )""",
        "CREATE INDEX attempts_by_key ON attempts (key)",
        "CREATE INDEX attempts_by_repo ON attempts (repo, started_at)",
    ),
    (
        """CREATE TABLE runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            kind TEXT NOT NULL,
            key TEXT NOT NULL,
            started_at REAL NOT NULL,
            usd REAL
        )""",
        "CREATE INDEX runs_by_time ON runs (kind, started_at)",
        """CREATE TABLE pauses (
            fixer TEXT PRIMARY KEY,
            failures INTEGER NOT NULL,
            until REAL NOT NULL,
            why TEXT NOT NULL
        )""",
    ),
    (
        """CREATE TABLE outbox (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            target TEXT NOT NULL,
            once_per TEXT NOT NULL,
            message TEXT NOT NULL,
            made_at REAL NOT NULL,
            not_before REAL NOT NULL,
            held INTEGER NOT NULL DEFAULT 0,
            tries INTEGER NOT NULL DEFAULT 0,
            sent_at REAL,
            error TEXT,
            UNIQUE (target, once_per)
        )""",
        "CREATE INDEX outbox_unsent ON outbox (target, held, not_before) WHERE sent_at IS NULL",
    ),
    (
        """CREATE TABLE reports (
            id INTEGER PRIMARY KEY,
            key TEXT NOT NULL UNIQUE,
            repo BLOB NOT NULL,
            name BLOB NOT NULL,
            digest TEXT NOT NULL,
            fingerprint TEXT NOT NULL,
            error_id TEXT NOT NULL,
            category TEXT NOT NULL,
            message TEXT NOT NULL,
            places TEXT NOT NULL,
            filed_at REAL NOT NULL,
            first_seen REAL,
            finished_at REAL,
            answered_at REAL,
            status TEXT,
            reason TEXT,
            playbook TEXT,
            proof TEXT,
            notes TEXT,
            particulars TEXT,
            retried INTEGER NOT NULL DEFAULT 0,
            leads INTEGER NOT NULL DEFAULT 0,
            duplicate_of TEXT,
            regression_of TEXT,
            regressed_by TEXT
        )""",
        "CREATE INDEX reports_by_error ON reports (repo, fingerprint, finished_at) WHERE duplicate_of IS NULL",
        "CREATE INDEX reports_leading ON reports (repo, fingerprint) WHERE leads",
        "CREATE INDEX reports_resolved ON reports (repo, finished_at) WHERE status = 'resolved'",
        "CREATE INDEX reports_by_playbook ON reports (repo, playbook, finished_at) WHERE status = 'resolved'",
        "CREATE TABLE indexed (repo BLOB PRIMARY KEY, at REAL NOT NULL)",
        "CREATE VIRTUAL TABLE answers USING fts5 (message, places)",
        """CREATE TRIGGER answer_given AFTER UPDATE OF status ON reports BEGIN
            DELETE FROM answers WHERE rowid = old.id;
            INSERT INTO answers (rowid, message, places) SELECT new.id, new.message, new.places
            WHERE (new.status = 'resolved' OR new.reason = 'not-a-bug') AND new.duplicate_of IS NULL;
        END""",
        "CREATE TRIGGER answer_pruned AFTER DELETE ON reports BEGIN DELETE FROM answers WHERE rowid = old.id; END",
    ),
    ("CREATE INDEX reports_by_name ON reports (repo, name) WHERE status = 'resolved'",),
    (
        "ALTER TABLE reports ADD COLUMN next_step TEXT",
        "ALTER TABLE reports ADD COLUMN variant TEXT",
        # Until this version only the notes said it, and this is the one step that a later report depends on.
        "UPDATE reports SET next_step = 'restart' WHERE notes GLOB 'Restart the MCP server*'",
    ),
    (
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY,
            key TEXT NOT NULL,
            at REAL NOT NULL,
            status TEXT NOT NULL,
            reason TEXT,
            decision TEXT,
            playbook TEXT,
            resolved_by TEXT,
            duplicate_of TEXT,
            after_attempt INTEGER NOT NULL
        )""",
        "CREATE INDEX events_by_key ON events (key)",
        """CREATE TABLE pruned_attempts (
            id INTEGER PRIMARY KEY,
            key TEXT NOT NULL,
            playbook TEXT NOT NULL,
            result TEXT NOT NULL,
            reason TEXT
        )""",
        "CREATE INDEX pruned_attempts_by_key ON pruned_attempts (key)",
        """CREATE TRIGGER report_forgotten AFTER DELETE ON reports BEGIN
            DELETE FROM events WHERE key = old.key;
            DELETE FROM pruned_attempts WHERE key = old.key;
        END""",
        "ALTER TABLE reports ADD COLUMN headline TEXT",
        "ALTER TABLE reports ADD COLUMN worktree_of BLOB",
        "CREATE INDEX reports_of_worktrees ON reports (worktree_of) WHERE worktree_of IS NOT NULL",
        "ALTER TABLE attempts ADD COLUMN reason TEXT",
        # Until this version only the detail said why an attempt had failed, in these words.
        """UPDATE attempts SET reason = CASE
            WHEN detail GLOB 'the fix is proven, *' OR detail GLOB 'its pull request is merged*' THEN 'awaiting-review'
            WHEN detail GLOB 'its pull request was closed unmerged*' THEN 'cancelled'
            WHEN detail GLOB 'it found no bug in the code*' THEN 'not-a-bug'
            WHEN detail GLOB 'it has * for the day*' OR detail GLOB '*, or on `resolverd resume`*' THEN 'unavailable'
            ELSE (SELECT reason FROM reports WHERE key = attempts.key AND playbook = attempts.playbook
                AND attempts.id = (SELECT max(id) FROM attempts AS own
                    WHERE own.key = attempts.key AND own.playbook = attempts.playbook))
        END WHERE result = 'failed'""",
        # A row had only its last outcome. The attempt before the first answer shows what that one was.
        """INSERT INTO events (key, at, status, reason, playbook, resolved_by, after_attempt)
        SELECT reports.key, answered_at, CASE result WHEN 'done' THEN 'resolved' ELSE 'failed' END,
            attempts.reason, attempts.playbook, CASE result WHEN 'done' THEN 'resolverd' END, attempts.id
        FROM reports JOIN attempts ON attempts.id = (
            SELECT max(id) FROM attempts WHERE key = reports.key AND started_at <= answered_at)
        WHERE answered_at IS NOT finished_at AND result IN ('done', 'failed')""",
        # Nor was the time of a retry kept. It came before the next attempt.
        """INSERT INTO events (key, at, status, after_attempt)
        SELECT key, coalesce(
            (SELECT min(started_at) FROM attempts WHERE key = reports.key AND started_at > answered_at),
            answered_at, first_seen, filed_at
        ), 'pending', (SELECT coalesce(max(id), 0) FROM attempts WHERE key = reports.key AND started_at <= answered_at)
        FROM reports WHERE retried""",
        """INSERT INTO events (key, at, status, reason, decision, playbook, resolved_by, duplicate_of, after_attempt)
        SELECT key, finished_at, status, reason,
            CASE WHEN reason = 'cancelled' AND notes GLOB 'Fetch a person: *`resolverd undo`*' THEN 'undone' END,
            playbook, CASE WHEN status = 'resolved' AND playbook IS NOT NULL THEN 'resolverd' END, duplicate_of,
            (SELECT coalesce(max(id), 0) FROM attempts WHERE key = reports.key AND started_at <= finished_at)
        FROM reports WHERE status IS NOT NULL AND finished_at IS NOT NULL""",
    ),
    ("ALTER TABLE attempts ADD COLUMN sandbox TEXT",),
    ("ALTER TABLE attempts ADD COLUMN worker TEXT",),
)
