"""Which message each channel is still owed."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from loop_engine.model.alerts import ISSUE, Alerts, Delivery, Message, Progress, Sender

MOST_WAITING = 20
TRIES_BEFORE_ISSUE = 3
MOST_TRIES = 10  # for a message that the owner has had by another way
SENDING_TAKES = timedelta(minutes=15)


def take_turn(alerts: Alerts, holder: str, now: datetime) -> bool:
    """One process sends at a time, so that two runs that end together send nothing twice."""
    other = alerts.sender
    if other and other.holder != holder and abs(now - other.since) < SENDING_TAKES:
        return False
    alerts.sender = Sender(holder, now)
    return True


def withdraw(alerts: Alerts) -> set[str]:
    """Drops each alarm that no one has had and whose causes have all gone, and returns those."""
    unheard: set[str] = set()
    for message in () if alerts.sender else list(alerts.outbox):  # a sender may have delivered it
        if message.raises and not _was_heard(alerts, message) and alerts.told.keys().isdisjoint(message.raises):
            unheard.update(message.raises)
            _remove(alerts, message)
    return unheard


def trim(alerts: Alerts) -> None:
    alerts.outbox = [message for message in alerts.outbox if message.key not in alerts.sent]
    for message in alerts.outbox[:-MOST_WAITING]:
        for cause in () if _was_heard(alerts, message) else message.raises:
            alerts.told.pop(cause, None)  # so that the next run tells it afresh
        _remove(alerts, message)


def owed(alerts: Alerts, message: Message, urls: Collection[str]) -> list[str]:
    """Of the channels that have a URL, those that have not taken it."""
    return [channel for channel in urls if channel not in _progress(alerts, message).done]


def goes_to_the_issue(alerts: Alerts, message: Message, urls: Collection[str]) -> bool:
    failures = _progress(alerts, message).failures
    return not urls or any(failures.get(each, 0) >= TRIES_BEFORE_ISSUE for each in owed(alerts, message, urls))


def note(alerts: Alerts, delivery: Delivery) -> None:
    progress = alerts.progress.setdefault(delivery.message, Progress())
    if delivery.error:
        progress.failures[delivery.channel] = progress.failures.get(delivery.channel, 0) + 1
        alerts.broken[delivery.channel] = delivery.error
    else:
        progress.done.append(delivery.channel)
        alerts.broken.pop(delivery.channel, None)


def close(alerts: Alerts, urls: Collection[str], printed: Sequence[str] = ()) -> None:
    """Takes out what needs no further try. `printed` had nowhere else to go."""
    for message in list(alerts.outbox):
        progress = _progress(alerts, message)
        hopeless = all(progress.failures.get(each, 0) >= MOST_TRIES for each in owed(alerts, message, urls))
        if message.key in printed or ISSUE in progress.done or (progress.done and hopeless):
            _remove(alerts, message)
            alerts.sent = [*alerts.sent, message.key][-MOST_WAITING:]
    keys = {message.key for message in alerts.outbox}
    alerts.progress = {key: progress for key, progress in alerts.progress.items() if key in keys}
    alerts.broken = {channel: error for channel, error in alerts.broken.items() if channel in (*urls, ISSUE)}


def has_unheard_alarm(alerts: Alerts) -> bool:
    tried = (message for message in alerts.outbox if _progress(alerts, message).failures)
    return any(message.kind != "OK" and not _was_heard(alerts, message) for message in tried)


def _progress(alerts: Alerts, message: Message) -> Progress:
    return alerts.progress.get(message.key) or Progress()


def _was_heard(alerts: Alerts, message: Message) -> bool:
    return bool(_progress(alerts, message).done)


def _remove(alerts: Alerts, message: Message) -> None:
    alerts.outbox.remove(message)
    alerts.progress.pop(message.key, None)
