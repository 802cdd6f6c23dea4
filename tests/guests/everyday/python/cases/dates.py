import calendar
import email.utils
import locale
import time
import zoneinfo
from collections.abc import Iterator
from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from corpus import loud, raised, same
from dateutil import parser, relativedelta, rrule, tz

MOMENT = datetime.fromtimestamp(1700000000, timezone.utc)
AT_TOP_LEVEL = ZoneInfo("Europe/Berlin"), tz.gettz("Europe/Berlin")


@same
def zones() -> Iterator[object]:
    for name in ("Asia/Tokyo", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "UTC"):
        yield [MOMENT.astimezone(zone).isoformat() for zone in (ZoneInfo(name), tz.gettz(name))]
    yield [MOMENT.astimezone(zone).isoformat() for zone in AT_TOP_LEVEL]
    yield "Asia/Tokyo" in zoneinfo.available_timezones(), raised(lambda: ZoneInfo("Mars/Olympus"))
    yield tz.gettz("Mars/Olympus"), MOMENT.astimezone(tz.tzlocal()).isoformat()


@same
def daylight_saving() -> Iterator[object]:
    for zone in (ZoneInfo("America/New_York"), tz.gettz("America/New_York")):
        twice = datetime(2023, 11, 5, 1, 30, tzinfo=zone)
        yield twice.timestamp(), twice.replace(fold=1).timestamp(), twice.tzname()
        yield datetime(2030, 7, 1, tzinfo=zone).utcoffset()


@same
def local_time() -> Iterator[object]:
    yield datetime.fromtimestamp(1700000000).isoformat(), datetime(2040, 1, 1).timestamp()
    yield MOMENT.astimezone().isoformat(), time.mktime((2023, 7, 1, 0, 0, 0, 0, 0, -1)), time.tzname
    yield tuple(time.gmtime(2**33)), time.ctime(0), date.fromtimestamp(-1e9), time.time() > 1.7e9
    yield datetime.fromtimestamp(253402300799, timezone.utc).isoformat()


@same
def date_formats() -> Iterator[object]:
    early = datetime(2024, 3, 5, 7, 4, 9, 120, timezone.utc)
    codes = [*"aAbBcCdDeFfgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%Q", "-d", "-m", "-H", "-I", "-j", "_d"]
    codes += ["^a", "^B", "#Z", "#p", "-y", "0e", "-e", "-l", "10B", "5d", "Ey", "Od", "-S"]
    for moment in (early, MOMENT):
        yield {code: moment.strftime(f"<%{code}>") for code in codes}
    yield early.strftime("%Y年%m月%d日 100%"), f"{early:%-d %b, %l:%M%P}", early.isocalendar()[:]
    yield time.strftime("%Z %z %k", time.localtime(0)), time.strftime("%z", time.gmtime(0))


@same
def date_parsing() -> Iterator[object]:
    yield datetime.strptime("05 Mar 2024 7:04 PM +0900", "%d %b %Y %I:%M %p %z").isoformat()
    yield datetime.fromisoformat("2024-02-29T23:59:59.123+05:30") + timedelta(days=365)
    yield email.utils.parsedate_to_datetime("Wed, 21 Oct 2015 07:28:00 GMT").timestamp()
    yield (
        calendar.monthrange(2024, 2)[1],
        calendar.month_name[3],
        calendar.timegm((2040, 1, 1, 0, 0, 0)),
    )


@same
def dateutil_library() -> Iterator[object]:
    yield parser.parse("3rd of May 2024, 5pm +02:00").isoformat(), parser.isoparse("2024-W09-4")
    yield date(2024, 1, 31) + relativedelta.relativedelta(months=1)
    yield list(rrule.rrulestr("FREQ=MONTHLY;BYDAY=-1FR;COUNT=2", dtstart=datetime(2024, 1, 1)))


@same
def the_plain_locale() -> Iterator[object]:
    saved = locale.setlocale(locale.LC_ALL)
    yield locale.setlocale(locale.LC_NUMERIC, "C"), locale.format_string("%.2f", 1234.5, True)
    locale.setlocale(locale.LC_ALL, saved)


@loud("no locale de_DE")
def another_locale() -> object:
    return locale.setlocale(locale.LC_ALL, "de_DE.UTF-8")
