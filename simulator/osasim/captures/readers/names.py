"""What the name of a column or a variable says that it holds."""

import re

_UNIT = r"([ _]?[(\[].*[)\]]|[ _/](id|no|nr|num|number|index|[kmg]?hz|dbm?|deg|[a-z]))?"
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
}


def _named(words: str) -> re.Pattern[str]:
    return re.compile(f"({words}){_UNIT}", re.IGNORECASE)


CLOCK = re.compile(
    r"(unnamed: 0|__index_level_0__|index|idx|id|row|slot|step|sweep|scan|frame|sample|n|t|ts|seq|epoch|unix|utc"
    rf"|elapsed|uptime|date|{'|'.join(name for name in _SECONDS if len(name) > 1 and name != 'min')}"
    r"|(date|unix|epoch|elapsed)?[ _]?time([ _]?(stamp|slot|step))?)"
    r"([ _]?(id|no|number|index|utc|[mun]?s|sec|(milli)?seconds))?( ?[(\[].*[)\]])?",
    re.IGNORECASE,
)
FREQUENCY = _named(r"(cent(re|er)[ _]?)?freq(uency|uencies|s)?([kmg]?hz)?|f|fc|[kmg]?hz")
CHANNEL = _named("ch|chan|channel|bin")
RECEIVER = _named("node|mote|sensor|device|receiver|antenna|station|site")
LEVEL = re.compile(r".*(rssi?|power|pwr|level|ampl|dbm?\b|energy|signal|state|status|occup|idle|busy).*", re.IGNORECASE)
HOUSEKEEPING = _named(
    "(gps[ _]?)?(lat|latitude|lon|lng|long|longitude|alt|altitude|speed|heading)|azimuth|elevation|temp|temperature"
    "|humidity|pressure|batt|battery|vbat|voltage|(rx[ _]?|lna[ _]?)?gain|attenuation|tx[ _]?power|threshold|lqi|snr"
    "|rbw|vbw|bandwidth|span|samples|count|counter|duration|year|month|day|hour|minute"
    "|min|max|mean|avg|average|median|total|sum|noise[ _]?floor"
)
STAMP = re.compile(r".*(\d:\d|\d[-/.]\d+[-/.]\d|[a-z]{3}.*\d{4}$).*", re.IGNORECASE)
NUMBERED_CHANNEL = re.compile(r"(ch|chan|channel|bin)[ _-]?\d+", re.IGNORECASE)


def seconds_in(name: str) -> float | None:
    """The unit of time that a name such as `time (ms)` gives."""
    return next((_SECONDS[word] for word in re.findall(r"[^\W\d_]+", name.lower()) if word in _SECONDS), None)
