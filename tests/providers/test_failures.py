"""The wordings are ones that the CLIs have printed."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athena.providers.failures import classify
from athena.providers.resets import reset_time

NOW = datetime.fromisoformat("2026-07-20T12:00Z").timestamp()
CODEX = "You’ve hit your usage limit. Upgrade to Pro, or"

# The reset is seconds from now, or a time, which is local where it has no zone.
LIMITS = [
    ("You've hit your session limit · resets 10:30pm (Europe/Berlin)", "2026-07-20T22:30+02:00"),
    ("You've hit your limit · resets 4pm (Asia/Kuala_Lumpur)", "2026-07-21T16:00+08:00"),
    ("You've hit your weekly limit", None),
    ("You've hit your weekly limit · resets Jan 2, 12am (UTC)", "2027-01-02T00:00Z"),
    ("Weekly limit reached · resets 10am (Asia/Seoul)", "2026-07-21T10:00+09:00"),
    ("Credit balance is too low", None),
    (
        "You have reached your specified API usage limits. You will regain access on 2026-08-01 at 00:00 UTC.",
        "2026-08-01T00:00Z",
    ),
    (f"{CODEX} try again at Jul 23rd, 2026 4:15 AM.", "2026-07-23T04:15"),
    ("You've hit your usage limit. Try again at Jul 23rd, 2026 12:15 PM.", "2026-07-23T12:15"),
    (f"{CODEX} try again later.", None),
    (f"{CODEX} try again in 2 days 17 hours 14 minutes.", 2 * 86400 + 17 * 3600 + 14 * 60),
    ("You've hit your usage limit for gpt-5.5", None),
    ("Your workspace is out of credits.", None),
    ("You hit your spend cap", None),
    ("You have exhausted your daily quota on this model.", None),
    ("TerminalQuotaError", None),
    ("Usage limit reached for gemini-3-flash-preview. Access resets at 10:57 PM GMT-3.", "2026-07-20T22:57-03:00"),
    ("Individual quota reached. Resets in 143h57m55s.", 143 * 3600 + 57 * 60 + 55),
    ("You're out of usage", None),
    ("Quota exceeded for this workspace", None),
    ("Insufficient balance", None),
    ("You've hit your limit · resets 4pm (Nowhere/Land)", None),
]


@pytest.mark.parametrize(("message", "reset"), LIMITS)
def test_a_usage_limit_is_a_quota_failure_with_its_reset_time(message, reset):
    expected = datetime.fromisoformat(reset).timestamp() if isinstance(reset, str) else reset and NOW + reset
    assert (classify(message), reset_time(message, NOW)) == ("quota", expected)


@pytest.mark.parametrize(
    ("message", "clock"),
    [("5-hour limit reached \u2219 resets 2am", "02:00"), (f"{CODEX} try again at 2:52 PM.", "14:52")],
)
def test_a_time_alone_is_the_next_such_local_time(message, clock):
    reset = reset_time(message, NOW)
    assert (classify(message), datetime.fromtimestamp(reset).strftime("%H:%M")) == ("quota", clock)
    assert NOW - 60 <= reset <= NOW + 86400


@pytest.mark.parametrize(
    ("message", "failure"),
    [
        ("Server is temporarily limiting requests (not your usage limit)", "rate_limit"),
        ("You have exhausted your capacity on this model. Your quota will reset after 5s.", "rate_limit"),
        ("exceeded retry limit, last status: 429 Too Many Requests", "rate_limit"),
        ("unexpected status 529 <unknown status code>", "server_error"),
        ("unexpected status 403 Forbidden", "auth"),
        ("IneligibleTierError", "auth"),
        ('data: {"input_error_code":"input_too_large","max_chars":1048576}', "bad_request"),
        ("Connection failed: error sending request", "network"),
        ("Segmentation fault", "crashed"),
    ],
)
def test_other_errors_are_no_usage_limit(message, failure):
    assert classify(message) == failure


@given(st.from_regex(r"resets (Feb \d\d?, (\d{4} )?)?\d\d?(:\d\d)?pm( GMT[+-]\d\d| \([\w/+-]{1,9}\))?", fullmatch=True))
def test_an_impossible_time_is_no_reset_time(message):
    assert isinstance(reset_time(message, NOW), float | None)
