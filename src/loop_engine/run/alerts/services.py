"""The services named in LOOPS_NOTIFY, through Apprise. A URL is a secret, so nothing that Apprise says is passed on."""

import logging
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from loop_engine.model.alert_text import headline, plain_body
from loop_engine.model.alerts import ISSUE, Message
from loop_engine.model.secrets import NOTIFY

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 20
NOT_A_URL = "Apprise cannot use this URL."
_TYPES = {"OK": "success", "NEEDS YOU": "warning", "FAILED": "failure"}
# A URL can have commas of its own, between its targets.
_BETWEEN_URLS = re.compile(r"\s*\n\s*|[\s,;]+(?=[A-Za-z0-9]+://)")


@dataclass(frozen=True)
class Service:
    url: str = field(repr=False)

    @property
    def is_usable(self) -> bool:
        return self._plugin() is not None

    def send(self, message: Message) -> str | None:
        """What went wrong, if anything."""
        import apprise

        if (plugin := self._plugin()) is None:
            return NOT_A_URL
        title = headline(message)
        body = plain_body(message, plugin.body_maxlen - (0 if plugin.title_maxlen else len(title) + 2))
        try:
            with apprise.Apprise(plugin).notify(
                body or title, title if body else "", _TYPES[message.kind], "text", timeout=TIMEOUT_SECONDS
            ) as result:
                if result:
                    return None
                status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
        except Exception as error:  # there are over a hundred plugins
            return f"Apprise failed with {type(error).__name__}."
        return f"The service answered {status[1]}." if status else "The service did not take it, or gave no answer."

    def _plugin(self) -> "NotifyBase | None":
        import apprise  # slow, and most runs have nothing to send

        logging.getLogger("apprise").propagate = False
        try:
            return apprise.Apprise.instantiate(self.url)
        except Exception:
            return None


def services_in(env: Mapping[str, str]) -> dict[str, Service]:
    """By a name that is safe to show: `ntfy`, then `ntfy-2`. Even a hash would let a short topic be guessed."""
    services, counts = {}, Counter({ISSUE: 1})
    urls = (url.strip(" ,;\"'") for url in _BETWEEN_URLS.split(env.get(NOTIFY, "").strip().lstrip("\ufeff")))
    for url in dict.fromkeys(url for url in urls if url and not url.startswith("#")):
        scheme = found[1].lower() if (found := re.match(r"([A-Za-z0-9]{1,20})://", url)) else "url"
        counts[scheme] += 1
        services[scheme if counts[scheme] == 1 else f"{scheme}-{counts[scheme]}"] = Service(url)
    return services
