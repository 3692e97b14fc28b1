"""Which values are masked, in which spellings, and which text is left alone."""

import base64
import json
import os
import pprint
import string
import textwrap
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenloop.workspace.secrets import HiddenFiles, Redactor, redactor_for
from greenloop.workspace.tree import Tree
from support.projects import Sample

VALUE = "blue-otter-sings"  # Nothing but its place says that it is a secret.
RANDOM = "q7Xw2Lm9Zr4Tk8Vb3Np6Hs1D"


def redactor(root):
    tree = Tree(root)
    return redactor_for(tree, tree.snapshot(), {})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", f"export LOGIN='{VALUE}' # the shop's\n"),
        (".env.local", f"# LOGIN={VALUE}\n"),
        ("secrets.json", json.dumps({"a": [{"b": VALUE}]})),
        ("secrets.json", f'{{\n  "login": "{VALUE}",\n'),
        ("secrets.yaml", f"a:\n  - !vault {VALUE}\n"),
        ("secrets.toml", f'[a]\nb = """\n{VALUE}"""\n'),
        ("credentials.ini", f"[a]\nb: {VALUE} ; the shop's\n"),
        (".netrc", f"machine a.invalid login me password {VALUE}\n"),
        (".pgpass", f"*:5432:*:me:{VALUE}\n"),
        ("deploy.key", f"{VALUE}\n".encode("utf-16")),
        ("secret.txt", f"me {VALUE}\n"),
        ("private.py", f"LOGINS = {{'shop': '{VALUE}'}}\n"),
        ("private.py", f"def (\nLOGIN = '{VALUE}'\n"),
        ("token.txt", VALUE),
        ("../.env", f"LOGIN={VALUE}\n"),
        ("../private.py", f"LOGIN = '{VALUE}'\n"),
        ("../deploy/secrets.yml", f"login: {VALUE}\n"),
        ("../.git/config", f'[remote "a"]\n\turl = https://me:{VALUE}@a.invalid/b\n'),
    ],
)
def test_a_value_is_found_in_any_format_and_anywhere_in_the_repository(sample, name, text):
    sample.write({".gitignore": "private.py\ntoken.txt\n", "app/a.py": ""}).commit_all()
    sample.write({f"app/{name}": text})
    assert redactor(sample.root / "app")(f"got '{VALUE}'") == "got '[redacted]'"


def test_a_value_is_found_in_a_big_ignored_folder_and_behind_links(sample, tmp_path):
    away = Sample(tmp_path / "away").write({"shop": "A=first-otter\n", "b/.env": "A=other-heron\n"})
    sample.write({".gitignore": "data/\n", "vars": "A=third-stoat\n"})
    sample.write({"data/deep/secrets.json": '["last-badger"]', "data/big": b""})
    os.truncate(sample.root / "data/big", 51 * 2**20)
    for link, target in {".env": away.root / "shop", "b": away.root / "b", "c.env": "vars"}.items():
        (sample.root / link).symlink_to(target)
    os.mkfifo(away.root / "b/pipe.env")
    masked = redactor(sample.root)("first-otter, other-heron, third-stoat, last-badger")
    assert masked == ", ".join(["[redacted]"] * 4)
    tree = Tree(sample.root)
    assert "vars" in HiddenFiles(tree, tree.snapshot())


def test_a_value_that_is_set_after_the_start_is_masked_too(sample):
    sample.write({"app/a.py": ""}).commit_all()
    tree = Tree(sample.root / "app")
    redact = redactor_for(tree, tree.snapshot(), {})
    assert redact(VALUE) == VALUE
    sample.write({".env": f"A={VALUE}\n"})
    assert redact(VALUE) == "[redacted]"
    sample.write({"app/.env": f"A={RANDOM}\n"})
    tree.snapshot(changed=[".env"])
    assert redact(f"{VALUE} {RANDOM}") == "[redacted] [redacted]"


@given(st.text(string.punctuation + " é", max_size=3), st.integers(4, 20), st.integers(1, 11))
def test_no_long_piece_survives_quoting_cutting_or_wrapping(odd, at, width):
    value = RANDOM[:at] + odd + RANDOM[at:]
    redact = Redactor([{"SHOP_TOKEN": value}])
    for text in (
        repr(repr(value)),
        repr(value.encode()),
        json.dumps({"a": json.dumps(value)}),
        f"?a={quote_plus(value)}",
        f"'B {value[: min(at, width)]}...{value[-width:]}'" if width > 7 else value[2:],
        "\n- ".join(textwrap.wrap(RANDOM[:at], width + 3)) + odd + RANDOM[at:],
        pprint.pformat(value.encode(), width=width + 8) if not odd else value,
    ):
        masked = redact(text)
        assert not any(RANDOM[n : n + 8] in masked for n in range(len(RANDOM) - 7)), text
        assert "[redacted]" in masked and masked.count("\n") == text.count("\n")


def test_short_passwords_stumps_and_basic_authentication(sample):
    env = f"DB=postgres://me:h%40t2@localhost/db\nCARD_PIN=4821\nLOGIN={RANDOM}\n"
    redact = redactor(sample.write({".env": env}).root)
    assert redact("h@t2 4821 148210") == "[redacted] [redacted] 148210"
    assert redact(f"'Bearer {RANDOM[:5]}...{RANDOM[-6:]}'") == "'Bearer [redacted]...[redacted]'"
    header = base64.b64encode(f"user:{RANDOM}".encode()).decode()
    assert header[10:20] not in redact(f"Basic {header}")


def test_settings_and_what_the_project_says_openly_stay_readable(sample):
    env = f"""
        DEBUG=true
        HOST=localhost
        PORT=8000
        ENV=development
        LEVEL=info
        DJANGO_SETTINGS_MODULE=shop.settings
        AUTH_USER_MODEL=accounts.Customer
        DB=postgres://shop:dummy-password-1@localhost:5432/shop
        BUCKET=a4s9eu2x7k
        PASSWORD_HASHER=shop.PBKDF2PasswordHasher
        API_TOKEN={RANDOM}
    """
    source = (
        "MODULE, USER, BUCKET = 'shop.settings', 'accounts.Customer', 'a4s9eu2x7k'\n"
        "HEADER = '-----BEGIN PRIVATE KEY-----'\n"
        "def connect(passwordless, hasher='shop.PBKDF2PasswordHasher'): ...\n"
    )
    output = "true info development: bad password for postgres://localhost:5432, port 8000"
    output += "\n12\t    PasswordHasher"
    sample.write({".gitignore": ".env\n", "a.py": source, "b.py": f"T = '{RANDOM}'"}).commit_all()
    redact = redactor(sample.write({".env": env, "a.log": "dummy-password-1"}).root)
    assert redact(source + output) == source + output
    assert redact(f"T = '{RANDOM}' dummy-password-1") == "T = '[redacted]' [redacted]"


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("Tidy up", set()),
        ("Mend local.py.", {"shop/local.py"}),
        ("See settings.py, the build and shop/", set()),
        ("See `build/`, and .env", {"build/a.py"}),
        ("At ./instance/settings.py:3", {"instance/settings.py"}),
    ],
)
def test_an_ignored_file_is_hidden_unless_it_is_named_tracked_or_a_library(sample, words, shown):
    sample.write({"shop/settings.py": "", "build/tracked.py": ""}).commit_all()
    ignored = {"shop/local.py", "instance/settings.py", "build/a.py", ".env"}
    libraries = {"vendor/six.py", "vendor/six-1.dist-info/RECORD"}
    sample.write(dict.fromkeys(ignored | libraries, ""))
    tree = Tree(sample.write({".gitignore": "local.py\ninstance/\nbuild/\nvendor/\n"}).root)
    snapshot = tree.snapshot()
    hidden = HiddenFiles(tree, snapshot, words)
    assert {path for path in snapshot.files() if path in hidden} == ignored - shown
    assert "build/new.py" not in hidden
