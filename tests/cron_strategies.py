"""Hypothesis strategies for the cron lines that the engine accepts."""

from hypothesis import strategies as st

from loop_engine.model.cron import Cron


def field(low, high, *names):
    number = st.integers(low, high)
    span = st.lists(number, min_size=2, max_size=2).map(lambda ends: f"{min(ends)}-{max(ends)}")
    stepped = st.builds("{}/{}".format, st.just("*") | span | number, st.integers(2, high + 2))
    term = st.one_of(number.map(str), span, stepped, *map(st.just, names))
    return st.just("*") | st.lists(term, min_size=1, max_size=2).map(",".join)


def is_valid(text):
    try:
        Cron.parse(text)
    except ValueError:
        return False
    return True


def crons(minutes=None, hours=None):
    days = field(1, 31), field(1, 12, "mar", "Sep-oct"), field(0, 7, "sun", "MON-fri")
    fields = st.tuples(field(0, 59) if minutes is None else minutes, field(0, 23) if hours is None else hours, *days)
    return fields.map(" ".join).filter(is_valid)
