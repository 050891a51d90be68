import pytest
from hypothesis import given
from hypothesis import strategies as st

from athena.process.output import Capped
from athena.redact import Redactor, secrets_in

KEY_BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
KNOWN = "s3crèt value (known)"
# The text, and the part of it that must go.
SHAPES = [
    (KNOWN, KNOWN),
    *((secret, secret) for secret in ("sk-ant-api03-" + "Zx9_" * 20, "ghp_" + "Qq7" * 12, "AKIA" + "J7" * 8)),
    *((secret, secret) for secret in ("AIza" + "Wy5-z" * 7, "eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.dBjftJeZ4CVP")),
    ("athena_" + "0f" * 40, "0f" * 40),
    ("postgres://shop:pa55w0rdXYZ@db/shop", "pa55w0rdXYZ"),
    ("postgres://shop:%40a{w0rdXYZ}@db/shop", "w0rdXYZ}"),
    ("https://me:{ghp_" + "Qq7" * 12 + "}@host", "Qq7" * 12),
    ("Authorization: Bearer 9f8e7d6c5b4a", "9f8e7d6c5b4a"),
    ("STRIPE_SECRET=9f8e7d6c5b4a", "9f8e7d6c5b4a"),
    ('"api_key": "9f8e7d6c5b4a"', "9f8e7d6c5b4a"),
    ("\x1b[31mghp_\x1b[0m" + "Qq7" * 12, "Qq7" * 12),
    (f"-----BEGIN RSA PRIVATE KEY-----\n{KEY_BODY}\n{KEY_BODY}\n-----END RSA PRIVATE KEY-----", KEY_BODY),
    (f"-----BEGIN PRIVATE KEY-----\\n{KEY_BODY}\\n{KEY_BODY}... (cut)", KEY_BODY),
]
REDACTOR = Redactor({KNOWN})
filler = st.text(" \n.,()é", max_size=30)


def streamed(pieces, **limits):
    kept = bytearray()
    stream = Capped(kept.extend, REDACTOR, **limits)
    for piece in pieces:
        stream.write(piece)
    stream.close()
    return bytes(kept)


@given(st.lists(st.tuples(filler, st.sampled_from(SHAPES)), min_size=1, max_size=4), st.integers(1, 40))
def test_however_a_stream_is_split_it_is_redacted_as_a_whole(parts, size):
    data = "".join(f"{before} {text} " for before, (text, _) in parts).encode()
    result = streamed(data[at : at + size] for at in range(0, len(data), size))
    assert result == REDACTOR.whole(data)
    assert not any(secret.encode()[-8:] in result for _, (_, secret) in parts)


@given(st.sampled_from(SHAPES), st.integers(0, 200))
def test_the_cuts_in_a_flood_never_leave_part_of_a_secret(shape, offset):
    text, secret = shape
    data = b" " * offset + f"{text} . ".encode() * (60_000 // len(text))
    result = streamed((data[at : at + 1000] for at in range(0, len(data), 1000)), head=10_000, tail=5000)
    assert b"bytes left out" in result
    assert secret.encode()[-8:] not in result
    assert secret.encode()[:8] not in result


@pytest.mark.parametrize(
    "text",
    [
        "token = get_token_from_headers(request)",
        "API_KEY=$API_KEY and password: '${PASSWORD}'",
        'f"postgres://{user}:{password}@{host}/db" f"amqp://u:{quote(self.pw)}@h" "redis://:#{pass}@h"',
        "postgres://%s:%s@%s/db mysql://u:<password>@h pg://u:${X}@h pg://u:%(password)s@h pg://u:{{pw}}@h",
        'password = "%(password)s"',
        "the task-management-system-overview page",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b at https://example.org:8080/a@b",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert REDACTOR.text(text) == text


def test_only_variables_that_are_named_like_secrets_count():
    environment = {
        "MY_TOKEN": "abcdefgh\nijklmnop",
        "EDITOR": "abcdefgh2",
        "USE_KEY": "true",
        "KEY_FILE": "/usr/bin/env",
    }
    assert secrets_in(environment) == {"abcdefgh", "ijklmnop"}


def test_one_huge_write_is_capped_like_many_small_ones():
    assert len(streamed([b"line\n" * 100_000], head=1000, tail=1000)) < 2100
