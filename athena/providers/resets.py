"""Reads when a limit ends from a CLI's error message."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_LEAD = r"(?:resets?|try again|retry)"
_AMOUNT = r"(\d{1,6}(?:\.\d+)?) ?(ms|[dhms])(?:ays?|ours?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])"
_AFTER = re.compile(rf"{_LEAD} (?:in|after) ((?:{_AMOUNT}[ ,]*)+)", re.IGNORECASE)
_AT = re.compile(
    rf"{_LEAD}(?: at| on)? (?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)[a-z]{{0,2}},? (?:(?P<year>\d{{4}}) )?"
    r"(?:at )?)?(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)"
    r"(?: \((?P<zone>[\w/+-]+)\)| (?:GMT|UTC)(?P<hours>[+-]\d\d?)(?::(?P<minutes>\d\d))?)?",
    re.IGNORECASE,
)
_ON_DATE = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")


def reset_time(message: str, now: float) -> float | None:
    if found := _AFTER.search(message):
        return now + sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, found[1].lower()))
    try:
        if found := _ON_DATE.search(message):
            return datetime.fromisoformat(f"{found[1]}T{found[2]}Z").timestamp()
        return _next(found, now) if (found := _AT.search(message)) else None
    except (ValueError, LookupError, OSError, OverflowError):  # No such date, or no such zone.
        return None


def _next(found: re.Match[str], now: float) -> float:
    hour = int(found["hour"]) % 12 + 12 * (found["half"].lower() == "pm")
    today = datetime.fromtimestamp(now, _zone(found))
    moment = today.replace(hour=hour, minute=int(found["minute"] or 0), second=0, microsecond=0)
    # Seconds are not shown, so a time within the last minute is still today's.
    past = today - timedelta(minutes=1)
    if not found["month"]:
        return (moment + timedelta(days=moment < past)).timestamp()
    month = _MONTHS.index(found["month"].lower()) + 1
    moment = moment.replace(year=int(found["year"] or today.year), month=month, day=int(found["day"]))
    return moment.replace(year=moment.year + (moment < past and not found["year"])).timestamp()


def _zone(found: re.Match[str]) -> tzinfo | None:
    """None is local time, which is what a CLI on this machine prints when it names no zone."""
    if found["hours"]:
        minutes = int(found["hours"][0] + (found["minutes"] or "0"))
        return timezone(timedelta(hours=int(found["hours"]), minutes=minutes))
    return ZoneInfo(found["zone"]) if found["zone"] else None
