"""Delivers the outbox. A message is stored before it is tried, and each outcome afterwards."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from loop_engine.errors import LoopError
from loop_engine.forge.protocol import ForgeError
from loop_engine.gate import outbox
from loop_engine.model.alert_text import headline, markdown_list, plain_body
from loop_engine.model.alerts import ISSUE, ISSUES_ARE_OFF, Alerts, Delivery, Message
from loop_engine.model.config import AlertSettings
from loop_engine.model.record import Record, record_path
from loop_engine.model.secrets import NOTIFY
from loop_engine.model.task import fingerprint
from loop_engine.run.alerts.receipts import Receipts
from loop_engine.run.alerts.services import services_in
from loop_engine.run.session import Session
from loop_engine.store.document import render
from loop_engine.store.draft import Draft
from loop_engine.store.loading import load
from loop_engine.store.records import record_json

if TYPE_CHECKING:
    from loop_engine.forge.github.alert_issue import AlertIssue

log = logging.getLogger(__name__)

DEADLINE_SECONDS = 90  # after this no delivery starts
_HAS_MISSED = f"This did not reach {{}}: check {NOTIFY}."
_MAY_HAVE_MISSED = "A run died while sending this, so it may not have reached {}."


class Courier:
    def __init__(self, session: Session, settings: AlertSettings) -> None:
        self._session, self._login, self._services = session, settings.mention, services_in(os.environ)
        self._home = session.signed_in_home
        self._taken: Alerts | None = None
        self._failing: dict[str, str] = {}  # a channel fails once in a run, which also keeps its messages in order
        self._printed: list[str] = []
        self._receipts = Receipts(session.store.git_dir / "loop-engine/alert-receipts")
        self._in_doubt: tuple[str, ...] = ()  # the last sender did not live to say what became of these
        self._deadline = float("inf")
        self.is_unheard = False  # an alarm has been tried, and has reached no one

    def collect(self, alerts: Alerts) -> None:
        """Part of a commit. It takes the turn to send, if there is anything to do."""
        self._taken = None
        self._in_doubt = alerts.sender.messages if alerts.sender else ()
        if alerts.sender and self._session.knows_dead(alerts.sender.holder):
            alerts.sender = None
        for receipt in self._receipts:
            if any(message.key == receipt.message for message in alerts.outbox):
                outbox.note(alerts, receipt)
        if not (self._services or self._home):
            self._taken = deepcopy(alerts)
            outbox.close(alerts, (), printed=[message.key for message in alerts.outbox])
        elif (alerts.outbox or self._issue_is_stale(alerts)) and outbox.take_turn(
            alerts, self._session.holder, self._session.clock.now()
        ):
            keys = tuple(message.key for message in alerts.outbox)
            alerts.sender = alerts.sender and replace(alerts.sender, messages=keys)
            self._taken = deepcopy(alerts)

    def deliver(self, record: Record, *, is_written: bool = True) -> Record:
        """The record with the deliveries added, in the control repo too if it is there. Nothing here fails the run."""
        if not (self._services or self._home):
            for message in self._taken.outbox if self._taken else ():
                _print(message)
            return record
        self._deadline = time.monotonic() + DEADLINE_SECONDS
        try:
            while self._taken:
                record = self._round(self._taken, record, is_written)
        except Exception as error:
            log.warning("Alerts could not be finished (%s). A later run will go on.", type(error).__name__)
        return record

    def _round(self, taken: Alerts, record: Record, is_written: bool) -> Record:
        tried = {each.message for each in record.alerts}
        issue = self._issue(taken)
        deliveries = [each for m in taken.outbox if m.key not in tried for each in self._send(m, taken, issue)]
        if issue and self._issue_is_stale(replace(taken, issue=issue.known)):
            self._try("", ISSUE, lambda: _on_github(issue.show, markdown_list(taken.open)))
        record = replace(record, alerts=(*record.alerts, *deliveries))

        def change(draft: Draft) -> None:
            alerts, self._taken = draft.state.alerts, None
            for delivery in deliveries:
                outbox.note(alerts, delivery)
            outbox.close(alerts, self._services, self._printed)
            self.is_unheard = outbox.has_unheard_alarm(alerts)
            alerts.issue = issue.known if issue else alerts.issue
            if deliveries and is_written:
                draft.put(record_path(record.id or ""), render(record_json(record)))
            if alerts.sender and alerts.sender.holder == self._session.holder:
                alerts.sender = None
            # A run that ended meanwhile has left its messages to us.
            if {m.key for m in alerts.outbox} - {m.key for m in taken.outbox} and time.monotonic() < self._deadline:
                self.collect(alerts)

        self._session.store.write(f"{record.loop}: alerts", change)
        self._receipts.clear()
        return record

    def _send(self, message: Message, taken: Alerts, issue: "AlertIssue | None") -> Iterator[Delivery]:
        is_in_doubt = message.key in self._in_doubt and outbox.owed(taken, message, self._services)
        if is_in_doubt and issue and (delivery := self._tell(issue, message, taken, _MAY_HAVE_MISSED)):
            yield delivery
            if not delivery.error:
                return
        for channel in outbox.owed(taken, message, self._services):
            if delivery := self._try(message.key, channel, partial(self._services[channel].send, message)):
                outbox.note(taken, delivery)
                if not delivery.error:
                    self._receipts.add(delivery)
                yield delivery
        if not outbox.goes_to_the_issue(taken, message, self._services):
            return
        if delivery := self._tell(issue, message, taken, _HAS_MISSED) if issue else None:
            yield delivery
        if not delivery or delivery.error:
            _print(message)
        if delivery and delivery.error == ISSUES_ARE_OFF and not self._services:
            self._printed.append(message.key)

    def _tell(self, issue: "AlertIssue", message: Message, taken: Alerts, why_here: str) -> Delivery | None:
        if missed := ", ".join(outbox.owed(taken, message, self._services)):
            message = replace(message, advice=f"{message.advice} {why_here.format(missed)}".strip())
        return self._try(message.key, ISSUE, partial(_on_github, issue.tell, message, markdown_list(taken.open)))

    def _try(self, key: str, channel: str, send: Callable[[], str | None]) -> Delivery | None:
        if time.monotonic() > self._deadline:
            return None
        if channel not in self._failing and (error := send()):
            self._failing[channel] = error
            log.warning("An alert did not reach %s. %s", channel, error)
        return Delivery(key, channel, self._failing.get(channel))

    def _issue(self, alerts: Alerts) -> "AlertIssue | None":
        if self._home is None:
            return None
        from loop_engine.forge.github.alert_issue import AlertIssue  # PyGithub is slow to import

        return AlertIssue(self._home.api, self._home.name, alerts.issue, self._login)

    def _issue_is_stale(self, alerts: Alerts) -> bool:
        return bool(self._home and alerts.issue and alerts.issue.shown != fingerprint(markdown_list(alerts.open)))

    def send_at_once(self, message: Message) -> bool:
        """With no outbox, so a URL that fails gives way to the issue now. False if that is worth another try."""
        tried = [self._try(message.key, name, partial(each.send, message)) for name, each in self._services.items()]
        if any(each and not each.error for each in tried):
            return True
        self._services = {}
        had = any(not each.error for each in self._send(message, Alerts(), self._issue(Alerts())))
        return had or not (tried or self._home) or (not tried and message.key in self._printed)

    def test(self, alerts: Alerts) -> Iterator[Delivery]:
        """It goes round the outbox, and an issue that it opens is found again by the first real message."""
        message = Message(f"test:{self._session.holder}", "OK", "a test from Loop Engine", advice="Alerts arrive here.")
        if not (self._services or self._home):
            raise LoopError(f"Alerts are only printed. Export {NOTIFY}, or keep the control repo on GitHub.")
        yield from self._send(message, replace(alerts, progress={}), self._issue(alerts))


def send_test(session: Session) -> list[Delivery]:
    control = load(session.store.head())
    return list(Courier(session, control.settings.alerts).test(control.state.alerts))


def _on_github(act: Callable[..., None], *arguments: object) -> str | None:
    try:
        act(*arguments)
    except ForgeError as error:
        return error.own_words
    return None


def _print(message: Message) -> None:
    log.info("%s\n%s", headline(message), plain_body(message))
